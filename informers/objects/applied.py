"""Tell, from a cached object alone, whether applying a body again would change anything.

Comparing values cannot tell, as the server rewrites them (`0.5` comes back as `500m`). Instead,
an annotation holds a hash of the body last applied, which shows whether we want something new,
and our managedFields entry lists the fields we still own, which shows whether anyone changed one.
Values decide only where the entry is ambiguous: for empty lists, and maps of a custom kind.

A Secret's values stay out of the hash, or whoever sees its metadata could test guesses against it.
The server stores them as they are, so they are compared directly.
"""

import hashlib
from collections.abc import Mapping
from typing import Any

import msgspec

from informers.objects.builtin_kinds import BUILTIN_KINDS
from informers.objects.convert import includes, to_dict
from informers.objects.metadata import ObjectMeta
from informers.objects.resource import Resource
from informers.objects.struct import slot_of

HASH_PREFIX = "applied.informers/"
"""Followed by the field manager's name. Stored on users' objects: never change it."""
WITHOUT_VALUES = "no-values-"
"""Starts the hash on a Secret. One without it is of format 1, and covers the values too."""
DEFAULT_MANAGER = "informers"
_OUR_OTHER_NAMES = (DEFAULT_MANAGER, "Python", "OpenAPI-Generator")
"""The server gives the last two to aiohttp and kubernetes_asyncio, if they name no manager."""

_IDENTITY = {"apiVersion", "kind", "status"}
_METADATA_IDENTITY = {"name", "namespace", "uid", "resourceVersion", "creationTimestamp"}


class _Entry(msgspec.Struct, rename="camel", omit_defaults=True):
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
_stored_annotations = slot_of(ObjectMeta, "annotations").__get__  # reading them would freeze them
_set_managed = slot_of(Resource, "_managed").__set__


def keep_managed_fields(obj: Resource, data: Any, *, is_event: bool = False) -> None:
    """On an object just decoded from `data`, if we applied it, keep who owns its fields."""
    annotations = _stored_annotations(obj.metadata) or ()
    for name in annotations:
        if name.startswith(HASH_PREFIX):
            break
    else:
        return
    source = _read_event(data).object if is_event else _read_object(data)
    entries = [each for each in source.metadata.managed_fields or () if not each.subresource]
    _set_managed(obj, msgspec.json.encode(entries))


def copy_managed_fields(source: Any, target: Any) -> None:
    if isinstance(target, Resource) and (managed := getattr(source, "_managed", None)):
        _set_managed(target, managed)


def managed_fields(obj: Resource) -> list[dict[str, Any]]:
    """The entries that `keep_managed_fields` kept."""
    entries: list[dict[str, Any]] = msgspec.json.decode(managed_bytes(obj))
    return entries


def managed_bytes(obj: Resource) -> bytes:
    return getattr(obj, "_managed", b"[]")


def applied_fields(entries: list[dict[str, Any]], manager: str) -> dict[str, Any]:
    """The fields that `manager` owns by having applied them, in the form of `fieldsV1`."""
    ours = (e for e in entries if (e.get("manager"), e.get("operation")) == (manager, "Apply"))
    return next((each.get("fieldsV1", {}) for each in ours if not each.get("subresource")), {})


def as_sole_owner(
    entries: list[dict[str, Any]], manager: str, metadata: ObjectMeta, *, owned: bool
) -> list[dict[str, Any]]:
    """`entries` without the share that earlier writers have in what we applied.

    The server removes a field that an apply leaves out only if no other entry names it. Our own
    other writes always give way. On an owned child, so does whoever had it before us.
    """
    applied, result = applied_fields(entries, manager), []
    for entry in entries:
        writer = entry.get("manager", "")
        is_the_apply = (writer, entry.get("operation")) == (manager, "Apply")
        gives_way = writer in (manager, *_OUR_OTHER_NAMES)
        gives_way = gives_way or (owned and _came_before_us(entry, metadata))
        if is_the_apply or entry.get("subresource") or not gives_way:
            result.append(entry)
        elif rest := _without(entry.get("fieldsV1", {}), applied):
            result.append({**entry, "fieldsV1": rest})
    return result


