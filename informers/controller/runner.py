"""One controller at work: triggers fill its queue, and workers take keys from it."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from typing import Any

from informers.cache.feed import Feed
from informers.client.scope import write_scope
from informers.cluster import Cluster
from informers.controller.attempt import Attempt
from informers.controller.declaration import Declaration
from informers.controller.events import Recorder
from informers.controller.failure_log import log_failure
from informers.controller.gate import Gate
from informers.controller.metrics import ReconcileMetrics
from informers.controller.missed import Missed
from informers.controller.namespace_gate import NamespaceGate
from informers.controller.reconciler import Reconciler
from informers.controller.retries import Retries, result_of
from informers.controller.triggers import INITIAL, RESYNC, Cause, triggers_for
from informers.controller.write_log import WriteLog
from informers.objects import Key
from informers.tasks import Signal
from workqueue import Queue, QueueClosed
from workqueue.exposition import Report

log = logging.getLogger("informers.controller")

BACKGROUND_PRIORITY = -100
_CAUSES_KEPT = 4
_ECHOES_JUDGED = 64
_ONLY_INITIAL = (INITIAL,)


class Runner:
    def __init__(
        self,
        declared: Declaration,
        queue: Queue[Key],
        clusters: Sequence[Cluster],
        feeds: Sequence[Feed],
    ) -> None:
        """`clusters` and `feeds` are all those of the manager, which may still grow."""
        self.declared, self.queue = declared, queue
        self.gate = Gate(declared.name, clusters, self._release)
        self.retries = Retries(queue, self.gate)
        self.recorder = Recorder(declared.name, declared.cluster)
        self.metrics = ReconcileMetrics()
        self.triggers = triggers_for(declared, self.wake)
        self.causes: dict[Key, tuple[Cause, ...]] = {}
        """Why each waiting key waits; the latest few."""
        self.running: dict[Key, Attempt] = {}
        self.workers: dict[str, asyncio.Task[Any]] = {}
        """The latest task under each worker's name."""
        self.finished = Signal()
        self.observers: list[Callable[[Attempt], None]] = []
        """Called with each attempt that has ended."""
        self.on_gone: list[Callable[[Key], None]] = []
        """Called with each key whose object is deleted, or is now another replica's."""
        self.admits: Callable[[Key], bool] | None = None
        """Keys that fail this test are dropped: they are another replica's."""
        self.fence: Callable[[Key], None] = lambda key: None
        """Raises `Fenced` if this replica may no longer write for the key."""
        self.namespace_gate = NamespaceGate(self._release)
        self._feeds = feeds
        self._reconciler = Reconciler(declared, feeds, self.recorder)
        self._note_write = WriteLog(declared, self.gate).note
        self._missed = Missed()
        self._stopping = False

    async def subscribe(self) -> None:
        """Start filling the queue. The informers must be synced, as mappers may read any."""
        watches = {feed.watches for feed in self.declared.feeds}
        self.namespace_gate.feeds = [f for f in self._feeds if f.several and f.watches in watches]
        for trigger in self.triggers:
            trigger.feed.subscribe(trigger)
        await self.replay()

    async def replay(self, wanted: Callable[[Key], bool] | None = None) -> None:
        """Queue, at low priority, every key that the caches lead to, or every `wanted` one."""
        triggers = self.triggers
        if wanted is not None:
            missed = dict(self._missed.take(wanted))
            for key, cause in missed.items():
                self.wake(key, cause)

            def wake_once(key: Key, cause: Cause) -> None:
                if wanted(key) and key not in missed:
                    self.wake(key, cause)

            triggers = triggers_for(self.declared, wake_once)
        for trigger in triggers if self.declared.by_key else triggers[:1]:
            await trigger.replay()

    def turn_away(self, key: Key, causes: Sequence[Cause]) -> None:
        """Keep, for a later `replay`, a key that is not this replica's for now."""
        for cause in causes if self.declared.by_key else ():
            self._missed.note(key, cause)
        if not self._stopping:
            self._let_go(key)

    def wake(self, key: Key, cause: Cause) -> None:
        if self._stopping or (self.admits is not None and not self.admits(key)):
            self.turn_away(key, (cause,))
            return
        attempt = self.running.get(key)
        if attempt is not None and len(attempt.woken_by) < _ECHOES_JUDGED:
            # It may be the echo of a write whose answer we have yet to read.
            attempt.woken_by += (cause,)
            return
        trouble = self.retries.troubled.get(key)
        if trouble is not None and trouble.is_echo(cause):
            return
        self._remember(key, cause)
        background = cause is INITIAL or cause is RESYNC
        self.queue.add(key, priority=BACKGROUND_PRIORITY if background else 0)

    async def work(self) -> None:
        """One worker. It returns after `stop_taking_keys`, once its reconcile has ended."""
        queue, worker, clock = self.queue, asyncio.current_task(), asyncio.get_running_loop().time
        if worker is not None:
            self.workers[worker.get_name()] = worker
        while not self._stopping:
            try:
                key = await queue.get()
            except QueueClosed:
                return
            try:
                if attempt := self._begin(key, worker, clock()):
                    await self._reconcile(attempt, clock)
            finally:
                queue.done(key)

    def workers_lost(self) -> int:
        return 0 if self._stopping else sum(task.done() for task in self.workers.values())

    def stop_taking_keys(self) -> None:
        self._stopping = True
        for trigger in self.triggers:
            trigger.feed.unsubscribe(trigger)
        self.namespace_gate.close()
        self.queue.close()

    def report(self, report: Report) -> None:
        labels, recorder = {"controller": self.declared.name}, self.recorder
        if self.declared.cluster.name:
            labels["cluster"] = self.declared.cluster.name
        self.metrics.report(report, labels, self.declared.workers, len(self.running))
        waiting, expired = len(self.gate.parked), self.gate.expired
        report.gauge("controller_keys_awaiting_cache", "Keys awaiting own writes", labels, waiting)
        report.counter(
            "controller_cache_waits_expired_total", "Such waits given up", labels, expired
        )
        report.counter("controller_events_sent_total", "Events recorded", labels, recorder.sent)
        for cause, count in recorder.dropped.items():
            by_cause = {**labels, "cause": cause}
            report.counter("controller_events_dropped_total", "Events lost", by_cause, count)

    def _release(self, key: Key, priority: int) -> None:
        """Queue again a key that a gate has held."""
        self.queue.add(key, priority=priority)

    def _remember(self, key: Key, cause: Cause) -> None:
        if earlier := self.causes.get(key):
            self.causes[key] = (*earlier[1 - _CAUSES_KEPT :], cause)
        else:
            self.causes[key] = _ONLY_INITIAL if cause is INITIAL else (cause,)

    def _begin(self, key: Key, worker: "asyncio.Task[Any] | None", now: float) -> Attempt | None:
        """None if the key must wait, or has nothing to be reconciled."""
        declared, queue = self.declared, self.queue
        if self._stopping or (self.admits is not None and not self.admits(key)):
            self.turn_away(key, self.causes.get(key, ()))
            self._drop(key)
            return None
        if self.gate.expected and self.gate.holds(key, queue.priority(key)):
            return None
        if self.namespace_gate.feeds and self.namespace_gate.holds(key, queue.priority(key)):
            return None
        obj = None
        if declared.source and (reflector := declared.source.reflector_for(key.namespace)):
            if key in reflector.store.misfits:
                self._drop(key)
                return None
            obj = reflector.store.objects.get(key)
        if not (declared.by_key or self._reconciler.wants(obj)):
            self._drop(key)
            if obj is None:
                self._let_go(key)
            return None
        causes = self.causes.pop(key, ())
        return Attempt(declared.name, key, obj, causes, now, worker, self.fence, self._note_write)

    def _let_go(self, key: Key) -> None:
        if self.declared.source is not None:
            self.recorder.forget(self.declared.source.kind.kind, key)
        for tell in self.on_gone:
            tell(key)

    def _drop(self, key: Key) -> None:
        self.causes.pop(key, None)
        self.retries.forget(key)

    async def _reconcile(self, attempt: Attempt, clock: Callable[[], float]) -> None:
        key = attempt.key
        self.running[key] = attempt
        scope = write_scope.set(attempt)
        try:
            await self._reconciler.run(attempt)
            attempt.result = "success"
        except Exception as error:
            attempt.result, attempt.error = result_of(error), error
        except asyncio.CancelledError as error:
            if attempt.worker is None or attempt.worker.cancelling():
                attempt.result = "interrupted"
                raise
            # The reconciler awaited something that was cancelled; this worker was not.
            attempt.result, attempt.error = "error", error
        finally:
            write_scope.reset(scope)
            del self.running[key]
            if self.finished.listeners:
                self.finished.fire()
        attempt.duration = clock() - attempt.started
        self.metrics.count(attempt)
        if not self._stopping and (cause := self.retries.schedule(attempt)):
            self._remember(key, cause)
        if attempt.error is not None:
            log_failure(attempt, attempt.error, self._reconciler.redact)
        for cause in attempt.woken_by:
            self.wake(key, cause)
        for observer in self.observers:
            observer(attempt)
