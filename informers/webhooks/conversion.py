"""Convert an object between versions, so that the way back loses nothing.

Each conversion is tried in reverse at once. What would not come back goes into an annotation,
and the conversion in the other direction restores it.
"""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from informers.errors import InformersError
from informers.objects import InvalidObject, Resource, Struct, from_dict, resource_type, to_dict
from informers.objects.convert import differing_paths, encode, to_plain
from informers.objects.struct import fields_of, stored_values
from informers.webhooks.kept import (
    LARGEST_KEPT,
    PREFIX,
    Difference,
    Path,
    difference,
    parts_of,
    read_kept,
    restore,
    write_kept,
)
from informers.webhooks.versions import Convert, CustomKind

Json = dict[str, Any]
_OPEN_METADATA = ("labels", "annotations")
"""The server lets a conversion change no other metadata."""
_ANNOTATIONS_LIMIT = 256 * 1024
_MOST_TRIES, _BYTES_TRIED, _FEWEST_HALVINGS = 200, 2**20, 32
"""These bound the search for the kept parts that contradict an edit."""


class ConversionError(InformersError):
    """An object cannot be converted. The requester may see the message."""


def convert(kind: CustomKind, obj: Json, api: str) -> Json:
    """`obj` in the version `api`, by way of the storage version."""
    stored = kind.type.api
    for each in (obj["apiVersion"], api):
        if each != stored and each not in kind.others:
            raise ConversionError(f"the operator does not declare the version {each}")
    if obj["apiVersion"] == api:
        return obj
    if version := kind.others.get(obj["apiVersion"]):
        if version.to_storage and version.from_storage:
            up = _Way(version.cls, kind.storage, version.to_storage)
            obj = _step(obj, up, _Way(kind.storage, version.cls, version.from_storage))
        obj = {**obj, "apiVersion": stored}
    if (version := kind.others.get(api)) and version.to_storage and version.from_storage:
        down = _Way(kind.storage, version.cls, version.from_storage)
        obj = _step(obj, down, _Way(version.cls, kind.storage, version.to_storage))
    return {**obj, "apiVersion": api}


@dataclass(frozen=True)
class _Way:
    source: type[Resource]
    target: type[Resource]
    function: Convert

    def __call__(self, body: Json, identity: Json) -> Json:
        """Raises `InvalidObject` if `body` does not fit, and whatever the function raises."""
        given = from_dict(self.source, {**body, "metadata": {**identity, **body["metadata"]}})
        result = self.function(given)
        if not isinstance(result, self.target):
            raise ConversionError(
                f"{getattr(self.function, '__name__', 'the conversion')} returned a "
                f"{type(result).__name__}, not a {self.target.__name__}"
            )
        plain = to_dict(result)
        _drop_empty_defaults(result, plain)
        converted = _body_of(plain)
        if (result.metadata.uid, result.key) != (given.metadata.uid, given.key):
            # The function built metadata of its own, and did not mean to remove the rest.
            for name, values in body["metadata"].items():
                converted["metadata"][name] = {**values, **converted["metadata"][name]}
        return converted


def _step(obj: Json, there: _Way, back: _Way) -> Json:
    metadata, source = obj.get("metadata") or {}, _body_of(obj)
    identity = {k: v for k, v in metadata.items() if k not in (*_OPEN_METADATA, "managedFields")}
    notes = {k: v for k, v in (metadata.get("annotations") or {}).items() if k.startswith(PREFIX)}
    ours, theirs = (PREFIX + resource_type(cls).version for cls in (there.source, there.target))
    kept = read_kept(notes.pop(theirs)) if theirs in notes else None
    notes.pop(ours, None)
    if _fits(there.source, source):
        result = there(source, identity)
        returned = back(result, identity)
        if kept is not None:
            result, returned = _restored(kept, source, result, returned, back, identity)
    else:
        result, returned = _without_converting(source, kept, there, back, identity, metadata)
    if lost := difference(returned, source):
        if len(encode(lost)) > LARGEST_KEPT:
            raise _too_much(there)
        notes[ours] = write_kept(lost)
    labels, annotations = result["metadata"]["labels"], result["metadata"]["annotations"] | notes
    if sum(len(f"{k}{v}".encode()) for k, v in annotations.items()) > _ANNOTATIONS_LIMIT:
        raise _too_much(there)
    fixed = {name: value for name, value in metadata.items() if name not in _OPEN_METADATA}
    changed = {"labels": labels, "annotations": annotations}
    return {
        **result,
        "kind": obj.get("kind"),
        "metadata": fixed | {name: values for name, values in changed.items() if values},
    }


