"""Forward requests to the API server, and apply faults to them, on the proxy's own event loop."""

import asyncio
import ssl
import time
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import TypeVar

import aiohttp
from aiohttp import web
from yarl import URL

from informers.testing.control_plane import credentials
from informers.testing.proxy.fault import (
    EMPTY_WATCH,
    Answer,
    Drop,
    Expire,
    Fault,
    Hold,
    Hook,
    LoseResponse,
    expired_answer,
)
from informers.testing.proxy.record import RecordedRequest, describe

E = TypeVar("E")

_NOT_FORWARDED = {"connection", "content-length", "expect", "host", "transfer-encoding"}
MAX_BODY = 64 * 2**20


class Exchange:
    """Relays one request and its response under the faults that hit it."""

    def __init__(
        self, request: web.BaseRequest, record: RecordedRequest, faults: list[Fault]
    ) -> None:
        self.record = record
        self._request = request
        self._faults = faults
        self._changed = asyncio.Event()
        self._ended = False

    def apply(self, fault: Fault) -> None:
        """Apply a fault that was added while this request is open."""
        if self._ended or not fault._matches(self.record):
            return
        match fault._effect:
            case Hold():
                self._faults.append(fault)
            case Drop(clean=True) | Expire():
                if self.record.verb != "watch":
                    return
                self._ended = True
                self._changed.set()
            case Drop():
                self.cut()
            case _:
                return
        fault.hits += 1

    def release(self, fault: Fault) -> None:
        if isinstance(fault._effect, Hold) and fault in self._faults:
            self._faults.remove(fault)
            self._changed.set()

    def cut(self) -> web.Response:
        self._ended = True
        if self._request.transport:
            self._request.transport.abort()
        return web.Response()  # aiohttp needs one, although it cannot be sent

    async def run(self, session: aiohttp.ClientSession, upstream_url: str) -> web.StreamResponse:
        await self._wait_for_stalls_and_delays(None)
        if refusal := self._refusal():
            return refusal
        try:
            if self.record.verb == "watch":
                async with await self._send(session, upstream_url) as upstream:
                    return await self._stream(upstream)
            # A forwarded request and its hooks run to their end, even if the client disconnects.
            response = await asyncio.shield(self._round_trip(session, upstream_url))
        except (aiohttp.ClientError, ConnectionError):
            return self.cut()  # pass the broken connection on to the client
        await self._wait_for_stalls_and_delays(time.monotonic())
        return self.cut() if response is None or any(self._effects(LoseResponse)) else response

    def _effects(self, kind: type[E]) -> Iterator[E]:
        return (fault._effect for fault in self._faults if isinstance(fault._effect, kind))

    def _refusal(self) -> web.Response | None:
        watching = self.record.verb == "watch"
        for fault in self._faults:
            match fault._effect:
                case Drop(clean=True) if watching:
                    answer = EMPTY_WATCH
                case Drop():
                    return self.cut()
                case Expire(as_event):
                    answer = expired_answer(as_event and watching)
                case Answer() as answer:
                    pass
                case _:
                    continue
            self.record.status = answer.status
            return web.Response(status=answer.status, body=answer.body, headers=answer.headers)
        return None

    async def _send(self, session: aiohttp.ClientSession, url: str) -> aiohttp.ClientResponse:
        upstream = await session.request(
            self._request.method,
            URL(url + self._request.rel_url.raw_path_qs, encoded=True),
            headers=_forwarded(self._request.headers),
            data=await self._request.read() or None,
            allow_redirects=False,
        )
        self.record.status = upstream.status
        return upstream

    async def _round_trip(self, session: aiohttp.ClientSession, url: str) -> web.Response | None:
        await self._run_hooks(before=True)
        response = None
        with suppress(aiohttp.ClientError):
            async with await self._send(session, url) as upstream:
                body, headers = await upstream.read(), _forwarded(upstream.headers)
                response = web.Response(status=upstream.status, body=body, headers=headers)
        await self._run_hooks(before=False)
        return response

    async def _run_hooks(self, before: bool) -> None:
        for hook in list(self._effects(Hook)):
            if hook.before == before:
                await hook.run()

    async def _stream(self, upstream: aiohttp.ClientResponse) -> web.StreamResponse:
        # Note when each chunk arrives, so that the delays of chunks overlap and do not add up.
        chunks: asyncio.Queue[tuple[float, bytes | None]] = asyncio.Queue(10_000)

        async def read_ahead() -> None:
            last: bytes | None = None
            with suppress(aiohttp.ClientError):
                async for chunk in upstream.content.iter_any():
                    await chunks.put((time.monotonic(), chunk))
                    self._changed.set()
                last = b""
            await chunks.put((time.monotonic(), last))
            self._changed.set()

        response = web.StreamResponse(status=upstream.status, headers=_forwarded(upstream.headers))
        await self._wait_for_stalls_and_delays(None)
        await response.prepare(self._request)
        reader = asyncio.create_task(read_ahead())
        try:
            while not self._ended:
                if chunks.empty():
                    await self._wait_for_change(None)
                    continue
                arrived, chunk = chunks.get_nowait()
                await self._wait_for_stalls_and_delays(arrived)
                if chunk is None:
                    return self.cut()
                if not chunk or self._ended:
                    break
                await response.write(chunk)
        finally:
            reader.cancel()
        return response

    async def _wait_for_stalls_and_delays(self, arrived: float | None) -> None:
        """Wait until stalls are lifted, and until any delay has passed since `arrived`."""
        while not self._ended:
            holds = [hold.seconds for hold in self._effects(Hold)]
            if None in holds:
                await self._wait_for_change(None)
            elif arrived and (left := arrived + sum(filter(None, holds)) - time.monotonic()) > 0:
                await self._wait_for_change(left)
            else:
                return

    async def _wait_for_change(self, timeout: float | None) -> None:
        self._changed.clear()
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                await self._changed.wait()


