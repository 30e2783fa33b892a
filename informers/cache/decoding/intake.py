"""From the bytes of a list item or a watch event into the store."""

import gc
from collections import Counter
from collections.abc import Callable
from typing import Any

import msgspec

from informers.cache.decoding.sharing import Sharing
from informers.cache.decoding.status_updates import StatusUpdates
from informers.cache.decoding.traits import may_hold_array
from informers.cache.spec import WatchSpec, identity_of
from informers.cache.store import Misfit, Snapshot, Store
from informers.client.call import Call
from informers.client.codec import (
    MISFITS,
    Header,
    Json,
    RawEvent,
    codec_for,
    read_header,
    read_raw_event,
)
from informers.client.errors import ProtocolError, error_from
from informers.objects import InvalidObject, Key, ObjectMeta, Resource, replace
from informers.objects.applied import keep_managed_fields

_OBJECT_EVENTS = frozenset({"ADDED", "MODIFIED", "DELETED"})
_END_OF_INITIAL_EVENTS = "k8s.io/initial-events-end"
_EVENTS_PER_COLLECTION = 500
_MANAGED_FIELDS = b',"managedFields":['


class _EventHeader(msgspec.Struct):
    type: str
    object: Header


_read_event_header = msgspec.json.Decoder(_EventHeader).decode


