"""One controller at work: triggers fill its queue, and workers take keys from it."""

import asyncio
import contextvars
import logging
from collections.abc import Callable, Sequence
from typing import Any

from informers.cache.feed import Feed
from informers.cluster import Cluster
from informers.controller.attempt import Attempt
from informers.controller.children import Children
from informers.controller.declaration import Declaration
from informers.controller.echoes import judged
from informers.controller.events import Recorder
from informers.controller.failures import log_failure
from informers.controller.finalizers import Finalizers
from informers.controller.gate import Gate
from informers.controller.metrics import ReconcileMetrics
from informers.controller.missed import Missed
from informers.controller.namespace_gate import NamespaceGate
from informers.controller.reconciler import Reconciler
from informers.controller.retries import Retries, result_of
from informers.controller.secret_hashes import OldSecretHashes
from informers.controller.taken_names import TakenNames
from informers.controller.triggers import (
    INITIAL,
    RESYNC,
    Cause,
    SourceTrigger,
    StrayTrigger,
    triggers_for,
)
from informers.controller.write_log import WriteLog
from informers.objects import Key
from informers.tasks import POLL_INTERVAL, in_context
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
        self.retries = Retries(queue, self.gate, declared)
        self.recorder = Recorder(declared.name, declared.cluster)
        self.metrics = ReconcileMetrics()
        self.taken_names = TakenNames(declared.owns, self.wake)
        self._finalizers = Finalizers(declared)
        self.strays = self._finalizers.strays
        self.triggers = triggers_for(declared, self.strays, self.wake, self.taken_names.waiting_for)
        self.causes: dict[Key, tuple[Cause, ...]] = {}
        """Why each waiting key waits; the latest few."""
        self.running: dict[Key, Attempt] = {}
        self.lingering: dict[Key, Attempt] = {}
        """The reconciles that have ended while their threads work on. Their keys are still held."""
        self.workers: dict[str, asyncio.Task[Any]] = {}
        """The latest task under each worker's name."""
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
        children = Children(declared, feeds, self.taken_names)
        self._reconciler = Reconciler(declared, children, self._finalizers, self.recorder)
        self._old_hashes: OldSecretHashes | None = None
        self._note_write = WriteLog(declared, self.gate).note
        self._missed = Missed()
        self._stopping = False

    async def subscribe(self) -> None:
        """Start filling the queue. The informers must be synced, as mappers may read any."""
        watches = {feed.watches for feed in self.declared.feeds}
        self.namespace_gate.feeds = [f for f in self._feeds if f.several and f.watches in watches]
        if (old_hashes := OldSecretHashes(self.declared, self._feeds)).indexes:
            self._old_hashes = old_hashes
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

            def wake_once(key: Key, cause: Cause, old: Any = None, new: Any = None) -> None:
                if wanted(key) and key not in missed:
                    self.wake(key, cause)

            triggers = triggers_for(self.declared, self.strays, wake_once, lambda kind, key: ())
        for trigger in triggers:
            if self.declared.by_key or isinstance(trigger, SourceTrigger | StrayTrigger):
                await trigger.replay()

    def turn_away(self, key: Key, causes: Sequence[Cause]) -> None:
        """Keep, for a later `replay`, a key that is not this replica's for now."""
        for cause in causes if self.declared.by_key else ():
            self._missed.note(key, cause)
        if not self._stopping:
            self._let_go(key)

    def wake(self, key: Key, cause: Cause, old: Any = None, new: Any = None) -> None:
        if self._stopping or (self.admits is not None and not self.admits(key)):
            self.turn_away(key, (cause,))
            return
        attempt = self.running.get(key)
        if attempt is not None and len(attempt.woken_by) < _ECHOES_JUDGED:
            # It may be the echo of a write whose answer we have yet to read.
            attempt.woken_by += ((cause, old, new),)
            return
        if (new is None or cause.key is not key) and attempt is None and self._is_dead(key):
            self.queue.discard(key)  # or a stuck worker would let such keys pile up
            self.gate.parked.pop(key, None)
            self._drop(key)
            self._let_go(key)
            return
        if cause.uid and (expected := self.gate.expected.get(key)):
            cause = judged(cause, old, new, (each.write for each in expected))
        # Were its own writes to wake a failed key, it would never back off.
        if cause.is_echo and key in self.retries.troubled:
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
            attempt = None
            try:
                if attempt := self._begin(key, worker, clock()):
                    await self._reconcile(attempt, clock)
            finally:
                if attempt is None or key not in self.lingering:
                    queue.done(key)
            del key, attempt  # an idle worker must not keep its last object alive

    def unfinished(self) -> list[Attempt]:
        """The reconciles whose code may still be at work."""
        return [*self.running.values(), *self.lingering.values()]

    def interrupt(self, attempt: Attempt) -> bool:
        """Cancel a reconcile, together with its worker. False if that is not possible, or done."""
        if attempt.interrupted or attempt.result != "running" or attempt.worker is None:
            return False
        attempt.interrupted = True
        return attempt.worker.cancel()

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
        obj, needs_live_read = None, False
        if declared.source and (reflector := declared.source.reflector_for(key.namespace)):
            obj, misfit = reflector.store.objects.get(key), reflector.store.misfits.get(key)
            needs_live_read = misfit is not None
            if misfit is not None and not self._wants_misfit(misfit.metadata):
                self._drop(key)
                return None
        if obj is None and not needs_live_read and self.strays and self.strays.cached(key):
            if (delay := self._finalizers.wait_for_stray(key)) > 0:
                self._remember(key, Cause("stray"))
                queue.add(key, delay=delay)
                return None
            needs_live_read = True
        if not (declared.by_key or needs_live_read or self._wants(obj)):
            self._drop(key)
            if obj is None:
                self._let_go(key)
            return None
        if self.taken_names:
            self.taken_names.forget(key)
        causes = self.causes.pop(key, ())
        attempt = Attempt(
            declared.name, key, obj, causes, now, worker, self.fence, self._note_write
        )
        if needs_live_read:
            attempt.needs_live_read = True
        return attempt

    def _wants(self, obj: Any) -> bool:
        """An object that is being deleted is no longer reconciled, only finalized."""
        if obj is None:
            return False
        return obj.metadata.deletion_timestamp is None or self.declared.has_finalizer(obj.metadata)

    def _wants_misfit(self, metadata: Any) -> bool:
        """Its condition must say what is wrong, and its deletion must go on."""
        declared = self.declared
        if metadata.deletion_timestamp is None:
            return declared.condition is not None
        return not declared.by_key and declared.has_finalizer(metadata)

    def _is_dead(self, key: Key) -> bool:
        source = self.declared.source
        if self.declared.by_key or source is None or not source.synced:
            return False
        return source.metadata_of(key) is None and not (self.strays and self.strays.cached(key))

    def _let_go(self, key: Key) -> None:
        if self.declared.source is not None:
            self.recorder.forget(self.declared.source.kind.kind, key)
        self._reconciler.forget(key)
        for tell in self.on_gone:
            tell(key)

    def _drop(self, key: Key) -> None:
        self.causes.pop(key, None)
        self.retries.forget(key)
        self.taken_names.forget(key)

    async def _reconcile(self, attempt: Attempt, clock: Callable[[], float]) -> None:
        key = attempt.key
        self.running[key] = attempt
        attempt.coroutine = self._run(attempt)
        try:
            # A context of its own, so that no variable that it sets reaches the next key.
            await in_context(attempt.coroutine, contextvars.Context(), attempt.note_await)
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
            del self.running[key]
            if attempt.threads.are_busy(has_awaited=attempt.has_awaited):
                self.lingering[key] = attempt
                asyncio.get_running_loop().call_soon(self._release_when_idle, attempt)
        attempt.duration = clock() - attempt.started
        self.metrics.count(attempt)
        if not self._stopping and (cause := self.retries.schedule(attempt)):
            self._remember(key, cause)
        if attempt.error is not None:
            log_failure(attempt, attempt.error)
        for observer in self.observers:
            observer(attempt)
        for cause, old, new in attempt.woken_by:
            self.wake(key, judged(cause, old, new, attempt.writes), old, new)

    async def _run(self, attempt: Attempt) -> None:
        attempt.enter()
        try:
            await self._reconciler.run(attempt)
        finally:
            if self._old_hashes is not None and not attempt.interrupted:
                await self._old_hashes.replace(attempt)

    def _release_when_idle(self, attempt: Attempt) -> None:
        if attempt.threads.are_busy():
            asyncio.get_running_loop().call_later(POLL_INTERVAL, self._release_when_idle, attempt)
        else:
            del self.lingering[attempt.key]
            self.queue.done(attempt.key)
