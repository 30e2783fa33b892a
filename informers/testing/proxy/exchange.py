"""Forward one request to the API server, and apply faults to it."""

import asyncio
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import TypeVar

import aiohttp
from aiohttp import web
from yarl import URL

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
from informers.testing.proxy.record import RecordedRequest

E = TypeVar("E")

_NOT_FORWARDED = {"connection", "content-length", "expect", "host", "transfer-encoding"}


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
