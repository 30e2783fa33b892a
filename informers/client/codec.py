"""Decode the server's JSON into one class of object."""

from collections.abc import Callable
from typing import Any, TypeVar

import msgspec

from informers.client import salvage
from informers.client.call import JSON
from informers.client.errors import ProtocolError
from informers.objects import InvalidObject, ObjectMeta, Resource, Unstructured, resource_type
from informers.objects.applied import keep_managed_fields
from informers.objects.convert import build_unstructured, decode_other, explain_misfit
from informers.objects.struct import fields_of, per_class
from informers.schema.projection import check_projection

T = TypeVar("T")
Json = bytes | msgspec.Raw
_PARTIAL = "application/json;as={};g=meta.k8s.io;v=v1,application/json"


class RawEvent(msgspec.Struct):
    type: str
    object: msgspec.Raw = msgspec.Raw(b"{}")


class Header(msgspec.Struct):
    """An object's kind and metadata, which can be decoded even if the rest of it cannot."""

    kind: str | None = None
    metadata: ObjectMeta | None = None


class _ListMeta(msgspec.Struct, rename={"resource_version": "resourceVersion", "more": "continue"}):
    resource_version: str = ""
    more: str | None = None


class Page(msgspec.Struct):
    metadata: _ListMeta
    items: list[msgspec.Raw] | None


def strict_decoder(
    shape: type[T], what: str, fallback: Callable[[bytes, Exception], T] | None = None
) -> Callable[[Json], T]:
    """A decoder for the API's own structures, such as a list or a watch event.

    If decoding fails, it tries `fallback`, and then raises a `ProtocolError` that names the input
    as `what` and never quotes it.
    """
    decode = msgspec.json.Decoder(shape).decode

    def decode_or_raise(data: Json) -> T:
        try:
            try:
                return decode(data)
            except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
                if fallback is None:
                    raise
                return fallback(bytes(data), error)
        except RecursionError:
            problem = "is nested too deeply to decode"
        except (msgspec.DecodeError, ValueError) as error:
            problem = f"is not Kubernetes JSON: {error}"
        raise ProtocolError(f"{what} {problem}")

    return decode_or_raise


def _salvage_event(line: bytes, error: Exception) -> RawEvent:
    if b'"items"' in line and "missing required field `type`" in str(error):
        raise ProtocolError(
            "the watch was answered with a list, as by a proxy that cannot watch: poll instead"
        ) from None
    if not salvage.may_be_legal(line, error):
        raise error
    outline, parts = salvage.cut_out(line, level=2)
    event = msgspec.json.decode(outline, type=RawEvent)
    return RawEvent(event.type, salvage.put_back(event.object, parts))


def _salvage_page(body: bytes, error: Exception) -> Page:
    if not salvage.may_be_legal(body, error):
        raise error
    outline, parts = salvage.cut_out(body, level=3)
    page = msgspec.json.decode(outline, type=Page)
    return Page(page.metadata, [salvage.put_back(item, parts) for item in page.items or ()])


def _salvage_header(data: bytes, _: Exception) -> Header:
    try:
        return msgspec.json.decode(salvage.readable_header(data), type=Header)
    except msgspec.ValidationError:
        return msgspec.json.decode(salvage.readable_header(data, identity_only=True), type=Header)


read_raw_event = strict_decoder(RawEvent, "a watch event", _salvage_event)
read_header = strict_decoder(Header, "an object", _salvage_header)
read_page = strict_decoder(Page, "a list", _salvage_page)
MISFITS = (ValueError, TypeError, RecursionError, msgspec.DecodeError)


class Codec:
    """How to request and decode the objects of one class."""

    def __init__(self, cls: type) -> None:
        self.cls = cls
        self.kind = resource_type(cls)
        self.accept_list = self.accept_one = JSON
        self.read_event: Callable[[bytes], Any] | None = None
        """Decodes a whole watch line in one step, where the class allows that."""
        self.read: Callable[[Json], Any]
        """Decodes one object, or raises one of `MISFITS`."""
        if issubclass(cls, Unstructured):
            self.read = lambda data: build_unstructured(cls, msgspec.json.decode(data))
        elif issubclass(cls, Resource):
            check_projection(cls)
            self.read = msgspec.json.Decoder(cls, dec_hook=decode_other).decode
            event = msgspec.defstruct("Event", [("type", str), ("object", cls)], gc=False)
            self.read_event = msgspec.json.Decoder(event, dec_hook=decode_other).decode
            if len(fields_of(cls)) == 1:
                self.accept_list = _PARTIAL.format("PartialObjectMetadataList")
                self.accept_one = _PARTIAL.format("PartialObjectMetadata")
        else:
            from informers.client.models import ModelDecoder  # slow to import

            self.read = ModelDecoder(cls).decode

    def decode(self, data: Json) -> Any:
        """Raises `InvalidObject` if the object does not fit the class."""
        try:
            obj = self.read(data)
        except MISFITS as error:
            metadata = read_header(data).metadata or ObjectMeta()
            deep = isinstance(error, RecursionError)
            name = f"{metadata.namespace}/{metadata.name}".lstrip("/")
            raise InvalidObject(
                f"{self.kind.kind} {name} does not fit the class {self.cls.__name__}: "
                + ("it is nested too deeply" if deep else explain_misfit(self.cls, error))
            ) from None
        if isinstance(obj, Resource):
            keep_managed_fields(obj, data)
        return obj


@per_class
def codec_for(cls: type) -> Codec:
    return Codec(cls)
