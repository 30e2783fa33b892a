"""Most events change only an object's status. Decode just that, and keep the cached rest.

An object's JSON is cut in two:

    {"metadata":{"name":"a","resourceVersion":"7","labels":{}},"spec":{},"status":{"phase":"Up"}}
    |------------------ outline -----------------|------- middle -------|------- outline -------|

Each cached object carries a digest of its JSON, less the version and the status. If an event's
digest is the same, its outline holds all that is new. The cuts are guesses, found by searching.
In the outline, the two keys at the cuts get random names that no object has. So the cuts were right
if it decodes to nothing but metadata with the first of those keys, and the second beside it.
"""

import secrets
import sys
from typing import Annotated, Any, Generic, Literal, TypeVar

import msgspec
from msgspec.structs import replace

from informers.cache.store import Store
from informers.client.codec import MISFITS, codec_for
from informers.objects import Key, Resource
from informers.objects.convert import decode_other
from informers.objects.struct import fields_of, slot_of

S = TypeVar("S")
_NotEmpty = Annotated[str, msgspec.Meta(min_length=1)]
_METADATA, _VERSION, _STATUS = b'"metadata":{', b',"resourceVersion":"', b',"status":{'
_VERSION_KEY, _STATUS_KEY = (f"{secrets.token_hex(6)}{name}" for name in "vs")
_VERSION_CUT, _STATUS_CUT = f',"{_VERSION_KEY}":"'.encode(), f'"}},"{_STATUS_KEY}":{{'.encode()


class _Identity(msgspec.Struct, rename="camel", gc=False):
    name: _NotEmpty
    resource_version: _NotEmpty = msgspec.field(name=_VERSION_KEY)
    namespace: str = ""


class _Outline(msgspec.Struct, Generic[S], rename="camel", forbid_unknown_fields=True, gc=False):
    metadata: _Identity
    status: S = msgspec.field(name=_STATUS_KEY)
    kind: str = ""
    api_version: str = ""


class _Event(msgspec.Struct, Generic[S], forbid_unknown_fields=True, gc=False):
    type: Literal["ADDED", "MODIFIED", "DELETED"]
    object: _Outline[S]


_check_outline = msgspec.json.Decoder(_Outline[msgspec.Raw]).decode
_set_digest = slot_of(Resource, "_digest").__set__


class StatusUpdates:
    """Takes JSON without `managedFields`, whose times change with every write."""

    def __init__(self, cls: type[Resource], store: Store) -> None:
        self._store = store
        status = next(each for each in fields_of(cls) if each.name == "status")
        self._needs_status = status.required
        outline = _Event[status.type]  # type: ignore[name-defined]
        self._read_outline = msgspec.json.Decoder(outline, dec_hook=decode_other).decode
        self._read_event: Any = codec_for(cls).read_event
        self._status_of = slot_of(cls, "status").__get__
        self._salt = secrets.token_bytes(16)  # so that nobody can craft two objects with one digest

    @staticmethod
    def suit(cls: type[Resource]) -> bool:
        names = {each.wire_name: each.name for each in fields_of(cls)}
        outside_the_digest = "kind" in names or "apiVersion" in names
        has_status = names.get("status") == "status"
        return has_status and not outside_the_digest and sys.hash_info.width >= 64

    def remember(self, obj: Resource, item: bytes) -> None:
        """Note that `obj` was just decoded from an item of a list."""
        _, outline, digest = self._cut(item)
        try:
            _check_outline(outline)
        except MISFITS:
            return
        _set_digest(obj, digest)

    def read(self, line: bytes) -> tuple[Any, bool]:
        """The event, or None if it is unusual, and whether only its status had to be decoded."""
        front, outline, digest = self._cut(line)
        try:
            event: Any = self._read_outline(outline)
            identity, status = event.object.metadata, event.object.status
            rest: Any = self._store.objects.get(Key(identity.namespace, identity.name))
            only_status = getattr(rest, "_digest", None) == digest
            if not only_status:
                rest = self._read_event(line if self._needs_status else front + b"}}").object
        except MISFITS:
            return None, False
        if status == (earlier := self._status_of(rest)):
            status = earlier  # which replicas may share
        metadata = replace(rest.metadata, resource_version=identity.resource_version)
        event.object = replace(rest, metadata=metadata, status=status)
        _set_digest(event.object, digest)
        return event, only_status

    def _cut(self, data: bytes) -> tuple[bytes, bytes, int]:
        """What comes before the status, the outline, and the digest."""
        front, _, status = data.rpartition(_STATUS)
        head, _, rest = front.partition(_VERSION)
        version, _, middle = rest.partition(b'"')
        outline = b"".join((head, _VERSION_CUT, version, _STATUS_CUT, status))
        # Before the metadata, an event names its type and the kind, and a list's item does not.
        return front, outline, hash(b"".join((self._salt, head.partition(_METADATA)[2], middle)))
