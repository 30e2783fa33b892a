"""Give a request that kubernetes_asyncio has built the care that our own requests get.

It has a deadline, its Secrets are hidden, and the reconcile that sent it waits for its write.
"""

import asyncio
import contextlib
import re
from collections.abc import AsyncIterator, Awaitable, Mapping
from typing import Any, cast
from urllib.parse import unquote

import aiohttp
import msgspec
from msgspec.structs import replace

from informers.client import errors
from informers.client.call import JSON, Call, Length
from informers.client.codec import read_header
from informers.client.scope import Write, write_scope
from informers.objects import Key, ResourceType
from informers.objects.builtin_kinds import BUILTIN_KINDS
from informers.objects.convert import encode
from informers.objects.resource import holds_secrets
from informers.objects.secrets import note_secrets, patch_as_secrets, secrets_seen

_PATH = re.compile(
    r"/(?:api/(?P<core>[^/]+)|apis/(?P<api>[^/]+/[^/]+))(?P<watch>/watch)?"
    r"(?:/namespaces/(?P<namespace>[^/]+)(?!/(?:status|finalize)/?$))?"
    r"/(?P<plural>[^/]+)(?:/(?P<name>[^/]+)(?:/(?P<subresource>[^/]+).*)?)?/?"
)
_VERBS = {"POST": "create", "PUT": "update", "PATCH": "patch", "DELETE": "delete"}
_ON_A_COLLECTION = {"get": "list", "delete": "deletecollection"}
_KINDS = {(api, plural): kind for (api, kind), (plural, _) in BUILTIN_KINDS.items()}
_NOT_THE_OBJECT = (None, "Status", "Scale", "Table", "PartialObjectMetadata")
_RELAYED = ("log", "proxy")


class ForeignRequest:
    def __init__(
        self, method: str, path: str, query: Mapping[str, Any], content_type: str, body: Any
    ) -> None:
        """`body` is plain JSON, bytes or None."""
        self._sent: Any = body if isinstance(body, dict | list) else {}
        call = _describe(method, path, {name: str(value) for name, value in query.items()})
        sent = None
        with contextlib.suppress(TypeError, UnicodeError):  # its own encoder takes more than ours
            sent = encode(self._sent) if self._sent else None
        self.call = call = replace(call, body=sent, content_type=content_type or JSON)
        self._is_stream = call.verb == "watch" or _is_on(call, "follow")
        self._holds_secrets = isinstance(call.target, ResourceType) and holds_secrets(call.target)
        is_dry = "dryRun" in call.query or (call.verb == "delete" and self._field("dryRun"))
        is_stored = call.is_write and call.subresource != "proxy" and not is_dry
        self._scope = write_scope.get() if is_stored else None

    @property
    def needs_answer(self) -> bool:
        """Whether the answer must be read, even for a caller who would rather do that itself."""
        reads_secrets = self._holds_secrets and not self._is_stream
        return self._scope is not None or (reads_secrets and secrets_seen.get() is not None)

    def length(self, *, is_read_whole: bool) -> Length:
        is_relayed = self.call.subresource in _RELAYED
        if self._is_stream or (is_relayed and not is_read_whole):
            return "endless"
        return "long" if is_relayed or self.call.verb == "list" else "short"

    def hand_over(self, response: aiohttp.ClientResponse) -> aiohttp.ClientResponse:
        """The response with its body unread. A watch's Secrets are noted as they are read."""
        if self._holds_secrets and self._is_stream:
            response.content = cast(aiohttp.StreamReader, _SecretEvents(response.content))
        return response

    async def exchange(
        self, sending: Awaitable[aiohttp.ClientResponse], server: object
    ) -> tuple[aiohttp.ClientResponse, bytes]:
        """The response and its body, less the values of Secrets if it is a refusal."""
        if self._holds_secrets and self._sent:
            note_secrets(patch_as_secrets(self._sent))
        try:
            response = await sending
            answer = await response.read()
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError):
            raise  # nothing was sent
        except (aiohttp.ClientError, OSError, asyncio.CancelledError):
            self._report(server, "unknown")
            raise
        if response.status >= 300:
            error = errors.error_from(self.call, response.status, answer)
            self._report(server, "unknown" if errors.may_have_landed(error) else "rejected", error)
            is_confidential = errors.is_confidential(self.call)
            return response, _as_status(error, answer) if is_confidential else answer
        if self._holds_secrets and (found := _json_object(answer)):
            note_secrets(found.get("items") or [found])
        self._report(server, "done", answer=answer)
        return response, answer

    def _report(
        self,
        server: object,
        outcome: Any,
        error: errors.ApiError | None = None,
        answer: bytes = b"",
    ) -> None:
        call, kind = self.call, self.call.target
        if self._scope is None or not isinstance(kind, ResourceType):
            return
        named = self._field("preconditions" if call.verb == "delete" else "metadata") or {}
        named = named if isinstance(named, dict) else {}
        version = named.get("resourceVersion") or ""
        key = Key(call.namespace, call.name or named.get("name") or "")
        write = Write(server, call, kind, key, outcome, named.get("uid") or "", version)
        write = replace(write, guarded=bool(version), status=error.status if error else 0)
        if outcome == "done" and call.verb != "deletecollection":
            try:
                write = _with_answer(write, answer)
            except errors.ProtocolError:
                write = replace(write, outcome="unknown")
        self._scope.after_write(write)

    def _field(self, name: str) -> Any:
        return self._sent.get(name) if isinstance(self._sent, dict) else None


