"""Requests to a Gateway: one at a time, in batches, or as steady load."""

import asyncio
import json
import ssl
from collections import Counter
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass, field
from typing import Any

import aiohttp
from yarl import URL

_TIMEOUT = aiohttp.ClientTimeout(total=30)


@dataclass(frozen=True)
class Answer:
    """`echo` is what an echo app saw. A request that got no response has status 0."""

    status: int
    location: str = ""
    echo: Mapping[str, Any] = field(default_factory=dict)
    headers: Mapping[str, str] = field(default_factory=dict)

    @property
    def outcome(self) -> str | int:
        """The Pod that answered, or else the status."""
        return str(self.echo["pod"]) if self.echo else self.status


@dataclass(frozen=True)
class Client:
    """Speaks HTTPS if `trust` holds PEM certificates. Each request has its own connection."""

    address: str
    port: int = 80
    trust: str | None = None

    async def fetch(
        self,
        path: str = "/",
        *,
        host: str | None = None,
        headers: Mapping[str, str] | None = None,
        method: str = "GET",
        body: bytes | None = None,
    ) -> Answer:
        """`host` is also the name that the certificate must have."""
        context = None if self.trust is None else self._context()
        url = f"{'https' if context else 'http'}://{self.address}:{self.port}{path}"
        try:
            async with (
                aiohttp.ClientSession(timeout=_TIMEOUT) as session,
                session.request(
                    method,
                    URL(url, encoded=True),
                    headers={**({"Host": host} if host else {}), **(headers or {})},
                    data=body,
                    allow_redirects=False,
                    ssl=context or True,
                    server_hostname=host if context else None,
                ) as response,
            ):
                echo = json.loads(await response.read()) if response.status == 200 else {}
                got = {k.lower(): ",".join(response.headers.getall(k)) for k in response.headers}
                return Answer(response.status, got.get("location", ""), echo, got)
        except (aiohttp.ClientError, TimeoutError):
            return Answer(0)

    async def tally(
        self, count: int, path: str = "/", *, host: str | None = None, at_once: int = 10
    ) -> Counter[str | int]:
        """The outcomes of `count` requests."""
        outcomes: Counter[str | int] = Counter()
        turns = iter(range(count))

        async def work() -> None:
            for _ in turns:
                answer = await self.fetch(path, host=host)
                outcomes[answer.outcome] += 1

        await asyncio.gather(*(work() for _ in range(at_once)))
        return outcomes

    @asynccontextmanager
    async def steady_load(
        self, path: str = "/", *, host: str | None = None, at_once: int = 2
    ) -> AsyncIterator[Counter[str | int]]:
        """Send requests for as long as the block runs, counting their outcomes."""
        outcomes: Counter[str | int] = Counter()
        done = asyncio.Event()

        async def work() -> None:
            while not done.is_set():
                answer = await self.fetch(path, host=host)
                outcomes[answer.outcome] += 1
                await asyncio.sleep(0.005)

        workers = asyncio.gather(*(work() for _ in range(at_once)))
        try:
            yield outcomes
        finally:
            done.set()
            await workers

    async def certificate(self, server_name: str) -> str | None:
        """The PEM certificate shown for this name, or None unless it is a trusted one."""
        context = self._context()
        context.check_hostname = False
        try:
            async with asyncio.timeout(_TIMEOUT.total):
                _, writer = await asyncio.open_connection(
                    self.address, self.port, ssl=context, server_hostname=server_name
                )
        except OSError:
            return None
        with closing(writer):
            return ssl.DER_cert_to_PEM_cert(writer.get_extra_info("ssl_object").getpeercert(True))

    def _context(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(cadata=self.trust)
        return context
