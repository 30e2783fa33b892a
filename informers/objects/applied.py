"""Tell, from a cached object alone, whether applying a body again would change anything.

Comparing values cannot tell, as the server rewrites them (`0.5` comes back as `500m`). Instead,
an annotation holds a hash of the body last applied, which shows whether we want something new,
and our managedFields entry lists the fields we still own, which shows whether anyone changed one.
"""

import hashlib
from collections.abc import Mapping
from typing import Any

import msgspec

from informers.objects.metadata import ObjectMeta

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
    digest = hashlib.sha256(msgspec.json.encode(body, order="sorted")).hexdigest()[:32]
    annotations = {**(body["metadata"].get("annotations") or {}), HASH_PREFIX + manager: digest}
    return {**body, "metadata": {**body["metadata"], "annotations": annotations}}


def is_applied(body: Mapping[str, Any], metadata: ObjectMeta, manager: str) -> bool:
    """Whether the live object with this metadata is as `body`, from `with_hash`, left it."""
    annotation = HASH_PREFIX + manager
    if metadata.annotations.get(annotation) != body["metadata"]["annotations"][annotation]:
        return False
    owned = msgspec.json.decode(getattr(metadata, "_applied", None) or b"{}").get(manager)
    wanted = {name: value for name, value in body.items() if name not in _IDENTITY}
    wanted["metadata"] = {k: v for k, v in body["metadata"].items() if k not in _METADATA_IDENTITY}
    return bool(owned) and _covers(owned, wanted)


def _covers(owned: Mapping[str, Any], wanted: Any) -> bool:
    if not owned:  # a leaf: a scalar, or an atomic list or map that is owned as a whole
        return True
    if isinstance(wanted, Mapping):
        return all(
            _covers(owned[f"f:{name}"], value) if f"f:{name}" in owned else _is_empty(value)
            for name, value in wanted.items()
        )
    if isinstance(wanted, list | tuple):
        entries = [(p[0], msgspec.json.decode(p[2:]), v) for p, v in owned.items() if p != "."]
        return all(any(_covers_item(*entry, item) for entry in entries) for item in wanted)
    return True


def _covers_item(style: str, identity: Any, owned: Mapping[str, Any], item: Any) -> bool:
    if style == "v":
        return bool(identity == item)
    # The server adds defaulted parts of an item's key, such as a port's protocol.
    same = isinstance(item, Mapping) and all(item.get(k, v) == v for k, v in identity.items())
    return same and _covers(owned, item)


def _is_empty(value: Any) -> bool:
    """The server records no owner for a container that holds nothing."""
    if isinstance(value, Mapping):
        return all(map(_is_empty, value.values()))
    return value is None or value in ([], ())
