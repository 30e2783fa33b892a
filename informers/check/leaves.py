"""A JSON value as a flat mapping from paths to single values."""

from collections.abc import Iterator
from typing import Any

Path = tuple[str, ...]
"""The names of fields. An item of a list is `[its name]`, or else `[its position]`."""
_NAMING_FIELDS = ("name", "type", "id")


def flatten(value: Any, path: Path = ()) -> dict[Path, Any]:
    """Empty lists and maps have no leaves, so they equal absent ones."""
    if not isinstance(value, dict | list):
        return {} if value is None else {path: value}
    leaves: dict[Path, Any] = {}
    for name, _, part in parts(value):
        leaves.update(flatten(part, (*path, name)))
    return leaves


def parts(value: dict[str, Any] | list[Any]) -> Iterator[tuple[str, Any, Any]]:
    """Each part's name in a path, its key or index, and the part."""
    if isinstance(value, dict):
        return ((name, name, part) for name, part in value.items())
    names: list[Any] = list(range(len(value)))
    for field in _NAMING_FIELDS:
        found = [each.get(field) if isinstance(each, dict) else None for each in value]
        if all(isinstance(each, str) for each in found) and len(set(found)) == len(found):
            names = found
            break
    return ((f"[{name}]", index, value[index]) for index, name in enumerate(names))


def locate(value: Any, path: Path) -> tuple[list[Any], Any] | None:
    """The keys and indexes that lead to `path`, and what is there."""
    steps = []
    for wanted in path:
        inside = parts(value) if isinstance(value, dict | list) else ()
        if (found := next((each for each in inside if each[0] == wanted), None)) is None:
            return None
        steps.append(found[1])
        value = found[2]
    return steps, value


def dotted(path: Path) -> str:
    return "".join(name if name.startswith("[") else f".{name}" for name in path).lstrip(".")
