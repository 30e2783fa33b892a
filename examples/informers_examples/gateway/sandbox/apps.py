"""HTTP servers that stand in for users' apps."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web


@asynccontextmanager
async def echo_app(
    pod: str, address: str, port: int = 0, *, namespace: str = "", delay: float = 0
) -> AsyncIterator[tuple[str, int]]:
    """Answers every request with a description of it, after `delay`. Yields its endpoint."""

    async def describe(request: web.BaseRequest) -> web.Response:
        body = await request.content.read()
        await asyncio.sleep(delay)
        headers = request.headers
        return web.json_response(
            {
                "pod": pod,
                "namespace": namespace,
                "method": request.method,
                "host": request.host,
                "path": request.raw_path,
                "headers": {name.lower(): ",".join(headers.getall(name)) for name in headers},
                "bodyBytes": len(body),
            }
        )

    runner = web.ServerRunner(web.Server(describe, access_log=None), shutdown_timeout=1)
    await runner.setup()
    try:
        await web.TCPSite(runner, address, port).start()
        yield address, runner.addresses[0][1]
    finally:
        await runner.cleanup()
