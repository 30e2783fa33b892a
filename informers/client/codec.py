"""Decode the server's JSON into one class of object."""

from collections.abc import Callable
from typing import Any, Protocol

import msgspec

from informers.client.call import JSON
from informers.client.errors import ProtocolError
from informers.objects import InvalidObject, ObjectMeta, Resource, Unstructured, resource_type
from informers.objects.applied import keep_owned_fields
from informers.objects.convert import build_unstructured, explain_misfit
from informers.objects.struct import fields_of, per_class
from informers.schema.projection import check_projection

Json = bytes | msgspec.Raw
_PARTIAL = "application/json;as={};g=meta.k8s.io;v=v1,application/json"


class Event(Protocol):
    type: str
    object: Any


class RawEvent(msgspec.Struct):
    type: str
    object: msgspec.Raw = msgspec.Raw(b"{}")


class Header(msgspec.Struct):
    """The part of any object that decodes whatever the rest holds."""

    kind: str | None = None
    metadata: ObjectMeta | None = None


class _ListMeta(msgspec.Struct, rename={"resource_version": "resourceVersion", "more": "continue"}):
    resource_version: str = ""
    more: str | None = None


class Page(msgspec.Struct):
    metadata: _ListMeta
    items: list[msgspec.Raw] | None


def strictly(shape: type, what: str) -> Callable[[Json], Any]:
    """A decoder for something that every API server gets right. It never quotes its input."""
    decode: Callable[[Json], Any] = msgspec.json.Decoder(shape).decode

    def decode_or_refuse(data: Json) -> Any:
        try:
            return decode(data)
        except RecursionError:
            raise ProtocolError(f"{what} is nested too deeply to decode") from None
        except (msgspec.DecodeError, UnicodeError) as error:
            raise ProtocolError(f"{what} is not Kubernetes JSON: {error}") from None

    return decode_or_refuse


read_raw_event: Callable[[Json], RawEvent] = strictly(RawEvent, "a watch event")
read_header: Callable[[Json], Header] = strictly(Header, "an object")
read_page: Callable[[Json], Page] = strictly(Page, "a list")
MISFITS = (ValueError, TypeError, RecursionError, msgspec.DecodeError)


class Codec:
    """Everything that depends on which class was asked for."""

    def __init__(self, cls: type) -> None:
        self.cls = cls
        self.kind = resource_type(cls)
        self.accept_list = self.accept_one = JSON
        self.read_event: Callable[[bytes], Event] | None = None
        """Decodes a whole watch line in one step, where the class allows that."""
        self._read: Callable[[Json], Any]
        if issubclass(cls, Unstructured):
            self._read = lambda data: build_unstructured(cls, msgspec.json.decode(data))
        elif issubclass(cls, Resource):
            check_projection(cls)
            self._read = msgspec.json.Decoder(cls).decode
            event = msgspec.defstruct("Event", [("type", str), ("object", cls)], gc=False)
            self.read_event = msgspec.json.Decoder(event).decode  # type: ignore[assignment]
            if len(fields_of(cls)) == 1:
                self.accept_list = _PARTIAL.format("PartialObjectMetadataList")
                self.accept_one = _PARTIAL.format("PartialObjectMetadata")
        else:
            self._read = _model_reader(cls)

    def decode(self, data: Json) -> Any:
        """Raises `InvalidObject` if the object does not fit the class."""
        try:
            obj = self._read(data)
        except MISFITS as error:
            metadata = read_header(data).metadata or ObjectMeta()
            name = f"{metadata.namespace}/{metadata.name}".lstrip("/")
            raise InvalidObject(
                f"{self.kind.kind} {name} does not fit the class {self.cls.__name__}: "
                + explain_misfit(self.cls, error)
            ) from None
        if isinstance(obj, Resource):
            keep_owned_fields(obj.metadata, data)
        return obj


def _model_reader(model: type) -> Callable[[Json], Any]:
    from kubernetes_asyncio.client import ApiClient, Configuration

    # Decoding needs no session, and building a client the usual way would open one.
    client: Any = ApiClient.__new__(ApiClient)
    client.configuration = Configuration()
    return lambda data: client._ApiClient__deserialize(msgspec.json.decode(data), model)


@per_class
def codec_for(cls: type) -> Codec:
    return Codec(cls)