def _forwarded(headers: Mapping[str, str]) -> list[tuple[str, str]]:
    return [(name, value) for name, value in headers.items() if name.lower() not in _NOT_FORWARDED]


class Server:
    """Holds no credentials: each request reaches the API server with its client's own."""

    def __init__(self, requests: list[RecordedRequest], writes: list[RecordedRequest]) -> None:
        self._requests, self._writes = requests, writes
        self._faults: list[Fault] = []
        self._open: set[Exchange] = set()

    @asynccontextmanager
    async def listen(self, upstream_url: str, certificates: Path) -> AsyncIterator[str]:
        """Serve on a free loopback port, and yield the URL."""
        serving = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        serving.load_cert_chain(
            certificates / credentials.SERVER_CERTIFICATE, certificates / credentials.SERVER_KEY
        )
        trust = ssl.create_default_context(cafile=certificates / credentials.CA_CERTIFICATE)
        async with aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=trust, limit=0),
            timeout=aiohttp.ClientTimeout(),
            auto_decompress=False,
            skip_auto_headers=["Accept", "Accept-Encoding", "Content-Type", "User-Agent"],
        ) as session:

            async def handle(request: web.Request) -> web.StreamResponse:
                record = describe(request.method, request.path, request.query, await request.read())
                exchange = Exchange(request, record, self._admit(record))
                self._open.add(exchange)
                try:
                    return await exchange.run(session, upstream_url)
                finally:
                    self._open.discard(exchange)

            app = web.Application(client_max_size=MAX_BODY)
            app.router.add_route("*", "/{path:.*}", handle)
            runner = web.AppRunner(
                app, handler_cancellation=True, access_log=None, shutdown_timeout=0.1
            )
            await runner.setup()
            try:
                await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=serving, backlog=1024).start()
                yield f"https://127.0.0.1:{runner.addresses[0][1]}"
            finally:
                # An orderly TLS shutdown waits for the client, whose loop may be waiting for us.
                for connection in runner.server.connections if runner.server else ():
                    if connection.transport:
                        connection.transport.abort()
                await runner.cleanup()

    def add(self, fault: Fault) -> None:
        self._faults.append(fault)
        for exchange in self._open:
            exchange.apply(fault)

    def lift(self, only: Fault | None) -> None:
        for fault in [fault for fault in self._faults if only in (fault, None)]:
            self._faults.remove(fault)
            for exchange in self._open:
                exchange.release(fault)

    def _admit(self, record: RecordedRequest) -> list[Fault]:
        """Record a new request and pick its faults. Of those that refuse it, the oldest wins."""
        self._requests.append(record)
        if record.is_write:
            self._writes.append(record)
        refusing = [f for f in self._faults if isinstance(f._effect, Drop | Answer | Expire)]
        refusal = next((fault for fault in refusing if fault._take(record)), None)
        others = [fault for fault in self._faults if fault not in refusing]
        if refusal is None:
            return [fault for fault in others if fault._take(record)]
        # A write that is not forwarded must not count towards `at_write` or `lose_response`.
        return [*(f for f in others if isinstance(f._effect, Hold) and f._take(record)), refusal]
