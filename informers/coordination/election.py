"""Decide which Leases this replica should hold, and tie its work to holding them."""

import asyncio
import contextlib
import logging
from collections.abc import Callable, Sequence
from typing import Any, Protocol

from informers.client import errors
from informers.client.client import Client
from informers.coordination.leases import Leases, LeaseSettings, Tenure
from informers.coordination.observed import (
    LEADER,
    MEMBER,
    SHARD,
    Clock,
    ObservedLease,
    ObservedLeases,
    uptime,
)
from informers.coordination.ownership import divide
from informers.errors import InformersError
from informers.tasks import TaskSet, jittered, stop

log = logging.getLogger("informers.manager")

_BETWEEN_ROUNDS = 0.02
_QUIET_RENEWALS = 1.25
"""After this many renewal periods with no news of the leader, the watch is not relied on."""


class Work(Protocol):
    def begin(self, tenures: Sequence[Tenure]) -> None: ...

    async def drain(self, tenure: Tenure) -> None:
        """Let what is running finish, for a bounded time."""

    async def halt(self, tenure: Tenure) -> bool:
        """Cancel what is still running. False if something would not stop."""


class Election:
    def __init__(
        self,
        client: Client,
        settings: LeaseSettings,
        work: Work,
        on_failure: Callable[[str, BaseException], object],
        clock: Clock = uptime,
    ) -> None:
        self.settings, self._work, self._clock = settings, work, clock
        self._news = asyncio.Event()
        self.observed = ObservedLeases(clock, settings.duration, self._news.set)
        self.leases = Leases(client, settings, self.observed, clock)
        self.tenures: dict[str, Tenure] = {}
        self.lost = 0
        self.disagreement: str | None = None
        self._tasks = TaskSet(on_failure)
        self._holding: set[asyncio.Task[None]] = set()
        self._campaign: asyncio.Task[None] | None = None
        self._resigned = False
        self._last_error = ""

    async def start(self) -> None:
        """Stand once, raising if that can never work, and then go on in the background."""
        try:
            await self._round()
        except (errors.Forbidden, errors.NotFound, errors.InvalidRequest):
            raise
        except InformersError as error:
            self._complain(error)
        leader = self.observed.holder(self.settings.name)
        if leader and self.settings.name not in self.tenures:
            log.info("the leader is %r", leader)
        self._campaign = self._tasks.spawn(self._stand_for_ever(), "election")

    async def resign(self) -> None:
        """Release each Lease as soon as its own work has drained."""
        self._resigned = True
        self._news.set()
        for tenure in self.tenures.values():
            tenure.leaving.set()
        if self._campaign is not None:  # it may be in the middle of taking one
            await asyncio.wait([self._campaign], timeout=self.settings.retry / 2)
            await stop([self._campaign])
        if self._holding:
            await asyncio.wait(self._holding)

    async def close(self) -> None:
        for tenure in self.tenures.values():
            tenure.end()
        await self._tasks.close()

    def shard_holders(self) -> dict[int, str]:
        names = {shard: self.settings.shard_lease(shard) for shard in range(self.settings.shards)}
        return {shard: who for shard, name in names.items() if (who := self.observed.holder(name))}

    def shards_held(self) -> set[int | None]:
        tenures = list(self.tenures.values())  # a scrape may come from another thread
        return {each.shard for each in tenures if each.begun and each.valid()}

    def members(self) -> list[str]:
        alike = (each for each in self.observed.held(MEMBER) if each.shards == self.settings.shards)
        return sorted({each.lease.spec.holder_identity or "" for each in alike})

    async def _stand_for_ever(self) -> None:
        while not self._resigned:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(min(self.observed.next_expiry(), self.settings.retry)):
                    await self._news.wait()
            self._news.clear()
            if self._resigned:
                return
            try:
                await self._round()
                self._last_error = ""
            except InformersError as error:
                self._complain(error)
                await asyncio.sleep(jittered(self.settings.retry / 2))
                self._news.set()
            await asyncio.sleep(_BETWEEN_ROUNDS)

    async def _round(self) -> None:
        settings, leader = self.settings, self.observed.by_name.get(self.settings.name)
        if leader is None or self._clock() - leader.seen > _QUIET_RENEWALS * settings.retry:
            await self.leases.read_all()
        await self._take((settings.name, LEADER, None))
        if settings.shards:
            await self._take((self.leases.member_lease, MEMBER, None))
            await self._rebalance()
        self._note_disagreement()
        await self._begin_work()
        if settings.shards and settings.name in self.tenures:
            await self._sweep()

    async def _take(self, *wanted: tuple[str, str, int | None]) -> None:
        """Of the Leases given by name, role and shard, take those that are free."""
        ours = (None, self.leases.identity)
        lacking = (each for each in wanted if each[0] not in self.tenures)
        free = [each for each in lacking if self.observed.holder(each[0]) in ours]
        if self._resigned or not free:
            return
        results = await asyncio.gather(*(self._take_one(*w) for w in free), return_exceptions=True)
        for result in results:
            if isinstance(result, BaseException):
                raise result
        if not all(results):
            await self.leases.read_all()

    async def _take_one(self, name: str, role: str, shard: int | None) -> bool:
        if (tenure := await self.leases.take(name, role, shard)) is None:
            return False
        log.log(logging.DEBUG if role == MEMBER else logging.INFO, "acquired the Lease %s", name)
        self.tenures[name] = tenure
        if self._resigned:
            tenure.leaving.set()
        task = self._tasks.spawn(self._hold(tenure), f"Lease {name}")
        self._holding.add(task)
        task.add_done_callback(self._holding.discard)
        return True

    async def _rebalance(self) -> None:
        """The leader's number of shards is the one in force."""
        settings, me, wanted = self.settings, self.leases.identity, list[int]()
        leader = self.observed.by_name.get(settings.name)
        if leader is None or leader.shards == settings.shards:
            holders = self.shard_holders()
            for tenure in self.tenures.values():
                if tenure.shard is not None:
                    holders[tenure.shard] = "" if tenure.leaving.is_set() else me
            wanted = divide(settings.shards, {me, *self.members()}, holders)[me]
        for tenure in self.tenures.values():
            if tenure.role == SHARD and tenure.shard not in wanted:
                tenure.leaving.set()
        if not self._rivals():
            await self._take(*((settings.shard_lease(shard), SHARD, shard) for shard in wanted))

    async def _begin_work(self) -> None:
        """Each side writes its Lease and then reads the others', so two never both see no rival."""
        tenures = [each for each in self.tenures.values() if each.role != MEMBER]
        fresh = [each for each in tenures if not (each.begun or each.leaving.is_set())]
        if not fresh or self._rivals():
            return
        await self.leases.read_all()
        fresh = [each for each in fresh if each.valid() and not each.leaving.is_set()]
        if fresh and not self._rivals():
            for tenure in fresh:
                tenure.begun = True
            self._work.begin(fresh)

    def _rivals(self) -> list[ObservedLease]:
        """The held Leases under which keys are divided otherwise than we divide them."""
        whole = [each for each in self.observed.held(LEADER) if not each.shards]
        working = [*self.observed.held(SHARD), *whole]
        return [each for each in working if each.shards != self.settings.shards]

    def _note_disagreement(self) -> None:
        held = (each for role in (LEADER, SHARD, MEMBER) for each in self.observed.held(role))
        other = next((each for each in held if each.shards != self.settings.shards), None)
        text = None
        if other is not None:
            text = (
                f"the replica {other.lease.spec.holder_identity!r} runs with {_flag(other.shards)} "
                f"and this one with {_flag(self.settings.shards)}: "
                "only those that agree with the leader get work, once the others have let go"
            )
        if text and not self.disagreement:
            log.error("%s", text)
        elif self.disagreement and not text:
            log.info("the replicas now agree on the number of shards")
        self.disagreement = text

    async def _sweep(self) -> None:
        """Delete what dead replicas and earlier numbers of shards have left behind."""
        for name, each in list(self.observed.by_name.items()):
            obsolete = each.role == SHARD and each.shards != self.settings.shards
            if (each.role == MEMBER or obsolete) and not self.observed.holder(name):
                with contextlib.suppress(errors.Conflict):
                    await self.leases.discard(each.lease)

    async def _hold(self, tenure: Tenure) -> None:
        keeping = self._tasks.spawn(self.leases.keep(tenure), f"renew {tenure.name}")
        draining = self._tasks.spawn(self._drain_when_asked(tenure), f"drain {tenure.name}")
        both: list[asyncio.Task[Any]] = [keeping, draining]
        await asyncio.wait(both, return_when=asyncio.FIRST_COMPLETED)
        lost = keeping.done()
        if lost:
            self.lost += 1
            log.error("lost the Lease %s, so its work stops: %s", tenure.name, keeping.result())
        tenure.end()
        tenure.leaving.set()
        await stop(both)
        if not await self._work.halt(tenure):
            return  # the Lease is left to expire, and is not taken again
        if not lost:
            await self._release(tenure)
        del self.tenures[tenure.name]
        self._news.set()

    async def _drain_when_asked(self, tenure: Tenure) -> None:
        await tenure.leaving.wait()
        await self._work.drain(tenure)

    async def _release(self, tenure: Tenure) -> None:
        try:
            await self.leases.release(tenure)
        except InformersError as error:
            log.warning("the Lease %s is left to expire: %s", tenure.name, error)
        else:
            level = logging.DEBUG if tenure.role == MEMBER else logging.INFO
            log.log(level, "released the Lease %s", tenure.name)

    def _complain(self, error: InformersError) -> None:
        level = logging.DEBUG if str(error) == self._last_error else logging.WARNING
        log.log(level, "the election is held up: %s", error)
        self._last_error = str(error)


def _flag(shards: int) -> str:
    return f"--shards {shards}" if shards else "no --shards"
