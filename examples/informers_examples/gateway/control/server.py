"""The TLS server that agents dial."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, suppress

import anyio
from aiohttp import ClientError, WSMsgType, web

from informers import Cluster, InformersError, Key

from ..protocol import FORMAT, FORMAT_HEADER, PATH, Certificate, FormatError, Reply, decode
from ..serving import serving
from .conversation import Conversation
from .hub import Hub
from .identity import is_agent_of, pod_name, review, server_context

log = logging.getLogger(__name__)

REVIEW_SECONDS = 60
_HEARTBEAT_SECONDS = 10
_LONGEST_REPLY = 64 * 1024
_REVIEWS_AT_ONCE = 4  # strangers must not use up the rate limit that status writes share


class AgentServer:
    """Sends each agent the configuration of the one Gateway that its token is for."""

    def __init__(self, cluster: Cluster, hub: Hub) -> None:
        self._cluster, self._hub = cluster, hub
        self._reviewing = asyncio.Semaphore(_REVIEWS_AT_ONCE)

    def listening(
        self, host: str, port: int, own: Certificate
    ) -> AbstractAsyncContextManager[None]:
        """Raises `ConfigError` if the address is taken. Leaving disconnects every agent."""
        return serving([web.get(PATH, self._serve)], host, port, server_context(own))

    async def _serve(self, request: web.Request) -> web.StreamResponse:
        gateway = Key(request.match_info["namespace"], request.match_info["name"])
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        name = await self._authorise(token, gateway) or str(request.remote)
        channel = self._hub.channels.get(gateway)
        if channel is None:
            raise web.HTTPNotFound
        socket = web.WebSocketResponse(
            heartbeat=_HEARTBEAT_SECONDS, max_msg_size=_LONGEST_REPLY, compress=False, timeout=1
        )
        await socket.prepare(request)
        log.info("agent %s of Gateway %s connected", name, gateway)
        with self._hub.joined(channel, name) as replica:
            conversation = Conversation(self._hub, channel, replica)
            current = request.headers.get(FORMAT_HEADER) == str(FORMAT)
            await _until_one_ends(
                (lambda: conversation.push(socket.send_bytes))
                if current
                else conversation.withhold,
                lambda: conversation.listen(_replies(socket)),
                lambda: self._until_revoked(token),
            )
        log.info("agent %s of Gateway %s left", name, gateway)
        return socket

    async def _authorise(self, token: str, gateway: Key) -> str | None:
        """The name of the agent's Pod, if the token tells."""
        if not (token and token.isascii()):
            raise web.HTTPUnauthorized
        try:
            async with self._reviewing:
                user = await review(self._cluster, token)
        except InformersError as error:
            log.warning("cannot review an agent's token: %s", error)
            raise web.HTTPServiceUnavailable from None
        if user is None:
            raise web.HTTPUnauthorized
        if not is_agent_of(user, gateway):
            raise web.HTTPForbidden
        return pod_name(user)

    async def _until_revoked(self, token: str) -> None:
        while True:
            await asyncio.sleep(REVIEW_SECONDS)
            with suppress(InformersError):  # an API server that is down revokes nothing
                if await review(self._cluster, token) is None:
                    return


async def _replies(socket: web.WebSocketResponse) -> AsyncIterator[Reply]:
    async for message in socket:
        if message.type is WSMsgType.BINARY:
            try:
                yield decode(message.data, Reply)
            except FormatError as error:
                log.warning("cannot read an agent's reply: %s", error)
                return


async def _until_one_ends(*jobs: Callable[[], Awaitable[None]]) -> None:
    async def run(job: Callable[[], Awaitable[None]]) -> None:
        with suppress(ConnectionError, ClientError):
            await job()
        tasks.cancel_scope.cancel()

    async with anyio.create_task_group() as tasks:
        for job in jobs:
            tasks.start_soon(run, job)
