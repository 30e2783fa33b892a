"""The promised surface, one fact a line. A line may be added, and never changed or removed."""

import importlib
import pkgutil
import re
from collections.abc import Iterator
from pathlib import Path

import informers.api
from informers.objects.struct import fields_of

from . import commands, python_api

ROOT = Path(__file__).parents[2]
DIRECTORY = ROOT / "tests" / "surface"


def listings() -> dict[str, list[str]]:
    return {
        "python.txt": sorted(_python()),
        "builtin_types.txt": sorted(_builtin_types()),
        "commands.txt": sorted(_commands()),
    }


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
