"""Runs the HTTP servers of the control plane and the agent."""

import ssl
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager

from aiohttp import web

from informers import ConfigError, finish


@asynccontextmanager
async def serving(
    routes: Iterable[web.RouteDef], host: str, port: int, tls: ssl.SSLContext | None = None
) -> AsyncIterator[None]:
    """An empty `host` is every address. Raises `ConfigError`. Leaving ends open requests."""
    app = web.Application()
    app.add_routes(routes)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host or None, port, ssl_context=tls).start()
        except OSError as error:
            raise ConfigError(f"cannot listen on {host}:{port}: {error.strerror}") from None
        yield
    finally:
        await finish(runner.cleanup())
