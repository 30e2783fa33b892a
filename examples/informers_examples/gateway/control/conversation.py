"""Keeps one connected agent up to date, at that agent's own pace."""

import asyncio
from collections.abc import AsyncIterable, Awaitable, Callable

import anyio

from ..protocol import FORMAT, Reply
from .hub import Channel, Hub, Release, Replica

REPLY_SECONDS = 30
_LONGEST_ERROR = 500


class Conversation:
    """One push is in flight at a time, so a slow agent skips to the latest release."""

    def __init__(self, hub: Hub, channel: Channel, replica: Replica) -> None:
        self._hub, self._channel, self._replica = hub, channel, replica
        self._sent: Release | None = None
        self._answered = asyncio.Event()

    async def push(self, send: Callable[[bytes], Awaitable[object]]) -> None:
        """Returns when the Gateway is gone."""
        while True:
            await self._replica.stale.wait()
            self._replica.stale.clear()
            if self._channel.closed:
                return
            release = self._sent = self._channel.release
            self._answered.clear()
            names, self._replica.behind_on = self._replica.behind_on, set()
            await send(release.message if names is None else release.message_about(names))
            with anyio.move_on_after(REPLY_SECONDS):
                await self._answered.wait()
            if not self._answered.is_set():
                self._record(release, f"it has not replied for {REPLY_SECONDS} s")
                await self._answered.wait()  # the heartbeat ends this if the agent is dead

    async def withhold(self) -> None:
        """In place of `push`, for an agent of another format. It keeps serving what it has."""
        error = f"it does not read format {FORMAT}, and gets no updates until its image is replaced"
        while not self._channel.closed:
            self._replica.stale.clear()
            self._record(self._channel.release, error)
            await self._replica.stale.wait()

    async def listen(self, replies: AsyncIterable[Reply]) -> None:
        """An agent may reply again, when a retry succeeds. Replies to old pushes are ignored."""
        async for reply in replies:
            if self._sent is not None and reply.serial == self._sent.serial:
                self._record(self._sent, reply.error and reply.error[:_LONGEST_ERROR])
                self._answered.set()

    def _record(self, release: Release, error: str | None) -> None:
        self._hub.record(self._channel, self._replica, release.generation, error)
