"""Serve metrics and probes."""

import contextlib
import socket
from collections.abc import AsyncIterator, Callable

from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.exposition import choose_encoder

from informers.errors import ConfigError


def probe(problems: Callable[[], list[str]]) -> Handler:
    async def answer(request: web.Request) -> web.Response:
        found = problems()
        return web.Response(
            status=503 if found else 200,
            text="".join(f"{line}\n" for line in found or ["ok"]),
            headers={"X-Content-Type-Options": "nosniff"},
        )

    return answer


def metrics(registry: CollectorRegistry) -> Handler:
    async def answer(request: web.Request) -> web.Response:
        encode, content_type = choose_encoder(request.headers.get("Accept", ""))
        return web.Response(body=encode(registry), headers={"Content-Type": content_type})

    return answer


@contextlib.asynccontextmanager
async def serving(
    listen: str, registry: CollectorRegistry, routes: dict[str, Handler]
) -> AsyncIterator[str]:
    """Yields a URL at which this machine reaches the server."""
    app = web.Application()
    app.add_routes(web.get(path, handler) for path, handler in routes.items())
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    async with contextlib.AsyncExitStack() as stack:
        listener = stack.enter_context(listening_socket(listen))
        with contextlib.suppress(ValueError):  # the caller's registry has one already
            stack.callback(registry.unregister, ProcessCollector(registry=registry))
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        await web.SockSite(runner, listener).start()
        host, port = listener.getsockname()[:2]
        host = "127.0.0.1" if host in ("0.0.0.0", "::") else host
        yield f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def listening_socket(listen: str) -> socket.socket:
    host, colon, port = listen.rpartition(":")
    if not (colon and port.isdecimal() and int(port) < 2**16):
        raise ConfigError(
            f"cannot listen on {listen!r}: write HOST:PORT, or :PORT for every address"
        )
    host = host.removeprefix("[").removesuffix("]")
    both = not host and socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if both or ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, int(port)), family=family, dualstack_ipv6=both)
    except OSError as error:
        raise ConfigError(f"cannot listen on {listen}: {error.strerror}") from None
