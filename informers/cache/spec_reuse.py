"""Decode a large `spec` only when its bytes have changed. Most events leave it as it was."""

from functools import partial
from hashlib import sha256
from typing import Any

import msgspec

from informers.cache.store import Store
from informers.cache.traits import count_fields, is_struct
from informers.client.codec import MISFITS, Json, codec_for
from informers.objects import Key, Resource
from informers.objects.applied import keep_owned_fields
from informers.objects.struct import fields_of, slot_of

_FIELDS_WORTH_A_DIGEST = 50
_set_digest = slot_of(Resource, "_spec_digest").__set__


class SpecReuse:
    """Decodes to the same values as the class's `Codec`, for which it stands in."""

    def __init__(self, cls: type[Resource], store: Store) -> None:
        self._store, self._codec = store, codec_for(cls)
        metadata, spec, status = fields_of(cls)
        unless_required = (status.type,) if status.required else (status.type | None, None)
        layout: Any = [
            ("metadata", metadata.type),
            ("spec", msgspec.Raw),
            ("status", *unless_required),
        ]
        parts = msgspec.defstruct("Parts", layout, gc=False)
        event = msgspec.defstruct("Event", [("type", str), ("object", parts)], gc=False)
        self._read_parts = msgspec.json.Decoder(parts).decode
        self._read_event = msgspec.json.Decoder(event).decode
        self._read_spec = msgspec.json.Decoder(spec.type).decode
        self._spec_of = slot_of(cls, "spec").__get__
        self._build = partial(msgspec.StructMeta.__call__, cls)

    @staticmethod
    def suits(cls: type[Resource]) -> bool:
        """Whether `cls` has the usual three parts, and a spec that is quicker hashed than read."""
        parts = fields_of(cls)
        return (
            [part.name for part in parts] == ["metadata", "spec", "status"]
            and all(part.name == part.wire_name and is_struct(part.type) for part in parts)
            and count_fields(parts[1].type) >= _FIELDS_WORTH_A_DIGEST
        )

    def read_event(self, line: bytes) -> Any:
        event: Any = self._read_event(line)
        event.object = self._assemble(event.object)
        return event

    def decode(self, data: Json) -> Any:
        try:
            obj = self._assemble(self._read_parts(data))
        except MISFITS:
            return self._codec.decode(data)  # which explains a misfit
        keep_owned_fields(obj.metadata, data)
        return obj

    def _assemble(self, parts: Any) -> Any:
        metadata, digest = parts.metadata, sha256(parts.spec).digest()
        cached = self._store.objects.get(Key(metadata.namespace, metadata.name))
        unchanged = getattr(cached, "_spec_digest", None) == digest
        spec = self._spec_of(cached) if unchanged else self._read_spec(parts.spec)
        obj = self._build(metadata=metadata, spec=spec, status=parts.status)
        _set_digest(obj, digest)
        return obj
