"""One manager's history and warnings, and the overview of it all."""

import asyncio
import contextlib
import heapq
import time
from collections.abc import AsyncIterator, Iterator
from itertools import chain, islice, zip_longest
from typing import Any, Protocol

from informers.cache.watches import Watch
from informers.cluster import watches_of
from informers.controller.failures import describe
from informers.controller.runner import Runner
from informers.manager.debug.hangs import Hangs
from informers.manager.debug.inspector import Inspector
from informers.manager.debug.redaction import safe_text
from informers.manager.debug.shapes import (
    ControllerState,
    InformerState,
    Overview,
    Ownership,
    SetAside,
    Stall,
)
from informers.manager.debug.watchdog import Block, Watchdog
from informers.manager.plan import Plan
from informers.manager.replicas.shards import shard_of
from informers.objects import Key
from informers.tasks import TaskSet, now
from workqueue.exposition import Report, expose

_SWEEP_INTERVAL = 10.0
_ATTENTION_SHOWN = 50
_RECENT_SHOWN = 6
_SET_ASIDE_SHOWN = 10


class Replica(Protocol):
    """What the manager's lifecycle knows."""

    def unready(self) -> list[str]: ...
    def unhealthy(self) -> list[str]: ...
    def ownership(self) -> Ownership | None: ...


class Debugger:
    def __init__(self, plan: Plan, replica: Replica) -> None:
        self._plan, self._replica = plan, replica
        self.inspectors = {
            runner.declared.name: Inspector(runner, self._elsewhere) for runner in plan.runners
        }
        self._watchdog = Watchdog(plan.runners)

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator["Debugger"]:
        tasks = TaskSet()
        async with contextlib.AsyncExitStack() as stack:
            stack.enter_context(self._watchdog.watching())
            stack.callback(expose(self._plan.registry, self._report))
            for inspector in self.inspectors.values():
                stack.callback(inspector.hot_loops.close)
            stack.push_async_callback(tasks.close)
            tasks.spawn(self._sweep_for_ever(), "forget quiet keys")
            yield self

    def overview(self) -> Overview:
        inspectors = self.inspectors.values()
        needy = [[(each, key) for key in each.needing_attention()] for each in inspectors]
        # In turns, so that one controller's thousand failures do not hide another's one.
        in_turns = filter(None, chain.from_iterable(zip_longest(*needy)))
        started = (
            (start, name, key)
            for name, inspector in self.inspectors.items()
            for start, key in inspector.latest(_RECENT_SHOWN)
        )
        return Overview(
            unready=[safe_text(problem) for problem in self._replica.unready()],
            unhealthy=self._replica.unhealthy(),
            ownership=self._replica.ownership(),
            controllers=[_controller_state(runner) for runner in self._plan.runners],
            informers=list(self._informer_states()),
            attention_total=sum(map(len, needy)),
            attention=[each.standing(key) for each, key in islice(in_turns, _ATTENTION_SHOWN)],
            recent=[
                self.inspectors[name].standing(key)
                for _, name, key in heapq.nlargest(_RECENT_SHOWN, started)
            ],
            stalls=[_stall(block) for block in reversed(self._watchdog.blocks)],
        )

    def _elsewhere(self, runner: Runner, key: Key) -> str | None:
        if runner.admits is None or runner.admits(key):
            return None
        owners = self._replica.ownership()
        if owners is None:
            return "This replica has not joined the election yet."
        holder, what = owners.leader, f"the Lease {owners.lease}"
        if owners.shards and runner.declared.feeds:
            shard = shard_of(key, len(owners.shards))
            holder, what = owners.shards[shard].holder, f"its shard, {shard}"
        if holder == owners.identity:
            return f"This replica is taking over, or handing over, {what}."
        if not holder:
            return f"It waits for a replica to take {what}."
        return safe_text(f"Ask the replica {holder}, which holds {what}.")

    def _informer_states(self) -> Iterator[InformerState]:
        for cluster in self._plan.clusters:
            yield from (_informer_state(watch, cluster.name) for watch in watches_of(cluster))

    def _report(self, report: Report) -> None:
        moment = self._watchdog.loop.time()  # a scrape may come from another thread
        for name, inspector in self.inspectors.items():
            hot = len(inspector.hot_loops.keys(moment))
            report.gauge("controller_hot_keys", "Keys in a hot loop", {"controller": name}, hot)
        for name in ("", *self.inspectors):
            report.counter(
                "event_loop_blocked_seconds_total",
                "Time for which the event loop was blocked",
                {"controller": name},
                self._watchdog.seconds[name],
            )

    async def _sweep_for_ever(self) -> None:
        hangs = [Hangs(runner) for runner in self._plan.runners]
        while True:
            await asyncio.sleep(_SWEEP_INTERVAL)
            for each in hangs:
                each.look(now())
            for inspector in self.inspectors.values():
                inspector.hot_loops.sweep(now())


def _controller_state(runner: Runner) -> ControllerState:
    queue, source = runner.queue.statistics(), runner.declared.source
    return ControllerState(
        name=runner.declared.name,
        kind=source.kind.kind if source else None,
        workers=runner.declared.workers,
        running=len(runner.running),
        queued=queue.ready,
        delayed=queue.delayed,
        awaiting_own_writes=len(runner.gate.parked),
        reconciles=sum(runner.metrics.results.values()),
        errors=runner.metrics.results["error"],
    )


def _informer_state(watch: Watch, cluster: str) -> InformerState:
    store, health = watch.reflector.store, watch.reflector.health
    state: Any = "stale" if health.staleness() else "reconnecting" if health.failure else "fresh"
    return InformerState(
        name=watch.name,
        cluster=cluster,
        state=state if store.synced else "syncing",
        objects=len(store.objects),
        events=watch.reflector.intake.events.total(),
        last_contact_ago=health.contact_age,
        last_error=safe_text(describe(health.last_error)) if health.last_error else None,
        set_aside_total=len(store.misfits),
        set_aside=[
            SetAside(key=str(key), reason=safe_text(misfit.reason))
            for key, misfit in islice(store.misfits.items(), _SET_ASIDE_SHOWN)
        ],
    )


def _stall(block: Block) -> Stall:
    return Stall(
        started_ago=time.monotonic() - block.started,
        duration_seconds=block.duration,
        controller=block.log_fields.get("controller"),
        key=block.log_fields.get("key"),
        summary=f"Blocked by {block.culprit}, at {block.place}.",
    )