def _came_before_us(entry: dict[str, Any], metadata: ObjectMeta) -> bool:
    """An update shares a field only by having set it first. An apply may share it on purpose.

    An apply that also names the owner is an earlier operator's, unless it is that of a second
    controller of this library, which would only take the field back.
    """
    if entry.get("operation") != "Apply":
        return True
    names_owner = "f:ownerReferences" in entry.get("fieldsV1", {}).get("f:metadata", ())
    return names_owner and HASH_PREFIX + entry.get("manager", "") not in metadata.annotations


def has_other_authors(entries: list[dict[str, Any]], manager: str) -> bool:
    """Whether somebody else has set more of an object than its metadata and status."""
    others = (e for e in entries if e.get("manager") != manager and not e.get("subresource"))
    return any(each.get("fieldsV1", {}).keys() - {"f:metadata", "f:status"} for each in others)


def _without(fields: Mapping[str, Any], taken: Mapping[str, Any]) -> dict[str, Any]:
    rest = {}
    for name, inner in fields.items():
        if name not in taken:
            rest[name] = inner
        elif (kept := _without(inner, taken[name])).keys() - {"."}:  # "." is the map itself
            rest[name] = kept
    return rest


def with_hash(body: dict[str, Any], manager: str) -> dict[str, Any]:
    """`body` with the annotation that lets `is_applied` recognise it."""
    metadata = dict(body["metadata"])
    annotations = dict(metadata.pop("annotations", None) or {})
    annotations.pop(HASH_PREFIX + manager, None)  # a child read from the cache has the last one
    hashed = {**body, "metadata": metadata | ({"annotations": annotations} if annotations else {})}
    mark = WITHOUT_VALUES if (body["apiVersion"], body["kind"]) == ("v1", "Secret") else ""
    if mark:
        hashed["data"] = sorted(body.get("data") or ())
    digest = hashlib.sha256(msgspec.json.encode(hashed, order="sorted")).hexdigest()[:32]
    annotations[HASH_PREFIX + manager] = mark + digest
    return {**body, "metadata": {**metadata, "annotations": annotations}}


def fingerprint(body: Mapping[str, Any], live: Resource, manager: str) -> int:
    """Changes when `manager` wants another body, or loses a field. It is never stored."""
    name, metadata = HASH_PREFIX + manager, live.metadata
    wanted, stored = body["metadata"]["annotations"][name], metadata.annotations.get(name)
    state = metadata.uid, wanted, stored, getattr(live, "_managed", None)
    if wanted.startswith(WITHOUT_VALUES):
        return hash((state, metadata.resource_version, msgspec.json.encode(body.get("data"))))
    return hash(state)


def is_applied(body: Mapping[str, Any], live: Resource, manager: str) -> bool:
    """Whether `live` is certainly as `body`, from `with_hash`, left it."""
    digest = body["metadata"]["annotations"][HASH_PREFIX + manager]
    if live.metadata.annotations.get(HASH_PREFIX + manager) != digest:
        return False
    custom = (body["apiVersion"], body["kind"]) not in BUILTIN_KINDS
    is_secret = digest.startswith(WITHOUT_VALUES)
    needs_values = custom or is_secret or b"[]" in msgspec.json.encode(body)
    owned = applied_fields(managed_fields(live), manager)
    stored = to_dict(live) if needs_values else {}
    if is_secret and not includes(stored.get("data", {}), body.get("data")):
        return False
    wanted = {name: value for name, value in body.items() if name not in _IDENTITY}
    wanted["metadata"] = {k: v for k, v in body["metadata"].items() if k not in _METADATA_IDENTITY}
    if custom and (references := wanted["metadata"].get("ownerReferences")):
        # The client leaves this out where the server refuses it, and would only do so again.
        wanted["metadata"]["ownerReferences"] = [
            {k: v for k, v in each.items() if k != "blockOwnerDeletion"} for each in references
        ]
    return bool(owned) and _covers(owned, wanted, stored, custom)


def _covers(owned: Mapping[str, Any], wanted: Any, live: Any, custom: bool) -> bool:
    """`live` is None where the cached class lacks the field."""
    if not owned:
        # Either we own the value whole, or it is a custom kind's map whose every key was taken.
        return not (custom and isinstance(live, dict)) or includes(live, wanted)
    if isinstance(wanted, dict):
        for name, value in wanted.items():
            if (part := owned.get(f"f:{name}")) is None:
                if not _needs_no_owner(value, _part(live, name)):
                    return False
            elif (part or custom) and not _covers(part, value, _part(live, name), custom):
                return False
    elif isinstance(wanted, list):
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
