"""Answer a ConversionReview."""

import logging
from typing import Any

import msgspec

from informers.objects import InvalidObject, Key
from informers.objects.convert import encode
from informers.objects.secrets import SeenSecrets, secrets_seen
from informers.tasks import Pacer
from informers.text import printable
from informers.webhooks.conversion import ConversionError, convert
from informers.webhooks.review import Result
from informers.webhooks.versions import CustomKind

log = logging.getLogger("informers.webhooks")


class _Name(msgspec.Struct):
    namespace: str = ""
    name: str = ""


class _Head(msgspec.Struct, rename="camel"):
    api_version: str
    metadata: _Name | None = None


class Request(msgspec.Struct, rename={"api": "desiredAPIVersion"}):
    uid: str
    api: str
    objects: list[msgspec.Raw]


class _Review(msgspec.Struct):
    request: Request


_read_review = msgspec.json.Decoder(_Review).decode
_read_head = msgspec.json.Decoder(_Head).decode


def read_conversion(body: bytes) -> Request:
    request = _read_review(body).request
    for each in request.objects:
        _read_head(each)
    return request


async def answer_conversion(kind: CustomKind, request: Request) -> tuple[Result, bytes]:
    """A list comes in one request, so other work gets its turns meanwhile."""
    converted, pacer, seen = [], Pacer(), SeenSecrets()
    token = secrets_seen.set(seen)
    try:
        for raw in request.objects:
            try:
                obj = convert(kind, msgspec.json.decode(raw), request.api)
                converted.append(msgspec.Raw(encode(obj)))
            except Exception as error:
                status = {"status": "Failure", "message": _explain(request, raw, error, seen)}
                return "error", _answer(request, {"result": status})
            if pacer.due():
                await pacer.rest()
    finally:
        secrets_seen.reset(token)
    response = {"result": {"status": "Success"}, "convertedObjects": converted}
    return "allowed", _answer(request, response)


def _explain(request: Request, raw: msgspec.Raw, error: Exception, seen: SeenSecrets) -> str:
    """Log the failure, and return what the requester may know of it."""
    head = _read_head(raw)
    key = Key(*msgspec.structs.astuple(head.metadata or _Name()))
    text = printable(f"cannot convert {key} from {head.api_version} to {request.api}")
    if isinstance(error, ConversionError | InvalidObject):
        text = seen.hide(f"{text}: {printable(str(error))}", key)
        log.error("%s", text)
        return text
    seen.log(log, logging.ERROR, text, error, key)
    return f"{text}: the operator's log has the cause"


def _answer(request: Request, response: dict[str, Any]) -> bytes:
    envelope = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "ConversionReview"}
    return encode({**envelope, "response": {"uid": request.uid, **response}})
