"""The work that goes with each Lease: admit its keys, fence their writes, and stop them."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from functools import partial

from informers.client.scope import Fenced, Write, write_scope
from informers.controller.attempt import Attempt
from informers.controller.runner import Runner
from informers.errors import StuckWork
from informers.manager.debug.stacks import unfinished_work
from informers.manager.plan import BackgroundTask, Plan
from informers.manager.replicas.lease_board import LEADER, MEMBER
from informers.manager.replicas.leases import Tenure, Terms
from informers.manager.replicas.shards import shard_of
from informers.manager.replicas.shares import Share, Widening, share_out
from informers.manager.settling import catch_up, flush_events
from informers.objects import Key
from informers.objects.applied import DEFAULT_MANAGER
from informers.tasks import Signal, TaskSet, now, poll

log = logging.getLogger("informers.manager")
_LAST_EVENTS = 0.25
_LONGEST_HANDOVER = 300.0
_SHED_AFTER = 0.1


class Fence:
    """A `WriteScope` for code outside a reconcile."""

    field_manager = DEFAULT_MANAGER

    def __init__(self, is_open: Callable[[], bool]) -> None:
        self._is_open = is_open

    def before_write(self) -> None:
        if not self._is_open():
            raise Fenced("a write was held back, as this replica no longer holds its Lease")

    def after_write(self, write: Write) -> None:
        pass


class Duties:
    def __init__(
        self,
        plan: Plan,
        terms: Terms,
        grace_period: float,
        replace_worker: Callable[[Runner, str], None],
        on_failure: Callable[[str, BaseException], object],
    ) -> None:
        self._plan, self._terms, self._grace_period = plan, terms, grace_period
        self._replace_worker, self._on_failure = replace_worker, on_failure
        self._leading: Tenure | None = None
        self._begun: set[Tenure] = set()
        self._serving: dict[Runner, dict[int | None, Tenure]] = {}
        """For each controller, the tenures that it has caught up for, by shard."""
        self._launched: set[Runner] = set()
        self._warned: set[Runner] = set()
        self._preparing: set[asyncio.Task[None]] = set()
        self._changed = Signal()
        self._support, self._leader_tasks = TaskSet(on_failure), TaskSet(on_failure)
        self._cached_shards: set[int] = set()
        self._shards_left, self._shedding = 0, False
        self.shares = share_out(plan, terms.shards, self._cached_shards) if terms.shards else []
        self.event_fence = Fence(lambda: any(tenure.valid() for tenure in self._begun))
        for runner in plan.runners:
            self._serving[runner] = {}
            runner.admits = partial(self._admits, runner)
            runner.fence = partial(self._fence, runner)

    @property
    def leading(self) -> bool:
        return self._leading is not None and self._leading.valid()

    def launched(self, runner: Runner) -> None:
        self._launched.add(runner)
        self._changed.fire()

    async def until_prepared(self) -> None:
        while self._preparing:
            await asyncio.wait(self._preparing)

    def begin(self, tenures: Sequence[Tenure]) -> None:
        self._begun.update(tenures)
        self._cached_shards.update(each.shard for each in tenures if each.shard is not None)
        work = [self._lead(each) for each in tenures if each.role == LEADER]
        for runner in self._plan.runners:
            sharded = self._is_sharded(runner)
            if own := [each for each in tenures if (each.role != LEADER) == sharded]:
                work.append(self._take_up(runner, own))
        # Started together, so that they share one list of each informer.
        for task in [self._support.spawn(each, "catch up") for each in work]:
            self._preparing.add(task)
            task.add_done_callback(self._preparing.discard)

    async def drain(self, tenure: Tenure) -> None:
        await poll(lambda: not self._running(tenure), now() + self._grace_period)
        self._cancel(tenure)
        # The Lease is still being renewed, so a thread can be given the time that it needs.
        await poll(lambda: not self._unfinished(tenure), now() + _LONGEST_HANDOVER)
        await flush_events(self._plan, _LAST_EVENTS if tenure.begun else 0)

    async def halt(self, tenure: Tenure) -> bool:
        if not tenure.begun:
            return True
        # Whatever ignores its cancellation is found out before the Lease can expire.
        deadline = now() + (self._terms.duration - self._terms.renew_deadline) / 2
        self._cancel(tenure)
        await poll(lambda: not self._unfinished(tenure), deadline)
        if stuck := self._unfinished(tenure):
            why = f"the Lease {tenure.name} has ended, but we cannot stop {'; '.join(stuck)}"
            self._on_failure(f"Lease {tenure.name}", StuckWork(why))
        if tenure is self._leading:
            self._leading = None
        self._forget(tenure)
        return not stuck

    def cancel_leader_tasks(self) -> None:
        """Once only, or a second cancellation would cut their clean-up short."""
        for task in self._leader_tasks:
            if not task.cancelling():
                task.cancel()

    async def close(self) -> None:
        await self._support.close()
        await self._leader_tasks.close(0)

    def _is_sharded(self, runner: Runner) -> bool:
        """With no informer, keys come only from `enqueue`, which no other replica hears."""
        return bool(self._terms.shards and runner.declared.feeds)

    def _shard(self, runner: Runner, key: Key) -> int | None:
        serving = self._serving[runner]
        return shard_of(key, self._terms.shards) if serving and None not in serving else None

    def _admits(self, runner: Runner, key: Key) -> bool:
        tenure = self._serving[runner].get(self._shard(runner, key))
        if tenure is None and write_scope.get() is not None:
            self._warn_of_lone_enqueue(runner, key)
        return tenure is not None and tenure.valid() and not tenure.leaving.is_set()

    def _warn_of_lone_enqueue(self, runner: Runner, key: Key) -> None:
        """A reconcile or leader-only task runs here alone, so no other replica enqueues `key`."""
        if self._terms.shards and runner not in self._warned:
            self._warned.add(runner)
            log.warning(
                "enqueue(%s) does not reach the replica that holds this key: use watches=",
                key,
                extra={"controller": runner.declared.name},
            )

    def _fence(self, runner: Runner, key: Key) -> None:
        tenure = self._serving[runner].get(self._shard(runner, key))
        if tenure is None or not tenure.valid():
            raise Fenced(f"a write was held back, as this replica has lost the Lease for {key}")

    async def _take_up(self, runner: Runner, tenures: list[Tenure]) -> None:
        await self._changed.until(lambda: runner in self._launched)
        shards_left = self._shards_left
        await catch_up(self._plan.feeds_for(runner), "handover")
        if self._shards_left != shards_left:  # the list may have brought their objects back
            self._shed_soon()
        gained = {each.shard: each for each in tenures if not each.leaving.is_set()}
        self._serving[runner].update(gained)
        if gained:
            await runner.replay(lambda key: self._shard(runner, key) in gained)

    async def _lead(self, tenure: Tenure) -> None:
        plan = self._plan
        tasks = [task for task in plan.tasks if task.leader_only]
        if tasks or not self._terms.shards:
            await catch_up(plan.feeds_on(plan.cluster), "handover")
        if not tenure.leaving.is_set():
            self._leading = tenure
            log.info("this replica now leads")
            for task in tasks:
                self._leader_tasks.spawn(_run_fenced(task, tenure, self.shares), task.name)

    def _running(self, tenure: Tenure) -> list[tuple[Runner, Attempt]]:
        return [
            (runner, attempt)
            for runner, serving in self._serving.items()
            if tenure.role != MEMBER and serving.get(tenure.shard) is tenure
            for attempt in runner.unfinished()
            if self._shard(runner, attempt.key) == tenure.shard
        ]

    def _unfinished(self, tenure: Tenure) -> list[str]:
        tasks = [task for task in self._plan.tasks if task.leader_only and tenure is self._leading]
        return unfinished_work([attempt for _, attempt in self._running(tenure)], tasks)

    def _cancel(self, tenure: Tenure) -> None:
        for runner, attempt in self._running(tenure):
            self._interrupt(runner, attempt)
        if tenure is self._leading:
            self.cancel_leader_tasks()

    def _interrupt(self, runner: Runner, attempt: Attempt) -> None:
        if (worker := attempt.worker) is not None and runner.interrupt(attempt):
            log.warning("cancelling, as its Lease is ending", extra=attempt.log_fields)
            runner.turn_away(attempt.key, attempt.causes)
            worker.add_done_callback(lambda _: self._replace_worker(runner, worker.get_name()))

    def _forget(self, tenure: Tenure) -> None:
        self._begun.discard(tenure)
        for serving in self._serving.values():
            if serving.get(tenure.shard) is tenure:
                del serving[tenure.shard]
        if tenure.shard is not None:
            self._cached_shards.discard(tenure.shard)
            self._shards_left += 1
            self._shed_soon()

    def _shed_soon(self) -> None:
        if not self._shedding:
            self._shedding = True
            self._support.spawn(self._shed(), "shed")

    async def _shed(self) -> None:
        """Shards tend to leave together, and one pass over the caches serves them all."""
        await asyncio.sleep(_SHED_AFTER)
        self._shedding = False
        for share in self.shares:
            await share.shed()


async def _run_fenced(task: BackgroundTask, tenure: Tenure, shares: Sequence[Share]) -> None:
    write_scope.set(Fence(tenure.valid))
    while True:
        try:
            return await task.run()
        except Exception as error:
            if not tenure.valid():
                why = task.secrets.hide(str(error))
                log.warning("the task %r ended with its Lease: %s", task.name, why)
                return None
            if not ExceptionGroup("", [error]).subgroup(Widening):
                raise
        log.info("the task %r starts again once the cache that it reads is whole", task.name)
        await catch_up((share.feed for share in shares if share.whole), "unsharded")
