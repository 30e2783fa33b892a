"""The JSON patch for what a mutator changed.

A class may lack fields, so nothing that stays is written again. The two objects are walked as
they are, not as JSON: what they share is skipped at once, and an item that moved is recognised.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from informers.objects import Struct, Unstructured
from informers.objects.convert import to_plain
from informers.objects.struct import fields_of, stored_values
from informers.webhooks.pairing import canonical, pair

Json = dict[str, Any]


def json_patch(old: Any, new: Any, path: str = "") -> Iterator[Json]:
    """Operations whose values are still objects, for `objects.convert.encode`."""
    if old is new:
        return
    if (before := _members(old)) is not None and (after := _members(new)) is not None:
        for name in before.keys() - after.keys():
            yield {"op": "remove", "path": _inside(path, name)}
        for name, value in after.items():
            if name not in before:
                yield {"op": "add", "path": _inside(path, name), "value": value}
            elif before[name] is not value:
                yield from _edit_member(before[name], value, _inside(path, name))
    elif isinstance(old, list | tuple) and isinstance(new, list | tuple):
        yield from _edit_list(list(old), list(new), path)
    elif canonical(to_plain(old)) != canonical(to_plain(new)):
        yield {"op": "replace", "path": path, "value": new}


def patched(obj: Json, operations: list[Any]) -> Json:
    """Apply what `json_patch` gave, as JSON, to `obj` in place."""

    def place(path: str) -> tuple[Any, Any]:
        parent: Any = None
        step: Any = None
        for text in path.split("/")[1:]:
            parent = obj if parent is None else parent[step]
            name = text.replace("~1", "/").replace("~0", "~")
            step = int(name) if isinstance(parent, list) else name
        return parent, step

    for operation in operations:
        value = operation.get("value")
        if operation["op"] != "add":
            parent, step = place(operation.get("from", operation["path"]))
            value = operation.get("value", parent.pop(step))
        if operation["op"] != "remove":
            parent, step = place(operation["path"])
            if isinstance(parent, list):
                parent.insert(step, value)
            else:
                parent[step] = value
    return obj


def _edit_member(old: Any, new: Any, path: str) -> Iterator[Json]:
    """A field that reads as its default may be absent, and only `add` works either way."""
    for operation in json_patch(old, new, path):
        yield {**operation, "op": "add"} if operation["path"] == path else operation


def _inside(path: str, name: str) -> str:
    return f"{path}/{name.replace('~', '~0').replace('/', '~1')}"


def _members(value: Any) -> Mapping[str, Any] | None:
    """The fields that are set, by their names in JSON. None if `value` is no JSON object."""
    if isinstance(value, Struct):
        stored, members = stored_values(value), {}
        for field in fields_of(type(value)):
            item = stored[field.name]
            if item is not msgspec.UNSET and (
                item is not None or field.keeps_none or field.required
            ):
                members[field.wire_name] = item
        if isinstance(value, Unstructured):
            members |= members.pop("content", {})
        return members
    if isinstance(value, Mapping):
        if all(type(name) is str for name in value):
            return value
        return dict(zip(to_plain(dict.fromkeys(value)), value.values(), strict=True))
    if hasattr(value, "openapi_types"):
        fields = ((wire, getattr(value, name)) for name, wire in value.attribute_map.items())
        return {wire: item for wire, item in fields if item is not None}
    return None


def _edit_list(old: list[Any], new: list[Any], path: str) -> Iterator[Json]:
    places = {id(item): at for at, item in enumerate(old) if isinstance(item, Struct | dict)}
    sources = {at: places.pop(id(item)) for at, item in enumerate(new) if id(item) in places}
    if len(sources) < min(len(old), len(new)):
        sources = pair(to_plain(old), to_plain(new), sources, renames=True)
    kept = set(sources.values())
    for position in reversed(range(len(old))):
        if position not in kept:
            yield {"op": "remove", "path": f"{path}/{position}"}
    unplaced = sorted(kept)  # In the server's list, these follow the items placed so far.
    for position, item in enumerate(new):
        here = f"{path}/{position}"
        if position not in sources:
            yield {"op": "add", "path": here, "value": item}
            continue
        if offset := unplaced.index(sources[position]):
            yield {"op": "move", "from": f"{path}/{position + offset}", "path": here}
        del unplaced[offset]
        yield from json_patch(old[sources[position]], item, here)
