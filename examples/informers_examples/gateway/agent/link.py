"""The agent's connection to the control plane."""

import asyncio
import itertools
import logging
import math
import ssl
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

import aiohttp
import anyio
import msgspec

from informers import ConfigError, InformersError, Key, finish
from workqueue import Exponential, Jitter

from ..protocol import (
    FORMAT,
    FORMAT_HEADER,
    MAX_MESSAGE_BYTES,
    PATH,
    SERVER_NAME,
    Configuration,
    FormatError,
    Push,
    Reply,
    decode,
)
from .data_plane import Change, DataPlane
from .installation import NginxError

log = logging.getLogger(__name__)

_HEARTBEAT_SECONDS = 10
_CONNECT_SECONDS = 10
_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 2.0
_FIRST_RETRY, _LONGEST_RETRY = 2.0, 60.0
_REFUSALS = {
    401: "the token is not valid for the audience informers-gateway",
    403: "the token is not of this Gateway's ServiceAccount",
    404: "it does not serve this Gateway",
    503: "it cannot review tokens at the moment",
}


def trusting(ca_file: Path) -> ssl.SSLContext:
    """A context that accepts no certificate but those in, or signed by, `ca_file`."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        context.load_verify_locations(ca_file)
    except ssl.SSLError:
        raise ConfigError(f"{ca_file} holds no PEM certificate") from None
    except OSError as error:
        raise ConfigError(f"cannot read {ca_file}: {error.strerror}") from None
    return context


def read_token(token_file: Path) -> str:
    """Raises `ConfigError`, which does not quote the file."""
    try:
        token = token_file.read_text("utf-8-sig", errors="replace").strip()
    except OSError as error:
        raise ConfigError(f"cannot read {token_file}: {error.strerror}") from None
    if not (token and token.isascii() and token.isprintable()):
        raise ConfigError(f"{token_file} does not hold a token on one line")
    return token


def _following(last: Configuration | None, push: Push) -> tuple[Configuration, Change | None]:
    if push.configuration is not None:
        return push.configuration, None
    if last is None:
        raise FormatError("it changes backends before any configuration")
    return last.with_backends(push.backends), Change(last, push.backends)


class Link:
    """Dials each URL in turn, for ever. The certificate and token are read anew for each call."""

    def __init__(
        self, plane: DataPlane, gateway: Key, urls: Sequence[str], ca_file: Path, token_file: Path
    ) -> None:
        self.connected = False
        self._plane = plane
        self._path = PATH.format(namespace=gateway.namespace, name=gateway.name)
        self._urls = urls
        self._ca_file = ca_file
        self._token_file = token_file

    async def run(self) -> NoReturn:
        pauses, told = Jitter(Exponential(_FIRST_PAUSE, _LONGEST_PAUSE), 0.5), dict[str, str]()
        urls = itertools.cycle(self._urls)
        async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout()) as session:
            while True:
                url, began = next(urls), anyio.current_time()
                problem = await self._call(session, url)
                if anyio.current_time() - began > _LONGEST_PAUSE and self.connected:
                    pauses.forget(self)
                if self.connected or told.get(url) != problem:
                    log.warning("no control plane at %s: %s", url, problem)
                self.connected, told[url] = False, problem
                await asyncio.sleep(pauses.delay(self) / len(self._urls))

    async def _call(self, session: aiohttp.ClientSession, url: str) -> str:
        """Returns why the call ended."""
        try:
            async with asyncio.timeout(_CONNECT_SECONDS):
                socket = await session.ws_connect(
                    url.rstrip("/") + self._path,
                    headers={
                        "Authorization": f"Bearer {read_token(self._token_file)}",
                        FORMAT_HEADER: str(FORMAT),
                    },
                    ssl=trusting(self._ca_file),
                    server_hostname=SERVER_NAME,
                    heartbeat=_HEARTBEAT_SECONDS,
                    max_msg_size=MAX_MESSAGE_BYTES,
                )
            async with socket:
                self.connected = True
                log.info("connected to the control plane at %s", url)
                await self._converse(socket)
        except aiohttp.WSServerHandshakeError as error:  # whose repr holds the token
            return _REFUSALS.get(error.status, f"it answered with status {error.status}")
        except aiohttp.ClientConnectorError as error:  # whose own text differs every time
            return str(error.__cause__ or type(error).__name__)
        except (aiohttp.ClientError, OSError, InformersError) as error:
            return str(error) or type(error).__name__
        return "the connection closed"

    async def _converse(self, socket: "aiohttp.ClientWebSocketResponse[bool]") -> None:
        # Reading goes on during a reload, or heartbeats would go unanswered.
        pushes = asyncio.Queue[bytes]()
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._obey, socket, pushes)
            async for message in socket:
                if message.type is aiohttp.WSMsgType.BINARY:
                    pushes.put_nowait(message.data)
            tasks.cancel_scope.cancel()

    async def _obey(
        self, socket: "aiohttp.ClientWebSocketResponse[bool]", pushes: asyncio.Queue[bytes]
    ) -> None:
        """Apply each push and reply. A rejected one is retried: its port may have come free."""
        push: Push | None = None
        wanted: Configuration | None = None
        pauses, retry_at = Jitter(Exponential(_FIRST_RETRY, _LONGEST_RETRY)), math.inf
        try:
            while True:
                change: Change | None = None
                with anyio.CancelScope(deadline=retry_at):
                    push = decode(await pushes.get(), Push)
                    wanted, change = _following(wanted, push)
                assert push is not None and wanted is not None
                due = anyio.current_time() >= retry_at
                error = await self._apply(wanted, change, retry=due)
                if error is None:
                    pauses.forget(self)
                    retry_at = math.inf
                elif due or retry_at == math.inf:
                    retry_at = anyio.current_time() + pauses.delay(self)
                await socket.send_bytes(msgspec.json.encode(Reply(FORMAT, push.serial, error)))
        except (InformersError, aiohttp.ClientError, OSError) as error:
            log.error("cannot follow the control plane's message: %s", error)
            await socket.close()

    async def _apply(
        self, wanted: Configuration, change: Change | None, *, retry: bool
    ) -> str | None:
        try:
            # After half a reload we would not know what nginx is running.
            await finish(self._plane.apply(wanted, change, retry=retry))
        except NginxError as error:
            log.error("%s", error)
            return str(error)
        return None
