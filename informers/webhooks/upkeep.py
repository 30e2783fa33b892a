"""Look after certificates and configurations for as long as a replica serves."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable
from typing import TypeVar

from informers.client import errors
from informers.cluster import Cluster
from informers.errors import InformersError
from informers.objects import Key, ResourceType
from informers.objects.unstructured import metadata_class
from informers.tasks import Backoff, now

log = logging.getLogger("informers.webhooks")
T = TypeVar("T")
_PATIENCE = 15.0
_LONGEST_REST = 600.0
_TICK = 1.0
_RACES = (errors.Conflict, errors.AlreadyExists)


async def persistently(step: Callable[[], Awaitable[T]], patience: float = _PATIENCE) -> T:
    """Repeat a step that reads before it writes, if it lost a race or the server was away."""
    deadline, backoff = now() + patience, Backoff(0.02, cap=1)
    while True:
        try:
            return await step()
        except (errors.Unreachable, errors.ApiError) as error:
            refused = isinstance(error, errors.ApiError) and error.status < 429
            if (refused and not isinstance(error, _RACES)) or now() > deadline:
                raise
        await asyncio.sleep(backoff.next())


class Upkeep:
    """Runs `step` when a watched object changes, while `is_due`, and every ten minutes."""

    def __init__(self, step: Callable[[], Awaitable[None]], is_due: Callable[[], bool]) -> None:
        self._step, self._is_due = step, is_due
        self._woken = asyncio.Event()

    async def watch(self, cluster: Cluster, kind: ResourceType, key: Key) -> None:
        informer = cluster.informer(
            metadata_class(kind),
            namespace=key.namespace or None,
            fields={"metadata.name": key.name},
            sync_timeout=None,
        )
        backoff = Backoff(1, cap=60)
        while True:
            try:
                async with informer:
                    self._woken.set()
                    async for _ in informer.changes():
                        self._woken.set()
            except InformersError as error:
                log.warning("%s; trying again", error)
            await asyncio.sleep(backoff.next())

    async def run(self) -> None:
        backoff, rest = Backoff(), _LONGEST_REST
        while True:
            await self._rest(rest)
            self._woken.clear()
            try:
                await persistently(self._step, _TICK)
            except InformersError as error:
                log.warning("cannot keep the webhooks' certificates current: %s", error)
                await asyncio.sleep(backoff.next())
                rest = 0
            else:
                backoff, rest = Backoff(), _LONGEST_REST
                await asyncio.sleep(0.05)  # Another writer may keep undoing what we write.

    async def _rest(self, seconds: float) -> None:
        deadline = now() + seconds
        while not self._woken.is_set() and now() < deadline:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_TICK):
                    await self._woken.wait()
            if self._is_due():
                return
