"""What users can rely on, one fact a line. CONTRIBUTING.md says when a line may go."""

import importlib
import pkgutil
import re
from collections.abc import Collection, Iterator

import informers.api
from informers.objects.struct import fields_of

from . import ROOT, commands, debug_json, python_api, runtime

DIRECTORY = ROOT / "tests" / "surface"
STORED_NAMES = "stored_names.txt"


def listings() -> dict[str, list[str]]:
    found = {
        "python.txt": _python(),
        "builtin_types.txt": _builtin_types(),
        "commands.txt": _commands(),
        "metrics.txt": runtime.metrics(),
        "routes.txt": runtime.routes(),
        "debug_json.txt": debug_json.answers(),
        "environment.txt": runtime.environment(),
        STORED_NAMES: runtime.stored_names(),
    }
    return {name: sorted(set(lines)) for name, lines in found.items()}


def promised(name: str) -> list[str]:
    path = DIRECTORY / name
    return path.read_text(encoding="utf-8").splitlines() if path.exists() else []


def broken(promises: Collection[str], lines: Collection[str]) -> list[str]:
    """The promises that today's `lines` do not keep. Needing fewer arguments keeps one."""
    needs = dict(filter(None, map(_needs, lines)))

    def needs_less(promise: str) -> bool:
        match _needs(promise):
            case (name, before) if name in needs:
                return needs[name] <= before
        return False

    return sorted(each for each in set(promises) - set(lines) if not needs_less(each))


def _needs(line: str) -> tuple[str, set[str]] | None:
    found = re.fullmatch(r"(.*): needs only \((.*)\)", line)
    return (found[1], set(filter(None, found[2].split(", ")))) if found else None


def _python() -> Iterator[str]:
    for module in python_api.MODULES:
        for entry in python_api.entries(module):
            yield from (f"{module}.{entry.name}: {promise}" for promise in entry.promises)
            for member in entry.members:
                yield from (f"{module}.{entry.name}.{member.name}: {p}" for p in member.promises)
    plugin = (ROOT / "pytest_informers.py").read_text(encoding="utf-8")
    yield from (f"pytest fixture {name}" for name in re.findall(r"fixture.*\ndef (\w+)", plugin))


def _builtin_types() -> Iterator[str]:
    for found in pkgutil.iter_modules(informers.api.__path__):
        module = importlib.import_module(f"informers.api.{found.name}")
        for name in module.__all__:
            for each in fields_of(getattr(module, name)):
                yield f"{found.name}.{name}.{each.name}"


def _commands() -> Iterator[str]:
    for context in commands.commands():
        yield from (f"{context.command_path}: {promise}" for promise in commands.promises(context))
