"""Say where two JSON values differ, without saying what they hold."""

from typing import Any


def differing_paths(old: Any, new: Any, path: str = "") -> list[str]:
    """Paths such as `status.conditions[0].reason`, given JSON forms."""
    if old == new:
        return []
    if isinstance(old, dict) and isinstance(new, dict):
        parts = [(old.get(name), new.get(name), f"{path}.{name}") for name in {**old, **new}]
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        parts = [(item, new[index], f"{path}[{index}]") for index, item in enumerate(old)]
    else:
        return [path.removeprefix(".")]
    return [found for part in parts for found in differing_paths(*part)]


def includes(stored: Any, wanted: Any) -> bool:
    """Equal, but for fields that the server may have added as defaults."""
    if isinstance(stored, dict) and isinstance(wanted, dict):
        return all(includes(stored.get(name), value) for name, value in wanted.items())
    if isinstance(stored, list) and isinstance(wanted, list):
        return len(stored) == len(wanted) and all(map(includes, stored, wanted))
    return wanted is None or bool(stored == wanted)
