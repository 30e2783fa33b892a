"""`informers new`: a small project that runs, and whose tests pass."""

import importlib.util
import keyword
import re
import shlex
import sys
from pathlib import Path

import click

from informers.cli.files import write_folder
from informers.cli.wheel import own_wheel
from informers.errors import InformersError, UsageError

_TEMPLATES = Path(__file__).with_name("project")
_LONGEST_NAME = 40
# The project installs or imports these, though they may be missing here.
_TAKEN = {"hatchling", "mypy", "pip", "pytest", "pytest_asyncio", "ruff", "tests", "watchfiles"}


@click.command()
@click.argument("folder", metavar="NAME", type=click.Path(path_type=Path))
def new(folder: Path) -> None:
    """Write a small operator, with tests and a Containerfile, into the new folder NAME."""
    try:
        name = folder.resolve().name
        package = _package_for(name)
        wheel, content = own_wheel()
        words = {"__name__": name, "__package__": package, "__wheel__": wheel}
        files: dict[str, str | bytes] = {f"vendor/{wheel}": content}
        for path in sorted(_TEMPLATES.rglob("*.in")):
            place = path.relative_to(_TEMPLATES).as_posix().removesuffix(".in")
            files[_filled(place, words)] = _filled(path.read_text(encoding="utf-8"), words)
        write_folder(folder, files)
    except InformersError as error:
        raise click.ClickException(str(error)) from None
    click.echo(
        f"Wrote {folder}. Its README.md goes on from here:\n\n"
        f"    cd {shlex.quote(str(folder))}\n"
        "    python3 -m venv .venv && . .venv/bin/activate\n"
        "    pip install --editable '.[dev]'\n"
        "    pytest"
    )


def _package_for(name: str) -> str:
    if len(name) > _LONGEST_NAME or not re.fullmatch(r"[a-z][a-z0-9]*(-[a-z0-9]+)*", name):
        raise UsageError(
            f"the name {name!r} will not do: use up to {_LONGEST_NAME} lower-case letters, digits "
            "and '-', starting with a letter"
        )
    package = name.replace("-", "_")
    is_pythons = keyword.iskeyword(package) or package in sys.stdlib_module_names
    if is_pythons or package in _TAKEN or _is_installed(package):
        raise UsageError(f"{package} already means something to Python: try {name}-operator")
    return package


def _is_installed(package: str) -> bool:
    """A plain folder of that name is found too, but has no origin."""
    found = importlib.util.find_spec(package)
    return bool(found and found.origin)


def _filled(text: str, words: dict[str, str]) -> str:
    return re.sub("|".join(words), lambda found: words[found[0]], text)