class _SecretEvents:
    """The body of a watch of Secrets, which kubernetes_asyncio's `Watch` reads line by line."""

    def __init__(self, content: aiohttp.StreamReader) -> None:
        self._content = content

    def __getattr__(self, name: str) -> Any:
        return getattr(self._content, name)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while line := await self.readline():
            yield line

    async def readline(self, **options: Any) -> bytes:
        line = await self._content.readline(**options)
        note_secrets([_json_object(line).get("object") or {}])
        return line


def _describe(method: str, path: str, query: Mapping[str, str]) -> Call:
    verb, found = _VERBS.get(method, "get"), _PATH.fullmatch(path)
    if found is None:
        return Call(verb, path, query=query)
    api, plural = found["core"] or found["api"], found["plural"]
    namespace, name = unquote(found["namespace"] or ""), found["name"] and unquote(found["name"])
    # The path of a custom object does not name its kind. The answer may.
    word = _KINDS.get((api, plural), plural)
    kind = ResourceType(api=api, kind=word, plural=plural, namespaced=bool(namespace))
    verb = verb if name else _ON_A_COLLECTION.get(verb, verb)
    call = Call(verb, kind, namespace, name, found["subresource"] or "", query)
    return replace(call, verb="watch") if found["watch"] or _is_on(call, "watch") else call


def _is_on(call: Call, option: str) -> bool:
    return not call.is_write and call.query.get(option, "0").lower() not in ("0", "false")


def _with_answer(write: Write, answer: bytes) -> Write:
    header, kind = read_header(answer), write.kind
    if header.kind == "Status":
        details = _json_object(answer).get("details") or {}
        return replace(write, uid=details.get("uid") or write.uid)
    if kind.kind == kind.plural and header.kind not in _NOT_THE_OBJECT:
        kind = replace(kind, kind=header.kind)
    return replace(write, kind=kind, call=replace(write.call, target=kind)).answered(header, answer)


def _as_status(error: errors.ApiError, answer: bytes) -> bytes:
    """The server's refusal in its own shape, with our words in place of those that quote values."""
    status = {"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Failure"}
    details = _json_object(answer).get("details") or {}
    if details.pop("causes", None) and isinstance(error, errors.InvalidRequest):
        details["causes"] = [{"field": field, "message": said} for field, said in error.causes]
    said = {"message": str(error), "reason": error.reason, "details": details, "code": error.status}
    return encode(status | said)


def _json_object(data: bytes) -> dict[str, Any]:
    with contextlib.suppress(msgspec.DecodeError, UnicodeError, RecursionError):
        return msgspec.json.decode(data, type=dict[str, Any])
    return {}
