"""Loopback servers that record what a client showed them."""

import asyncio
import contextlib
import ssl
from dataclasses import dataclass, field

from aiohttp import web

from informers.client.auth.tls import path_in_memory
from tests.auth.certificates import CA, SERVING


@dataclass
class Seen:
    path: str = "/version"
    authorization: str | None = None
    certificate: str | None = None
    impersonation: dict = field(default_factory=dict)


class Server:
    """Answers 200, or 401 unless the token or certificate is in `accepted` (None: all are)."""

    def __init__(self, pair=SERVING, host="127.0.0.1", *, tls=True):
        self.host, self.tls = host, tls
        self.seen, self.bodies, self.headers = [], [], []
        self.accepted = None
        self.routes = {}
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.context.verify_mode = ssl.CERT_OPTIONAL
        self.context.load_verify_locations(cadata=CA.certificate.decode())
        self.present(pair)

    def present(self, pair):
        with path_in_memory(pair.certificate) as certificate, path_in_memory(pair.key) as key:
            self.context.load_cert_chain(certificate, key)

    async def __aenter__(self):
        self._runner = web.ServerRunner(web.Server(self._handle), shutdown_timeout=0.1)
        await self._runner.setup()
        context = self.context if self.tls else None
        await web.TCPSite(self._runner, self.host, 0, ssl_context=context, backlog=512).start()
        self.port = self._runner.addresses[0][1]
        host = f"[{self.host}]" if ":" in self.host else self.host
        self.url = f"{'https' if self.tls else 'http'}://{host}:{self.port}"
        return self

    async def __aexit__(self, *exc_info):
        await self._runner.cleanup()

    async def _handle(self, request):
        peer, headers = request.get_extra_info("peercert"), request.headers
        seen = Seen(
            request.raw_path.removesuffix("?timeout=32s"),
            headers.get("Authorization"),
            peer["subject"][0][0][1] if peer else None,
            {
                name.lower().removeprefix("impersonate-"): headers.getall(name)
                for name in headers
                if name.lower().startswith("impersonate-")
            },
        )
        self.seen.append(seen)
        self.headers.append(headers)
        self.bodies.append(await request.read())
        if self.accepted is not None and not self.accepted & {seen.authorization, seen.certificate}:
            return web.json_response({"kind": "Status", "code": 401}, status=401)
        if handler := self.routes.get(request.path):
            return await handler(request)
        return web.json_response({"major": "1", "minor": "34", "gitVersion": "v1.34.0"})


class Tunnel:
    """An HTTP CONNECT and SOCKS5 proxy that leads to one loopback server, whatever is asked."""

    def __init__(self, server, *, tls=False):
        self._context = Server().context if tls else None
        self.asked, self.logins = [], []
        self.refuse = False
        self._port = server.port
        self._tasks = []

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._accept, "127.0.0.1", 0, ssl=self._context)
        self.address = f"127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *exc_info):
        self._server.close()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _accept(self, reader, writer):
        self._tasks.append(asyncio.create_task(self._serve(reader, writer)))

    async def _serve(self, reader, writer):
        with contextlib.closing(writer):
            greet = self._socks if await reader.readexactly(1) == b"\x05" else self._connect
            await greet(reader, writer)
            if not self.refuse:
                far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self._port)
                await asyncio.gather(_pump(reader, far_writer), _pump(far_reader, writer))

    async def _connect(self, reader, writer):
        first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().split("\r\n")
        self.asked.append(first.split()[1])
        self.logins += [line for line in lines if "authorization" in line.lower()]
        writer.write(b"HTTP/1.1 407 No\r\n\r\n" if self.refuse else b"HTTP/1.1 200 OK\r\n\r\n")

    async def _socks(self, reader, writer):
        async def counted():
            return await reader.readexactly((await reader.readexactly(1))[0])

        if 2 in await counted():
            writer.write(b"\x05\x02")
            await reader.readexactly(1)
            self.logins.append(f"{(await counted()).decode()}:{(await counted()).decode()}")
            writer.write(b"\x01\x00")
        else:
            writer.write(b"\x05\x00")
        assert await reader.readexactly(4) == b"\x05\x01\x00\x03", "the proxy resolves names"
        host, port = await counted(), int.from_bytes(await reader.readexactly(2))
        self.asked.append(f"{host.decode()}:{port}")
        writer.write(bytes([5, 2 if self.refuse else 0, 0, 1, 0, 0, 0, 0, 0, 0]))


async def _pump(reader, writer):
    with contextlib.closing(writer):
        while data := await reader.read(65536):
            writer.write(data)
