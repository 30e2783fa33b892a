"""One manager's history and warnings, and the overview of it all."""

import asyncio
import contextlib
import heapq
import time
from collections.abc import AsyncIterator, Callable, Sequence
from itertools import islice
from typing import Any, Protocol

from prometheus_client import CollectorRegistry

from informers.cache.watches import WatchStatus
from informers.cluster import Cluster
from informers.controller.failures import describe
from informers.coordination.replica import Replica
from informers.debug.charts import STEP_SECONDS
from informers.debug.describing import safe_text
from informers.debug.inspector import Inspector
from informers.debug.shapes import (
    Explanation,
    InformerState,
    Listing,
    Overview,
    SetAside,
    Stall,
    Standing,
)
from informers.debug.troubles import Filter, Trouble, grouped, in_order, sample
from informers.debug.watchdog import Block, Watchdog
from informers.objects import Key
from informers.tasks import TaskSet, now
from informers.webhooks.status import WebhookStatus
from workqueue.exposition import Report, expose

_PAGE = 50
_MATCHES_SHOWN = 10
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
        webhooks: Callable[[], WebhookStatus] | None,
    ) -> None:
        self._webhooks = webhooks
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

    def overview(self, port: int | None) -> Overview:
        inspectors = self.inspectors.values()
        troubles = self._troubles()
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
            attention_total=len(troubles),
            attention=self._standings(sample(troubles, _PAGE)),
            recent=[
                self.inspectors[name].standing(key)
                for _, name, key in heapq.nlargest(_RECENT_SHOWN, started)
            ],
            stalls=[_stall(block) for block in reversed(self._watchdog.blocks)],
            groups=grouped(troubles)[:_PAGE],
            webhooks=self._webhook_status(),
            port=port,
        )

    def listing(self, wanted: Filter, offset: int) -> Listing:
        every = self._troubles()
        found = list(filter(wanted.admits, every))
        offset = min(offset, max(0, len(found) - 1) // _PAGE * _PAGE)
        return Listing(
            total=len(found),
            offset=offset,
            groups=grouped(found)[:_PAGE],
            keys=self._standings(found[offset : offset + _PAGE]),
            namespaces=sorted({each.key.namespace for each in every} - {""}),
            is_incomplete=any(each.has_forgotten_failures for each in self.inspectors.values()),
        )

    def matches(self, text: str) -> list[Standing]:
        """The keys that contain `text`, the shortest first."""
        found = {
            (len(str(key)), key, name)
            for name, inspector in self.inspectors.items()
            for key in inspector.keys_with(text)
        }
        first = heapq.nsmallest(_MATCHES_SHOWN, found)
        return [self.inspectors[name].standing(key) for _, key, name in first]

    def explain(self, controller: str, key: Key) -> Explanation:
        inspector = self.inspectors[controller]
        found, declared = inspector.explain(key), inspector.runner.declared
        found.daemons = [
            each.standing(key)
            for each in self.inspectors.values()
            if each is not inspector
            and each.runner.declared.is_daemon
            and each.runner.declared.has_the_objects_of(declared)
        ]
        return found

    def _troubles(self) -> list[Trouble]:
        return in_order(each for one in self.inspectors.values() for each in one.troubles())

    def _standings(self, troubles: Sequence[Trouble]) -> list[Standing]:
        return [self.inspectors[each.controller].standing(each.key) for each in troubles]

    def _webhook_status(self) -> WebhookStatus | None:
        status = self._webhooks() if self._webhooks else None
        for refusal in status.refusals if status else ():
            refusal.key, refusal.message = safe_text(refusal.key), safe_text(refusal.message)
        return status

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
            await asyncio.sleep(STEP_SECONDS)
            for inspector in self.inspectors.values():
                inspector.hot_loops.sweep(now())
                inspector.warn_of_hangs()
                inspector.end_step()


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
