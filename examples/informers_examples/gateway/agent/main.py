"""Puts the agent together."""

from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path

import anyio
from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from informers import Key

from ..serving import serving
from .data_plane import DataPlane
from .link import Link, read_token, trusting
from .nginx import nginx_in
from .nginx_conf import Address
from .saved import StateDirectory


@dataclass(frozen=True, kw_only=True)
class AgentOptions:
    """The flags of `gateway agent`."""

    gateway: Key
    control_planes: Sequence[str]
    ca_file: Path
    token_file: Path
    state_dir: Path
    addresses: Sequence[Address]
    workers: int
    dynamic: bool
    access_log: bool
    listen: tuple[str, int] | None


async def run_agent(options: AgentOptions) -> None:
    """Serve until cancelled, then let requests in flight finish."""
    trusting(options.ca_file), read_token(options.token_file)  # refuse bad files before starting
    state = StateDirectory(options.state_dir, str(options.gateway))
    async with AsyncExitStack() as stack:
        stack.enter_context(state.locked())
        nginx = await stack.enter_async_context(
            nginx_in(
                state.scratch,
                addresses=options.addresses,
                workers=options.workers,
                access_log=options.access_log,
            )
        )
        plane = DataPlane(nginx, state, dynamic=options.dynamic)
        link = Link(
            plane, options.gateway, options.control_planes, options.ca_file, options.token_file
        )
        plane.metrics.connected = lambda: link.connected
        if options.listen is not None:
            await stack.enter_async_context(serving(_probes(plane), *options.listen))
        await plane.restore()
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(plane.supervise)
            tasks.start_soon(plane.keep_saving)
            tasks.start_soon(plane.count_requests)
            tasks.start_soon(link.run)


def _probes(plane: DataPlane) -> list[web.RouteDef]:
    async def metrics(_: web.Request) -> web.Response:
        headers = {"Content-Type": CONTENT_TYPE_LATEST}
        return web.Response(body=generate_latest(plane.metrics), headers=headers)

    async def alive(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def ready(_: web.Request) -> web.Response:
        if plane.ready:
            return web.Response(text="ok\n")
        return web.Response(status=503, text="nginx is not serving a configuration\n")

    return [web.get("/metrics", metrics), web.get("/healthz", alive), web.get("/readyz", ready)]
