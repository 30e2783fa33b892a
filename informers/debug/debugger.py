"""One manager's history and warnings, and the overview of it all."""

import asyncio
import contextlib
import heapq
import time
from collections.abc import AsyncIterator, Sequence
from itertools import chain, islice, zip_longest
from typing import Any, Protocol

from prometheus_client import CollectorRegistry

from informers.cache.watches import WatchStatus
from informers.cluster import Cluster
from informers.controller.failures import describe
from informers.coordination.replica import Replica
from informers.debug.describing import safe_text
from informers.debug.inspector import Inspector
from informers.debug.shapes import InformerState, Overview, SetAside, Stall
from informers.debug.watchdog import Block, Watchdog
from informers.tasks import TaskSet, now
from workqueue.exposition import Report, expose

_SWEEP_INTERVAL = 10.0
_ATTENTION_SHOWN = 50
_RECENT_SHOWN = 6
_SET_ASIDE_SHOWN = 10


class Health(Protocol):
    def unready(self) -> list[str]: ...
    def unhealthy(self) -> list[str]: ...


class Debugger:
    def __init__(
        self,
        inspectors: Sequence[Inspector],
        clusters: Sequence[Cluster],
        replica: Replica,
        health: Health,
    ) -> None:
        self.inspectors = {each.runner.declared.name: each for each in inspectors}
        self._clusters, self._replica, self._health = clusters, replica, health
        self._watchdog = Watchdog([each.runner for each in inspectors])

    @contextlib.asynccontextmanager
    async def running(self, registry: CollectorRegistry) -> AsyncIterator[None]:
        tasks = TaskSet()
        async with contextlib.AsyncExitStack() as stack:
            stack.enter_context(self._watchdog.watching())
            stack.callback(expose(registry, self._report))
            for inspector in self.inspectors.values():
                stack.callback(inspector.hot_loops.close)
            stack.push_async_callback(tasks.close)
            tasks.spawn(self._sweep_for_ever(), "forget quiet keys")
            yield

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
            unready=[safe_text(problem) for problem in self._health.unready()],
            unhealthy=self._health.unhealthy(),
            ownership=self._replica.status(),
            controllers=[each.state() for each in inspectors],
            informers=[
                _informer_state(watch, cluster.name)
                for cluster in self._clusters
                for watch in cluster.connection.watches.statuses()
            ],
            attention_total=sum(map(len, needy)),
            attention=[each.standing(key) for each, key in islice(in_turns, _ATTENTION_SHOWN)],
            recent=[
                self.inspectors[name].standing(key)
                for _, name, key in heapq.nlargest(_RECENT_SHOWN, started)
            ],
            stalls=[_stall(block) for block in reversed(self._watchdog.blocks)],
        )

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
        while True:
            await asyncio.sleep(_SWEEP_INTERVAL)
            for inspector in self.inspectors.values():
                inspector.hot_loops.sweep(now())
                inspector.warn_of_hangs()


def _informer_state(watch: WatchStatus, cluster: str) -> InformerState:
    state: Any = "stale" if watch.is_stale else "reconnecting" if watch.failure else "fresh"
    return InformerState(
        name=watch.name,
        cluster=cluster,
        state=state if watch.is_synced else "syncing",
        objects=watch.objects,
        events=watch.events,
        last_contact_ago=watch.contact_age,
        last_error=safe_text(describe(watch.last_error)) if watch.last_error else None,
        set_aside_total=len(watch.misfits),
        set_aside=[
            SetAside(key=str(key), reason=safe_text(misfit.reason))
            for key, misfit in islice(watch.misfits.items(), _SET_ASIDE_SHOWN)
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
