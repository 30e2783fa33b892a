"""The running watches of one cluster. Each starts with its first user and stops with its last."""

import asyncio
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count

from informers.cache.reflector import Reflector
from informers.cache.spec import WatchSpec
from informers.client.transport import Transport
from informers.errors import UsageError
from informers.tasks import TaskSet

on_start: list[Callable[[Reflector], None]] = []
"""Told of each new watch. Empty outside tests, which use it to detect mutation."""


@dataclass
class Watch:
    name: str
    """Unique in its cluster, as it labels metrics."""
    reflector: Reflector
    task: asyncio.Task[None]
    users: int = 0


class Watches:
    def __init__(self) -> None:
        self.transport: Transport | None = None
        self.tasks = TaskSet()
        self.users: set[Callable[[], object]] = set()
        """For each running informer, what stops it if the cluster is closed first."""
        self._running: dict[WatchSpec, Watch] = {}

    def __iter__(self) -> Iterator[Watch]:
        return iter(list(self._running.values()))

    def acquire(self, spec: WatchSpec) -> Reflector:
        if self.transport is None:
            raise UsageError("the cluster is not connected: use `async with connect() as cluster`")
        if spec not in self._running:
            reflector, name = Reflector(spec, self.transport), self._unused_name(spec)
            for tell in on_start:
                tell(reflector)
            task = self.tasks.spawn(reflector.run(), f"watch {name}")
            self._running[spec] = Watch(name, reflector, task)
        self._running[spec].users += 1
        return self._running[spec].reflector

    def release(self, spec: WatchSpec) -> asyncio.Task[None] | None:
        """Returns the watch's task, cancelled, if that was its last user."""
        watch = self._running.get(spec)
        if watch is None:  # the cluster was closed first
            return None
        watch.users -= 1
        if watch.users:
            return None
        del self._running[spec]
        watch.task.cancel()
        return watch.task

    async def close(self) -> None:
        self.transport = None
        for halt in list(self.users):
            halt()
        self._running.clear()
        await self.tasks.close()

    def _unused_name(self, spec: WatchSpec) -> str:
        taken = {watch.name for watch in self._running.values()}
        names = (str(spec) if number == 1 else f"{spec} ({number})" for number in count(1))
        return next(name for name in names if name not in taken)
