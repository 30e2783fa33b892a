"""The server that operators take for the API server. Each run has a line of its own through it.

A line's address holds a random token, and leads to the rights of one account.
"""

import asyncio
import contextlib
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal

import aiohttp
import msgspec
from aiohttp import web
from yarl import URL

from informers.check.messages import ORIGIN_HEADER, Json, Origin
from informers.testing.proxy.exchange import MAX_BODY
from informers.testing.proxy.fault import failure_answer
from informers.testing.proxy.record import RecordedRequest, describe

Fault = Literal["kill-before", "kill-after", "lose", "409", "500"]
_FORWARDED = ("Accept", "Content-Type")


@dataclass(eq=False)
class Exchange:
    """One request of the operator. Only a write keeps its body and its answer."""

    request: RecordedRequest
    origin: Origin | None
    is_background: bool
    """Whether a daemon, a task or a lifespan sent it, and so at a time of its own choosing."""
    sent: Json = field(default_factory=dict)
    answer: Json = field(default_factory=dict)
    fault: Fault | None = None

    @property
    def has_landed(self) -> bool:
        return (self.request.status or 500) < 300


class Line:
    def __init__(
        self,
        url: str,
        authorization: Mapping[str, str],
        choose_fault: Callable[[Exchange], Fault | None],
        answered: Callable[[Exchange], None],
        kill: Callable[[], None],
    ) -> None:
        self.url, self.authorization = url, authorization
        self.choose_fault, self.answered, self.kill = choose_fault, answered, kill
        self.writes_in_flight = 0
        self._held = ""
        self._released = asyncio.Event()

    @contextlib.contextmanager
    def holding(self, resource: str) -> Iterator[None]:
        """Keep back the watch events of this resource."""
        self._held = resource
        self._released.clear()
        try:
            yield
        finally:
            self._held = ""
            self._released.set()

    async def until_not_held(self, resource: str) -> None:
        if resource == self._held:
            await self._released.wait()


class Relay:
    def __init__(
        self, upstream: aiohttp.ClientSession, touch: Callable[[str], Awaitable[None]]
    ) -> None:
        """`touch` changes the object at a path, so that a conflict over it is a true one."""
        self._upstream, self._touch = upstream, touch
        self._lines: dict[str, Line] = {}
        self._url = ""

    @contextlib.asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        app = web.Application(client_max_size=MAX_BODY)
        app.router.add_route("*", "/{token}/{path:.*}", self._handle)
        runner = web.AppRunner(
            app, handler_cancellation=True, access_log=None, shutdown_timeout=0.1
        )
        await runner.setup()
        try:
            await web.TCPSite(runner, "127.0.0.1", 0, backlog=1024).start()
            self._url = f"http://127.0.0.1:{runner.addresses[0][1]}"
            yield
        finally:
            await runner.cleanup()

    @contextlib.contextmanager
    def line(
        self,
        authorization: Mapping[str, str],
        choose_fault: Callable[[Exchange], Fault | None],
        answered: Callable[[Exchange], None],
        kill: Callable[[], None],
    ) -> Iterator[Line]:
        token = secrets.token_hex(16)
        line = Line(f"{self._url}/{token}", authorization, choose_fault, answered, kill)
        self._lines[token] = line
        try:
            yield line
        finally:
            del self._lines[token]

    async def _handle(self, request: web.Request) -> web.StreamResponse:
        if (line := self._lines.get(request.match_info["token"])) is None:
            raise web.HTTPUnauthorized
        body = await request.read()
        record = describe(request.method, request.match_info["path"], request.query, body)
        origin = None
        if header := request.headers.get(ORIGIN_HEADER):
            origin = msgspec.json.decode(bytes.fromhex(header), type=Origin)
        # A kubernetes_asyncio client that the operator made itself says nothing of the origin.
        is_foreign = "OpenAPI" in request.headers.get("User-Agent", "")
        exchange = Exchange(record, origin, origin.is_daemon if origin else not is_foreign)
        try:
            if record.verb == "watch":
                return await self._stream(request, line, exchange)
            if not record.is_write:
                return await self._round_trip(request, body, line, exchange)
            # A write that has left must be recorded, even if its sender dies.
            return await asyncio.shield(self._write(request, body, line, exchange))
        except (aiohttp.ClientError, ConnectionError):
            return _cut(request)

    async def _write(
        self, request: web.Request, body: bytes, line: Line, exchange: Exchange
    ) -> web.Response:
        exchange.sent = _as_object(body)
        fault = exchange.fault = line.choose_fault(exchange)
        if fault in ("409", "500"):
            if fault == "409" and (record := exchange.request).verb != "create":
                await self._touch("/" + record.path.removesuffix(f"/{record.subresource}"))
            line.answered(exchange)
            answer = failure_answer(int(fault))
            return web.Response(status=answer.status, body=answer.body, headers=answer.headers)
        if fault == "kill-before":
            line.answered(exchange)
        else:
            line.writes_in_flight += 1
            try:
                response = await self._round_trip(request, body, line, exchange)
            except aiohttp.ClientError:
                return _cut(request)
            finally:
                line.writes_in_flight -= 1
            if fault is None:
                return response
        if fault != "lose":
            line.kill()
        return _cut(request)

    async def _round_trip(
        self, request: web.Request, body: bytes, line: Line, exchange: Exchange
    ) -> web.Response:
        async with await self._send(request, body, line, exchange) as upstream:
            answer = await upstream.read()
        if exchange.request.is_write or upstream.status >= 400:
            exchange.answer = _as_object(answer)
        line.answered(exchange)
        return web.Response(status=upstream.status, body=answer, headers=_passed(upstream.headers))

    async def _stream(
        self, request: web.Request, line: Line, exchange: Exchange
    ) -> web.StreamResponse:
        async with await self._send(request, b"", line, exchange) as upstream:
            line.answered(exchange)
            response = web.StreamResponse(status=upstream.status, headers=_passed(upstream.headers))
            await response.prepare(request)
            async for chunk in upstream.content.iter_any():
                await line.until_not_held(exchange.request.resource)
                await response.write(chunk)
        return response

    async def _send(
        self, request: web.Request, body: bytes, line: Line, exchange: Exchange
    ) -> aiohttp.ClientResponse:
        path = "/" + request.rel_url.raw_path_qs.split("/", 2)[2]
        upstream = await self._upstream.request(
            request.method,
            URL(path, encoded=True),
            headers={**_passed(request.headers), **line.authorization},
            data=body or None,
            allow_redirects=False,
        )
        exchange.request.status = upstream.status
        return upstream


def _passed(headers: Mapping[str, str]) -> dict[str, str]:
    return {name: headers[name] for name in _FORWARDED if name in headers}


def _as_object(body: bytes) -> Json:
    try:
        return msgspec.json.decode(body, type=Json)
    except msgspec.DecodeError:  # such as a JSON patch, which is a list
        return {}


def _cut(request: web.Request) -> web.Response:
    if request.transport:
        request.transport.abort()
    return web.Response()
