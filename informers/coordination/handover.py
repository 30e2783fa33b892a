"""Start the work that goes with a Lease once it is won, and end that work before it is let go."""

import asyncio
import logging
from collections.abc import Iterator, Sequence

from informers.cache.cache import Cache
from informers.coordination.leases import LeaseSettings, Tenure
from informers.coordination.ownership import Keys, Leader, Shards, Worker, shard_of
from informers.objects import Key
from informers.shutdown import Shutdown
from informers.tasks import TaskSet, now, poll

log = logging.getLogger("informers.manager")
_TIME_FOR_LAST_EVENTS = 0.25
_LONGEST_HANDOVER = 300.0
_SHED_AFTER = 0.1


class Handover:
    """The `Work` of an `Election`."""

    def __init__(
        self, settings: LeaseSettings, caches: Sequence[Cache], shutdown: Shutdown
    ) -> None:
        self._settings, self._caches, self._shutdown = settings, caches, shutdown
        self._ownerships: list[Leader] = []
        self._gaining, self._shedding = TaskSet(shutdown.fail), TaskSet(shutdown.fail)
        self._cached_shards: set[int] = set()
        self._shards_lost, self._is_shed_due = 0, False

    def ownership(self, *, sharded: bool) -> Leader:
        shards = self._settings.shards
        self._ownerships.append(Shards(shards) if shards and sharded else Leader())
        return self._ownerships[-1]

    def caches_shard_of(self, key: Key) -> bool:
        return shard_of(key, self._settings.shards) in self._cached_shards

    def is_catching_up(self) -> bool:
        return any(self._gaining)

    def begin(self, tenures: Sequence[Tenure]) -> None:
        self._cached_shards.update(each.shard for each in tenures if each.shard is not None)
        # They all start now, so that they share one list of each informer.
        for ownership in self._ownerships:
            if own := [each for each in tenures if each.role == ownership.role]:
                self._gaining.spawn(self._gain(ownership, own), "catch up")

    async def drain(self, tenure: Tenure) -> None:
        await poll(lambda: not self._unfinished(tenure), now() + self._shutdown.grace_period)
        self._cancel(tenure)
        # The Lease is still being renewed, so a thread can be given the time that it needs.
        await poll(lambda: not self._unfinished(tenure), now() + _LONGEST_HANDOVER)
        await poll(
            lambda: not any(worker.has_unsent_events() for worker, _ in self._work_of(tenure)),
            now() + _TIME_FOR_LAST_EVENTS,
        )

    async def halt(self, tenure: Tenure) -> bool:
        # Work that will not stop must be found out before another replica can take the Lease.
        deadline = now() + (self._settings.duration - self._settings.renew_deadline) / 2
        self._cancel(tenure)
        await poll(lambda: not self._unfinished(tenure), deadline)
        if stuck := "; ".join(self._unfinished(tenure)):
            self._shutdown.give_up(f"the Lease {tenure.name} has ended, but we cannot stop {stuck}")
        for ownership in self._ownerships:
            ownership.lose(tenure)
        if tenure.begun and tenure.shard is not None:
            self._cached_shards.discard(tenure.shard)
            self._shards_lost += 1
            self._shed_soon()
        return not stuck

    async def close(self) -> None:
        await self._gaining.close()
        await self._shedding.close()

    async def _gain(self, ownership: Leader, tenures: list[Tenure]) -> None:
        shards_lost = self._shards_lost
        await ownership.gain(tenures)
        if self._shards_lost != shards_lost:  # the list may have brought their objects back
            self._shed_soon()

    def _work_of(self, tenure: Tenure) -> Iterator[tuple[Worker, Keys]]:
        for ownership in self._ownerships:
            if ownership.worker and (keys := ownership.keys_of(tenure)):
                yield ownership.worker, keys

    def _unfinished(self, tenure: Tenure) -> list[str]:
        return [each for worker, keys in self._work_of(tenure) for each in worker.unfinished(keys)]

    def _cancel(self, tenure: Tenure) -> None:
        for worker, keys in self._work_of(tenure):
            worker.cancel(keys)

    def _shed_soon(self) -> None:
        if not self._is_shed_due:
            self._is_shed_due = True
            self._shedding.spawn(self._shed(), "shed")

    async def _shed(self) -> None:
        """Shards tend to leave together, and one pass over the caches serves them all."""
        await asyncio.sleep(_SHED_AFTER)
        self._is_shed_due = False
        for cache in self._caches:
            await cache.shed()
