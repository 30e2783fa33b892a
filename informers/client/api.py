"""One API server at the level of JSON: reads, paged lists and writes. `Client` builds on this."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from typing import Any

import msgspec
from msgspec.structs import replace

from informers.client import errors
from informers.client.call import Call
from informers.client.codec import Codec, Page, codec_for, read_header, read_page
from informers.client.discovery import Discovery
from informers.client.errors import Expired, ProtocolError
from informers.client.scope import Write, write_scope
from informers.client.transport import Transport
from informers.errors import UsageError
from informers.objects import Key, ResourceType, to_dict
from informers.objects.resource import holds_secrets
from informers.objects.secrets import is_secret, note_secrets
from informers.objects.selectors import field_selector_text
from informers.objects.unstructured import unstructured_class
from informers.tasks import Backoff

PAGE_SIZE = 500


class Prepared(dict[str, Any]):
    """A manifest that is plain JSON already, with the class that its answer is to have."""

    def __init__(self, cls: type, body: dict[str, Any], **changes: Any) -> None:
        super().__init__(body, **changes)
        self.cls = cls


class Api:
    def __init__(self, transport: Transport, discovery: Discovery, namespace: str) -> None:
        self.transport, self.discovery, self.namespace = transport, discovery, namespace

    def call(self, verb: str, kind: ResourceType, key: Key, **options: Any) -> Call:
        namespace = (key.namespace or self.namespace) if kind.namespaced else ""
        return Call(verb, kind, namespace, key.name, **options)

    async def prepare(self, obj: Any) -> tuple[type, dict[str, Any], Key]:
        """The class, JSON form and key of an object or a manifest."""
        if type(obj) is Prepared:
            return obj.cls, obj, Key(obj["metadata"].get("namespace", ""), obj["metadata"]["name"])
        cls, is_manifest = type(obj), isinstance(obj, Mapping)
        if not is_manifest:
            codec_for(cls)  # a wrong class must fail before anything is written
        if is_secret(obj) or (is_manifest and obj.get("kind") == "Secret"):
            note_secrets([obj])
        body = to_dict(obj)
        api, kind = body.get("apiVersion"), body.get("kind")
        if not (isinstance(api, str) and isinstance(kind, str)):
            raise UsageError("a manifest needs an apiVersion and a kind")
        if is_manifest:
            cls = unstructured_class(await self.discovery.by_kind(api, kind))
        metadata = body["metadata"] = body.get("metadata") or {}
        return cls, body, Key(str(metadata.get("namespace") or ""), str(metadata.get("name") or ""))

    async def read(
        self, kind: ResourceType, key: Key, *, by_list: bool = False
    ) -> dict[str, Any] | None:
        """An object as the server has it now, managedFields included, or None if there is none.

        A role may allow only one of `get` and `list`. `by_list` says which to try first.
        """
        get = self.call("get", kind, key)
        by_name = {"fieldSelector": field_selector_text({"metadata.name": key.name})}
        listing = replace(get, verb="list", name=None, query=by_name)
        call, other = (listing, get) if by_list else (get, listing)
        try:
            try:
                answer = await self.transport.request(call)
            except errors.Forbidden as refusal:
                try:
                    answer = await self.transport.request(call := other)
                except errors.Forbidden:
                    raise refusal from None
        except errors.NotFound:
            return None
        for found in [answer] if call is get else read_page(answer).items or ():
            body = {"apiVersion": kind.api, "kind": kind.kind, **msgspec.json.decode(found)}
            note_secrets([body] if holds_secrets(kind) else ())
            return body
        return None

    async def write(
        self, call: Call, *, uid: str = "", name: str = "", version: str = "", guarded: bool = False
    ) -> bytes:
        """Send a write, and tell the current `WriteScope`, if any, what became of it."""
        scope = write_scope.get()
        if scope is None or "dryRun" in call.query:
            return await self.transport.request(call)
        assert isinstance(call.target, ResourceType)
        key, server = Key(call.namespace, call.name or name), self.transport.session
        write = Write(server, call, call.target, key, "unknown", uid, version, guarded)
        try:
            answer = await self.transport.request(call)
            header = read_header(answer)
        except errors.ApiError as error:
            outcome: Any = "unknown" if errors.may_have_landed(error) else "rejected"
            scope.after_write(replace(write, outcome=outcome, status=error.status))
            raise
        except (errors.OutcomeUnknown, errors.ProtocolError, asyncio.CancelledError):
            scope.after_write(write)
            raise
        scope.after_write(write.answered(header, answer))
        return answer


def list_call(codec: Codec, namespace: str, labels: str, fields: str) -> Call:
    """A list with no resource version, so that it is never older than what we have seen."""
    selectors = {"labelSelector": labels, "fieldSelector": fields}
    return Call(
        "list",
        codec.kind,
        namespace if codec.kind.namespaced else "",
        query={name: value for name, value in selectors.items() if value},
        accept=codec.accept_list,
    )


async def pages(
    request: Callable[[Call], Awaitable[bytes]], call: Call
) -> AsyncIterator[Page | None]:
    """The pages of a list. None means that the `continue` token expired and the list restarts.

    The caller must then discard the earlier pages. After a second expiry, the list is not paged.
    """
    backoff = Backoff()
    for paging in ({"limit": str(PAGE_SIZE)}, {"limit": str(PAGE_SIZE)}, {}):
        query, tokens = {**call.query, **paging}, set[str]()
        try:
            while True:
                page = read_page(await request(replace(call, query=query)))
                yield page
                if not (token := page.metadata.more):
                    return
                if token in tokens:
                    raise ProtocolError(f"cannot {call}: the server repeats the same page")
                tokens.add(token)
                query = {**query, "continue": token}
        except Expired:
            if not (tokens and paging):
                raise
        yield None
        await asyncio.sleep(backoff.next())
