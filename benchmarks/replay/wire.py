"""Writes Pods, lists and watch events in the API server's two encodings."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from benchmarks.replay import pods
from benchmarks.replay.pods import PodState

END_OF_INITIAL_EVENTS = "k8s.io/initial-events-end"


class Encoding:
    """Fills in templates. Subclasses wrap the result in their encoding's envelopes."""

    def __init__(self, templates: Iterable[bytes], cluster_size: int, metadata_only: bool) -> None:
        self.api = "meta.k8s.io/v1" if metadata_only else "v1"
        self.kind = "PartialObjectMetadata" if metadata_only else "Pod"
        self._cluster_size = cluster_size
        self._formats = [self._format_of(template) for template in templates]

    def pod(self, state: PodState) -> bytes:
        texts = pods.text_values(state, self._cluster_size)
        values = {name.encode(): text.encode() for name, text in texts.items()}
        for name, seconds in pods.time_values(state).items():
            values[name.encode()] = self.time(seconds)
        return self._formats[state.template] % values

    def time(self, seconds: int) -> bytes:
        raise NotImplementedError

    def _format_of(self, template: bytes) -> bytes:
        template = template.replace(b"%", b"%%")
        for name, text in pods.TEXT_PLACEHOLDERS.items():
            template = template.replace(text.encode(), f"%({name})s".encode())
        for name, seconds in pods.TIME_PLACEHOLDERS.items():
            template = template.replace(self.time(seconds), f"%({name})s".encode())
        return template


def compact(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


EXPIRED = {
    "kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Failure",
    "message": "too old resource version", "reason": "Expired", "code": 410,
}  # fmt: skip


class Json(Encoding):
    list_type = watch_type = "application/json"

    def __init__(
        self, templates: Sequence[dict[str, Any]], cluster_size: int, metadata_only: bool = False
    ) -> None:
        parts = ["metadata"] if metadata_only else ["metadata", "spec", "status"]
        bodies = (compact({part: pod[part] for part in parts}) for pod in templates)
        super().__init__(bodies, cluster_size, metadata_only)
        self._head = f'{{"kind":"{self.kind}","apiVersion":"{self.api}",'.encode()

    def time(self, seconds: int) -> bytes:
        return pods.timestamp(seconds).encode()

    def event(self, change: str, body: bytes) -> bytes:
        return b'{"type":"%s","object":%s%s}\n' % (change.encode(), self._head, body[1:])

    def end_of_initial_events(self, version: int) -> bytes:
        metadata = {"resourceVersion": str(version), "annotations": {END_OF_INITIAL_EVENTS: "true"}}
        return self.event("BOOKMARK", compact({"metadata": metadata}))

    def expired(self) -> bytes:
        return compact({"type": "ERROR", "object": EXPIRED}) + b"\n"

    def page(self, items: Iterable[bytes], version: int, token: str) -> bytes:
        metadata = {"resourceVersion": str(version)} | ({"continue": token} if token else {})
        head = compact({"kind": f"{self.kind}List", "apiVersion": self.api, "metadata": metadata})
        return b'%s,"items":[%s]}\n' % (head[:-1], b",".join(items))


class Protobuf(Encoding):
    """Takes templates that the Go peer marshalled, with Kubernetes' own generated code."""

    list_type = "application/vnd.kubernetes.protobuf"
    watch_type = list_type + ";stream=watch"

    def __init__(
        self, templates: Sequence[bytes], cluster_size: int, metadata_only: bool = False
    ) -> None:
        bodies = map(_first_field, templates) if metadata_only else templates
        super().__init__(bodies, cluster_size, metadata_only)

    def time(self, seconds: int) -> bytes:
        return _varint(seconds)

    def event(self, change: str, body: bytes) -> bytes:
        return _frame(change, _envelope(self.api, self.kind, body))

    def end_of_initial_events(self, version: int) -> bytes:
        annotation = _field(1, END_OF_INITIAL_EVENTS.encode()) + _field(2, b"true")
        metadata = _field(6, b"%d" % version) + _field(12, annotation)
        return self.event("BOOKMARK", _field(1, metadata))

    def expired(self) -> bytes:
        status = _field(2, b"Failure") + _field(4, b"Expired") + _varint(6 << 3) + _varint(410)
        return _frame("ERROR", _envelope("v1", "Status", status))

    def page(self, items: Iterable[bytes], version: int, token: str) -> bytes:
        metadata = _field(1, _field(2, b"%d" % version) + _field(3, token.encode()))
        body = metadata + b"".join(_field(2, item) for item in items)
        return _envelope(self.api, f"{self.kind}List", body)


def _varint(number: int) -> bytes:
    encoded = bytearray()
    while number > 0x7F:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    encoded.append(number)
    return bytes(encoded)


def _field(number: int, value: bytes) -> bytes:
    return _varint(number << 3 | 2) + _varint(len(value)) + value


def _first_field(message: bytes) -> bytes:
    length = shift = 0
    for position, byte in enumerate(message[1:], start=2):
        length |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80:
            return message[: position + length]
    raise ValueError("the message ends inside its first field")


def _envelope(api: str, kind: str, body: bytes) -> bytes:
    type_meta = _field(1, api.encode()) + _field(2, kind.encode())
    return b"k8s\0" + _field(1, type_meta) + _field(2, body)


def _frame(change: str, enveloped: bytes) -> bytes:
    event = _field(1, change.encode()) + _field(2, _field(1, enveloped))
    return len(event).to_bytes(4) + event
