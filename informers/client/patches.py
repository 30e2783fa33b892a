"""Turn the difference between two versions of an object into a patch.

A class may lack fields that the server holds, so nothing that stays may be rewritten whole.
A merge patch replaces lists whole; where a list of records changes, a JSON patch edits it.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import msgspec

from informers.objects.builtin_kinds import BUILTIN_KINDS

Json = dict[str, Any]
_IDENTIFYING_FIELDS = ("uid", "name", "type", "key")
_as_key = msgspec.json.Encoder(order="sorted").encode


def patch_between(old: Json, new: Json) -> Json | list[Json]:
    """A merge patch if that loses nothing, else a JSON patch. Empty if the two are equal."""
    is_custom = (new.get("apiVersion"), new.get("kind")) not in BUILTIN_KINDS
    if _rewrites_records(old, new) or (is_custom and _sets_null(old, {**new, "metadata": {}})):
        return list(_edit(old, new, ""))
    return _merge(old, new)


def _sets_null(old: Any, new: Json) -> bool:
    """A custom object can store null, but a merge patch would remove the field instead."""
    old = old if isinstance(old, dict) else {}
    return any(
        _sets_null(old.get(name), value)
        if isinstance(value, dict)
        else value is None and (name not in old or old[name] is not None)
        for name, value in new.items()
    )


def _equal(old: Any, new: Any) -> bool:
    """As in JSON, where `true` is not 1."""
    if old != new:
        return False
    if isinstance(old, dict):
        return all(_equal(value, new[name]) for name, value in old.items())
    if isinstance(old, list):
        return all(map(_equal, old, new))
    return isinstance(old, bool) == isinstance(new, bool)


def _rewrites_records(old: Any, new: Any) -> bool:
    if isinstance(old, dict) and isinstance(new, dict):
        return any(_rewrites_records(old[name], new[name]) for name in old.keys() & new.keys())
    both_lists = isinstance(old, list) and isinstance(new, list)
    has_records = both_lists and any(isinstance(item, dict | list) for item in old)
    return has_records and not _equal(old, new)


def _merge(old: Json, new: Json) -> Json:
    patch: Json = dict.fromkeys(old.keys() - new.keys())
    for name, value in new.items():
        if name not in old or not _equal(old[name], value):
            nested = isinstance(value, dict) and isinstance(old.get(name), dict)
            patch[name] = _merge(old[name], value) if nested else value
    return patch


def _edit(old: Any, new: Any, path: str) -> Iterator[Json]:
    if _equal(old, new):
        return
    if isinstance(old, dict) and isinstance(new, dict):
        for name in {**old, **new}:
            inner = f"{path}/{name.replace('~', '~0').replace('/', '~1')}"
            if name not in new:
                yield {"op": "remove", "path": inner}
            elif name not in old:
                yield {"op": "add", "path": inner, "value": new[name]}
            else:
                yield from _edit(old[name], new[name], inner)
    elif isinstance(old, list) and isinstance(new, list):
        yield from _edit_list(old, new, path)
    else:
        yield {"op": "replace", "path": path, "value": new}


def _edit_list(old: list[Any], new: list[Any], path: str) -> Iterator[Json]:
    sources = _pair(old, new)
    kept = set(sources.values())
    for position in reversed(range(len(old))):
        if position not in kept:
            yield {"op": "remove", "path": f"{path}/{position}"}
    unplaced = sorted(kept)  # what follows the items placed so far, in the server's list
    for position, item in enumerate(new):
        here = f"{path}/{position}"
        if position not in sources:
            yield {"op": "add", "path": here, "value": item}
            continue
        if offset := bisect_left(unplaced, sources[position]):
            yield {"op": "move", "from": f"{path}/{position + offset}", "path": here}
        del unplaced[offset]
        yield from _edit(old[sources[position]], item, here)


def _pair(old: list[Any], new: list[Any]) -> dict[int, int]:
    """For each new item that continues an old one, that one's position."""
    sources: dict[int, int] = {}
    free = dict(enumerate(old))
    # Records that look the same can differ in undeclared fields, so none moves without need.
    for position, item in enumerate(new if len(new) == len(old) else ()):
        if old[position] == item:
            sources[position] = position
            del free[position]
    for identify in (_whole, _identity):  # equal items first, then edited ones
        alike = defaultdict[bytes, list[int]](list)
        for at, was in reversed(free.items()):
            alike[_as_key(identify(was))].append(at)
        for position, item in enumerate(new):
            if position not in sources and (matches := alike.get(_as_key(identify(item)))):
                sources[position] = matches.pop()
                del free[sources[position]]
    return sources


def _whole(item: Any) -> Any:
    return item


def _identity(item: Any) -> Any:
    """Records with no identifying field all look alike, and so pair up in order."""
    if not isinstance(item, dict):
        return [] if isinstance(item, list) else item
    return next(((name, item[name]) for name in _IDENTIFYING_FIELDS if name in item), {})
