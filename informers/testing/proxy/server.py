"""The proxy's listener. All of it runs on the proxy's own event loop."""

import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import aiohttp
from aiohttp import web

from informers.testing.control_plane import credentials
from informers.testing.proxy.exchange import Exchange
from informers.testing.proxy.fault import Answer, Drop, Expire, Fault, Hold
from informers.testing.proxy.record import RecordedRequest, describe

MAX_BODY = 64 * 2**20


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