def _too_much(way: _Way) -> ConversionError:
    return ConversionError(
        f"what {resource_type(way.target).api} cannot express does not fit in an annotation: "
        "the limits are 1 MiB, and 256 KiB for all the annotations once it is compressed"
    )


def _without_converting(
    source: Json, kept: Difference | None, there: _Way, back: _Way, identity: Json, metadata: Json
) -> tuple[Json, Json]:
    """An object that does not fit its class travels whole in the annotation.

    Server-side apply converts fragments of objects, which have no managedFields. A stored misfit
    must not fail every list either, but nobody may mistake it for an object full of defaults.
    """
    result = returned = {"metadata": source["metadata"]}
    if kept is not None and source == result:
        restored = restore(kept, result)
        result = {**restored, **result} if isinstance(restored, dict) else result
        return result, back(result, identity) if _fits(back.source, result) else returned
    if metadata.get("managedFields") and _fits(there.target, result):
        from_dict(there.source, source)
    return result, returned


def _restored(
    kept: Difference, source: Json, plain: Json, returned: Json, back: _Way, identity: Json
) -> tuple[Json, Json]:
    """The object with what was kept, and what the way back makes of it.

    A kept part can contradict an edit elsewhere, as a unit does a new amount. So the restored
    object must say all that the plain conversion says, and parts that prevent this are left out.
    """
    tolerated = set(differing_paths(source, returned))

    def attempt(skip: set[Path]) -> tuple[float, Json, Json]:
        try:
            restored = restore(kept, plain, skip)
            candidate = _body_of(restored)
            again = back(candidate, identity)
        except Exception:  # The annotation may hold anything, and the function may refuse it.
            return float("inf"), plain, returned
        return len(set(differing_paths(source, again)) - tolerated), candidate, again

    best = attempt(set())
    if not best[0]:
        return best[1], best[2]
    parts, skip = list(parts_of(kept)), set[Path]()
    tries = min(_MOST_TRIES, _BYTES_TRIED // len(encode([kept, source])))
    for part in parts[:tries]:
        if best[0] and (tried := attempt(skip | {part}))[0] < best[0]:
            best, skip = tried, skip | {part}
    if best[0]:  # Start from none, and halve each group of parts that cannot be added.
        best, skip, groups = (0, plain, returned), set(parts), deque([parts])
        for _ in range(max(tries, _FEWEST_HALVINGS)):
            if not groups:
                break
            group = groups.popleft()
            if not (tried := attempt(skip - set(group)))[0]:
                best, skip = tried, skip - set(group)
            elif half := len(group) // 2:
                groups += group[:half], group[half:]
    return best[1], best[2]


def _fits(cls: type, body: Json) -> bool:
    try:
        from_dict(cls, body)
    except InvalidObject:
        return False
    return True


def _body_of(obj: Json) -> Json:
    """All that a conversion may change, without our own annotations."""
    body = {name: value for name, value in obj.items() if name not in ("apiVersion", "kind")}
    metadata = obj.get("metadata") or {}
    annotations = (metadata.get("annotations") or {}).items()
    body["metadata"] = {
        "labels": metadata.get("labels") or {},
        "annotations": {name: text for name, text in annotations if not name.startswith(PREFIX)},
    }
    return body


def _drop_empty_defaults(value: Any, plain: Any) -> None:
    """Copying an unset field sets it. The server never fills in an empty one, so neither do we."""
    if isinstance(value, Struct):
        stored = stored_values(value)
        for field in fields_of(type(value)):
            if field.wire_name in plain:
                _drop_empty_defaults(stored[field.name], item := plain[field.wire_name])
                may_go = item in ("", [], {}) and not field.required
                if may_go and item == to_plain(field.default, exact=False):
                    del plain[field.wire_name]
    elif isinstance(value, Mapping | list | tuple):
        pairs = (value.values(), plain.values()) if isinstance(value, Mapping) else (value, plain)
        for item, plain_item in zip(*pairs, strict=True):
            _drop_empty_defaults(item, plain_item)
