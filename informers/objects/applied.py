"""Tell, from a cached object alone, whether applying a body again would change anything.

Comparing values cannot tell, as the server rewrites them (`0.5` comes back as `500m`). Instead,
an annotation holds a hash of the body last applied, which shows whether we want something new,
and our managedFields entry lists the fields we still own, which shows whether anyone changed one.
Values decide only where the entry is ambiguous: for empty lists, and maps of a custom kind.
"""

import hashlib
from collections.abc import Mapping
from typing import Any

import msgspec

from informers.objects.builtin_kinds import BUILTIN_KINDS
from informers.objects.convert import to_dict
from informers.objects.difference import includes
from informers.objects.metadata import ObjectMeta
from informers.objects.resource import Resource

HASH_PREFIX = "applied.informers/"
"""Followed by the field manager's name. Stored on users' objects: never change it."""

_IDENTITY = {"apiVersion", "kind", "status"}
_METADATA_IDENTITY = {"name", "namespace", "uid", "resourceVersion", "creationTimestamp"}


class _Entry(msgspec.Struct, rename="camel"):
    manager: str = ""
    operation: str = ""
    subresource: str = ""
    fields_v1: msgspec.Raw = msgspec.Raw(b"{}")


class _Managed(msgspec.Struct, rename="camel"):
    managed_fields: list[_Entry] | None = None


class _Object(msgspec.Struct):
    metadata: _Managed


class _Event(msgspec.Struct):
    object: _Object


_read_object = msgspec.json.Decoder(_Object).decode
_read_event = msgspec.json.Decoder(_Event).decode


def keep_owned_fields(metadata: ObjectMeta, data: Any, *, is_event: bool = False) -> None:
    """On an object just decoded from `data`, keep the entries of the managers that left a hash."""
    annotations = metadata.annotations
    for name in annotations:
        if name.startswith(HASH_PREFIX):
            break
    else:
        return
    source = _read_event(data).object if is_event else _read_object(data)
    ours = {
        entry.manager: entry.fields_v1
        for entry in source.metadata.managed_fields or ()
        if entry.operation == "Apply"
        and not entry.subresource
        and HASH_PREFIX + entry.manager in annotations
    }
    msgspec.structs.force_setattr(metadata, "_applied", msgspec.json.encode(ours))  # type: ignore[arg-type]


def with_hash(body: dict[str, Any], manager: str) -> dict[str, Any]:
    """`body` with the annotation that lets `is_applied` recognise it."""
    metadata = dict(body["metadata"])
    annotations = dict(metadata.pop("annotations", None) or {})
    annotations.pop(HASH_PREFIX + manager, None)  # a child read from the cache has the last one
    hashed = {**body, "metadata": metadata | ({"annotations": annotations} if annotations else {})}
    digest = hashlib.sha256(msgspec.json.encode(hashed, order="sorted")).hexdigest()[:32]
    annotations[HASH_PREFIX + manager] = digest
    return {**body, "metadata": {**metadata, "annotations": annotations}}


def fingerprint(metadata: ObjectMeta, manager: str) -> int:
    """Changes when `manager` applies another body, or loses a field."""
    return hash((metadata.uid, metadata.annotations.get(HASH_PREFIX + manager), metadata._applied))


def is_applied(body: Mapping[str, Any], live: Resource, manager: str) -> bool:
    """Whether `live` is certainly as `body`, from `with_hash`, left it."""
    annotation, metadata = HASH_PREFIX + manager, live.metadata
    if metadata.annotations.get(annotation) != body["metadata"]["annotations"][annotation]:
        return False
    owned = msgspec.json.decode(metadata._applied or b"{}").get(manager)
    wanted = {name: value for name, value in body.items() if name not in _IDENTITY}
    wanted["metadata"] = {k: v for k, v in body["metadata"].items() if k not in _METADATA_IDENTITY}
    custom = (body["apiVersion"], body["kind"]) not in BUILTIN_KINDS
    return bool(owned) and _covers(owned, wanted, to_dict(live), custom)


def _covers(owned: Mapping[str, Any], wanted: Any, live: Any, custom: bool) -> bool:
    """`live` is None where the cached class lacks the field."""
    if not owned:
        # Either we own the value whole, or it is a custom kind's map whose every key was taken.
        return not (custom and isinstance(live, dict)) or includes(live, wanted)
    if isinstance(wanted, dict):
        return all(
            _covers(owned[f"f:{name}"], value, _part(live, name), custom)
            if f"f:{name}" in owned
            else _needs_no_owner(value, _part(live, name))
            for name, value in wanted.items()
        )
    if isinstance(wanted, list):
        entries = [(p[0], msgspec.json.decode(p[2:]), v) for p, v in owned.items() if p != "."]
        return all(
            any(_covers_item(*entry, item, live, custom) for entry in entries) for item in wanted
        )
    return True


def _covers_item(
    style: str, identity: Any, owned: Mapping[str, Any], item: Any, live: Any, custom: bool
) -> bool:
    if style == "v":
        return bool(identity == item)
    # The server adds defaulted parts of an item's key, such as a port's protocol, with no owner.
    same = isinstance(item, dict) and all(
        item[name] == value if name in item else f"f:{name}" not in owned
        for name, value in identity.items()
    )
    others = live if same and isinstance(live, list) else ()
    stored = next((each for each in others if includes(each, identity)), None)
    return same and _covers(owned, item, stored, custom)


def _needs_no_owner(wanted: Any, live: Any) -> bool:
    """The server records an owner for an empty map, but for an empty list only if it is atomic."""
    if isinstance(wanted, dict):
        parts = (_needs_no_owner(value, _part(live, name)) for name, value in wanted.items())
        return bool(wanted) and all(parts)
    return wanted is None or (wanted == [] and not live)


def _part(live: Any, name: str) -> Any:
    return live.get(name) if isinstance(live, dict) else None
