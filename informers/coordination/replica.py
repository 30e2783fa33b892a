"""This process as the only replica, or as one of several that share work through Leases."""

import contextlib
from collections.abc import AsyncIterator, Sequence

import msgspec
from prometheus_client import CollectorRegistry

from informers.api.coordination_v1 import Lease
from informers.cache.cache import Cache
from informers.cluster import Connection
from informers.coordination.election import Election
from informers.coordination.handover import Handover
from informers.coordination.leases import LeaseSettings
from informers.coordination.observed import GROUP_LABEL
from informers.coordination.ownership import Alone, Ownership
from informers.objects import Key
from informers.shutdown import Shutdown
from informers.tasks import TaskSet
from workqueue.exposition import Report, expose

_TIME_TO_RELEASE = 3.5
"""Seconds after the grace period by which the Leases must be released."""


class ShardStatus(msgspec.Struct):
    shard: int
    holder: str | None
    held_here: bool


class ElectionStatus(msgspec.Struct):
    """Who leads, and who holds which shard. The debug routes send it as it is."""

    lease: str
    identity: str
    leader: str | None
    is_leader: bool
    members: list[str]
    shards: list[ShardStatus]
    sharded_informers: list[str]
    problem: str | None


class Replica:
    """The only one, which owns every key for as long as it runs."""

    def __init__(self) -> None:
        self.leadership = self.ownership(sharded=False)
        """For the tasks that run only on the leader."""

    @property
    def is_leader(self) -> bool:
        return self.leadership.fence(None)()

    def ownership(self, *, sharded: bool) -> Ownership:
        """A new one, for one worker. Without `sharded`, all its keys are the leader's."""
        return Alone()

    def caches_shard_of(self, key: Key) -> bool:
        return True

    def is_catching_up(self) -> bool:
        return False

    def status(self) -> ElectionStatus | None:
        return None

    def running(self, registry: CollectorRegistry) -> contextlib.AbstractAsyncContextManager[None]:
        return contextlib.nullcontext()


class ElectedReplica(Replica):
    def __init__(
        self,
        settings: LeaseSettings,
        connection: Connection,
        caches: Sequence[Cache],
        shutdown: Shutdown,
    ) -> None:
        self._settings, self._caches, self._shutdown = settings, caches, shutdown
        self._handover = Handover(settings, caches, shutdown)
        client = connection.unlimited_client(settings.request_timeout)
        self._election = Election(client, settings, self._handover, shutdown.fail)
        group = {GROUP_LABEL: settings.name}
        self._leases = connection.cache(Lease, namespace=settings.namespace, labels=group)
        super().__init__()

    def ownership(self, *, sharded: bool) -> Ownership:
        return self._handover.ownership(sharded=sharded)

    def caches_shard_of(self, key: Key) -> bool:
        return self._handover.caches_shard_of(key)

    def is_catching_up(self) -> bool:
        return self._handover.is_catching_up()

    def status(self) -> ElectionStatus:
        election, settings = self._election, self._settings
        holders, held = election.shard_holders(), election.shards_held()
        return ElectionStatus(
            lease=f"{settings.namespace}/{settings.name}",
            identity=election.leases.identity,
            leader=election.observed.holder(settings.name),
            is_leader=self.is_leader,
            members=election.members(),
            shards=[ShardStatus(n, holders.get(n), n in held) for n in range(settings.shards)],
            sharded_informers=[str(cache.spec) for cache in self._caches if cache.is_partial],
            problem=election.disagreement,
        )

    @contextlib.asynccontextmanager
    async def running(self, registry: CollectorRegistry) -> AsyncIterator[None]:
        tasks = TaskSet(self._shutdown.fail)
        async with contextlib.AsyncExitStack() as stack:
            self._leases.subscribe(self._election.observed)
            self._leases.start()
            stack.callback(expose(registry, self._report))
            stack.push_async_callback(self._leases.stop)
            for part in (tasks, self._handover, self._election):
                stack.push_async_callback(part.close)
            resigning = tasks.spawn(self._resign_on_shutdown(), "resign")
            stack.push_async_callback(self._shutdown.wait, resigning.done, _TIME_TO_RELEASE)
            stack.callback(self._shutdown.begin)
            await self._election.start()
            yield

    async def _resign_on_shutdown(self) -> None:
        """Each Lease then goes as soon as its own work has ended, and not only with the last."""
        await self._shutdown.begun.wait()
        await self._election.resign()

    def _report(self, report: Report) -> None:
        election, status, labels = self._election, self.status(), {"name": self._settings.name}
        slow, disagree = election.leases.slow_renewals, status.problem is not None
        report.gauge("leader_election_master_status", "1 on the leader", labels, status.is_leader)
        report.counter("leader_election_slowpath_total", "Renewals that took a read", labels, slow)
        report.counter("leader_election_leases_lost_total", "Leases lost", labels, election.lost)
        report.gauge("shard_count_conflict", "1 while replicas disagree on it", labels, disagree)
        if status.shards:
            report.gauge("shard_members", "Live replicas", labels, len(status.members))
        for each in status.shards:
            by_shard = {**labels, "shard": str(each.shard)}
            report.gauge("shard_held", "1 while this replica holds it", by_shard, each.held_here)