class Intake:
    def __init__(self, spec: WatchSpec, store: Store, call: Call) -> None:
        self._spec, self._store, self._call = spec, store, call
        self._codec = codec_for(spec.cls)
        # The shortcuts need objects just as their class reads them.
        self._read_event = self._codec.read_event if spec.transform is None else None
        self._shortens = bool(self._read_event) and not may_hold_array(spec.cls, "managedFields")
        updatable = self._shortens and StatusUpdates.suit(spec.cls)
        self._updates = StatusUpdates(spec.cls, store) if updatable else None
        self._share = Sharing(spec.cls).apply
        self._since_collection = 0
        self.events: Counter[str] = Counter()

    def apply(self, lines: list[bytes]) -> None:
        """Apply watch events. This is the hot path; everything unusual takes `_apply_slowly`."""
        store, updates, accepts = self._store, self._updates, self._spec.accepts
        self._collect_young_garbage(len(lines))
        for line in lines:
            if accepts is not None and self._passes_over(line, accepts):
                continue
            short = without_managed_fields(line) if self._shortens else line
            event, only_status = updates.read(short) if updates else (None, False)
            event = event or self._read_whole(short)
            if event is None or event.object.metadata.resource_version == store.resource_version:
                self._apply_slowly(line)
                continue
            obj, metadata = event.object, event.object.metadata
            key = Key(metadata.namespace, metadata.name)
            store.resource_version = metadata.resource_version
            self.events[event.type] += 1
            if event.type == "DELETED":
                store.remove(key, obj)
                continue
            if not only_status:
                keep_managed_fields(obj, line, is_event=True)
                self._share(key, obj, store.objects)
            elif hasattr(store.objects[key], "_managed"):  # the digest leaves out who owns what
                keep_managed_fields(obj, line, is_event=True)
            store.put(key, obj)

    def _collect_young_garbage(self, events: int) -> None:
        """Python does so only when allocations outnumber frees, which a watch rarely brings about.

        A watch frees an old version for each new one, so a late collection would visit them all.
        """
        self._since_collection += events
        if self._since_collection >= _EVENTS_PER_COLLECTION and gc.isenabled():
            self._since_collection = 0
            gc.collect(0)

    def _read_whole(self, line: bytes) -> Any:
        """None unless it is about a named object that fits its class."""
        try:
            event = self._read_event(line) if self._read_event else None
        except MISFITS:
            return None
        if event is None or event.type not in _OBJECT_EVENTS:
            return None
        metadata = event.object.metadata
        return event if metadata.name and metadata.resource_version else None

    def _apply_slowly(self, line: bytes) -> None:
        store, event = self._store, self._open_event(line)
        if event is None:
            return
        if event.type == "BOOKMARK":
            if version := _metadata(event.object).resource_version:
                store.resource_version = version
            return
        key, version, found = self._read(event.object)
        store.resource_version = version
        self.events[event.type] += 1
        if isinstance(found, ObjectMeta):
            self._leave_out(event.type, key, found)
        elif event.type == "DELETED":
            store.remove(key, None if isinstance(found, Misfit) else found)
        elif isinstance(found, Misfit):
            store.set_aside(key, found)
        elif not _same_version(store.objects.get(key), found):
            self._share(key, found, store.objects)
            store.put(key, found)

    def _passes_over(self, line: bytes, accepts: Callable[[ObjectMeta], bool]) -> bool:
        """Deals with the event if its object is not ours, decoding only the metadata."""
        try:
            event = _read_event_header(line)
        except MISFITS:
            return False
        store, metadata = self._store, event.object.metadata
        named = metadata is not None and metadata.name and metadata.resource_version
        if metadata is None or not named or event.type not in _OBJECT_EVENTS:
            return False
        key = Key(metadata.namespace, metadata.name)
        if accepts(metadata):
            store.elsewhere.discard(key)
            return False
        store.resource_version = metadata.resource_version
        self.events[event.type] += 1
        self._leave_out(event.type, key, metadata)
        return True

    def _leave_out(self, event_type: str, key: Key, metadata: ObjectMeta) -> None:
        self._store.remove(key)
        if event_type != "DELETED":
            self._store.elsewhere.add(key, metadata)
            return
        self._store.elsewhere.discard(key)
        if self._spec.deleted_elsewhere is not None:
            self._spec.deleted_elsewhere(key)

    def gather(self, snapshot: Snapshot, item: Json) -> None:
        """Add one listed object to `snapshot`."""
        key, _, found = self._read(item)
        cached = self._store.objects.get(key)
        if isinstance(found, Misfit):
            snapshot.misfits[key] = found
            if cached is not None and cached.metadata.uid == found.metadata.uid:
                snapshot.objects[key] = cached
        elif isinstance(found, ObjectMeta):
            snapshot.elsewhere.add(key, found)
        else:
            if _same_version(cached, found):
                found = cached
            else:
                if self._updates:
                    self._updates.remember(found, without_managed_fields(bytes(item)))
                self._share(key, found, snapshot.objects if cached is None else self._store.objects)
            snapshot.objects[key] = found

    def gather_event(self, snapshot: Snapshot, line: bytes) -> None:
        """Add an event of a streaming list. The last one sets the snapshot's version."""
        event = self._open_event(line)
        if event is None:
            return
        if event.type == "BOOKMARK":
            metadata = _metadata(event.object)
            if metadata.annotations.get(_END_OF_INITIAL_EVENTS) == "true":
                snapshot.resource_version = metadata.resource_version
            return
        if event.type != "ADDED":
            metadata = _metadata(event.object)
            snapshot.objects.pop(Key(metadata.namespace, metadata.name), None)
            snapshot.misfits.pop(Key(metadata.namespace, metadata.name), None)
            snapshot.elsewhere.discard(Key(metadata.namespace, metadata.name))
        if event.type != "DELETED":
            self.gather(snapshot, event.object)

    def _open_event(self, line: bytes) -> RawEvent | None:
        """None for a blank line. Raises for an ERROR event."""
        if not line or line.isspace():
            return None
        event = read_raw_event(line)
        if event.type == "ERROR":
            raise error_from(self._call, 0, bytes(event.object))
        if event.type not in _OBJECT_EVENTS and event.type != "BOOKMARK":
            raise ProtocolError(f"a watch event has the unknown type {event.type[:40]!r}")
        return event

    def _read(self, data: Json) -> tuple[Key, str, Any]:
        """An object's key and version, and the object, a `Misfit`, or if not ours its metadata."""
        accepts = self._spec.accepts
        found: Any
        if accepts is not None and not accepts(metadata := _metadata(data)):
            found = metadata
        else:
            try:
                found = self._spec.transformed(self._codec.decode(data))
            except InvalidObject as error:
                found = Misfit(_metadata(data), str(error), *getattr(error, "__notes__", ()))
            metadata = found.metadata
        if not (metadata and metadata.name):
            raise ProtocolError("an object has no name")
        if not metadata.resource_version and self._spec.mode != "poll":
            raise ProtocolError('an object has no resource version: such a kind needs mode="poll"')
        return Key(metadata.namespace or "", metadata.name), metadata.resource_version, found


def without_managed_fields(line: bytes) -> bytes:
    """Empty the first `managedFields` array, often half of an event, to spare the decoder.

    The key cannot be part of a string, where its quotes would be escaped. The next `]` closes the
    array, unless it is part of a string. In that case the cut leaves an odd number of quotes, and
    the result is not JSON. So whatever still decodes was cut in the right place.
    """
    opening = line.find(_MANAGED_FIELDS)
    start = opening + len(_MANAGED_FIELDS)
    end = line.find(b"]", start)
    if opening < 0 or end < 0 or line.find(b"[", start, end) >= 0:
        return line
    return line[:start] + line[end:]


def _metadata(data: Json) -> ObjectMeta:
    return read_header(data).metadata or ObjectMeta()


def _same_version(cached: Any, found: Any) -> bool:
    if cached is None or identity_of(cached) != identity_of(found):
        return False
    if found.metadata.resource_version:
        return True
    # Only the content can tell. An object that is made up for each answer is always "just created".
    if isinstance(found, Resource):
        created = cached.metadata.creation_timestamp
        found = replace(found, metadata=replace(found.metadata, creation_timestamp=created))
    return bool(found == cached)
