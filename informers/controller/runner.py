"""One controller at work: triggers fill its schedule, and workers take keys from it."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Iterator, Sequence
from typing import Any, Protocol

from prometheus_client import CollectorRegistry

from informers.cache.cache import Cache, catch_up
from informers.cache.watches import Watches
from informers.controller.attempt import Attempt
from informers.controller.declaration import Declaration
from informers.controller.failures import log_failure, result_of
from informers.controller.observing import ControllerStatus, Hooks, KeyStatus
from informers.controller.reconciler import Reconciler
from informers.controller.schedule import Schedule
from informers.controller.stacks import whereabouts
from informers.controller.triggers import Cause, Trigger, Wake, triggers_for
from informers.controller.writes import WriteLog, judged
from informers.coordination.ownership import Keys, Ownership, every_key
from informers.objects import Key
from informers.shutdown import Shutdown
from informers.tasks import POLL_INTERVAL, TaskSet, in_context, now
from workqueue import QueueClosed

log = logging.getLogger("informers.controller")

_ECHOES_JUDGED = 64
_LOOK_FOR_DAEMONS_EVERY = 0.1
_TIME_FOR_LAST_EVENTS = 1.5


class Daemon(Protocol):
    declared: Declaration

    def end(self, key: Key, uid: str) -> bool: ...

    def is_at_work(self, key: Key) -> bool: ...


class Runner:
    """The `Worker` of one controller."""

    def __init__(
        self,
        declared: Declaration,
        caches: Sequence[Cache],
        watches: Sequence[Watches],
        ownership: Ownership,
        hooks: Sequence[Hooks],
        shutdown: Shutdown,
        registry: CollectorRegistry | None,
        daemons: Sequence[Daemon] = (),
    ) -> None:
        """`caches` and `watches` are all those of the manager. `daemons` run for the same kind."""
        self.declared, self._daemons = declared, daemons
        self._clock = asyncio.get_running_loop().time
        self._ownership, self._hooks, self._shutdown = ownership, hooks, shutdown
        reconciler = self._reconciler = Reconciler(declared, caches, self.wake)
        self._finalizers, self.taken_names = reconciler.finalizers, reconciler.taken_names
        self._watches = reconciler.watches
        self.own_caches = [*filter(None, [self._finalizers.strays, reconciler.elsewhere.witnesses])]
        """Those that the controller needs for itself, to be started with the declared ones."""
        # A reconciler may read any informer on a cluster that it uses.
        used = {declared.cluster.connection.watches, *(each.watches for each in declared.caches)}
        self._caches = [each for each in (*caches, *self.own_caches) if each.watches in used]
        readable = self._caches if declared.caches else ()
        self._schedule = Schedule(declared, watches, readable, registry)
        self._note_write = WriteLog(declared, self._schedule.gate).note
        self._running: dict[Key, Attempt] = {}
        self._lingering: dict[Key, Attempt] = {}
        """The reconciles that have ended while their threads work on. Their keys are still held."""
        self._workers: list[asyncio.Task[None]] = []
        self._relieved: set[asyncio.Task[Any] | None] = set()
        """The workers that have been replaced, and end with their reconcile."""
        self._tasks = TaskSet(shutdown.fail)

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Workers take no key once the shutdown has begun. Leaving cancels what still runs."""
        tasks, shutdown = self._tasks, self._shutdown
        triggers = self._triggers(self.wake)
        try:
            if all(cache.synced for cache in self._caches):
                await self._start(triggers, tasks)
            else:  # a cluster that is away stalls only the controllers that use it
                tasks.spawn(self._start(triggers, tasks), f"start {self.declared.name}")
            yield
        finally:
            for trigger in triggers:
                trigger.cache.unsubscribe(trigger)
            enough = now() + _TIME_FOR_LAST_EVENTS
            await shutdown.wait(lambda: not self.has_unsent_events() or now() > enough, 3)
            await tasks.close(POLL_INTERVAL if self._running else _TIME_FOR_LAST_EVENTS)

    def close(self) -> None:
        self._schedule.queue.close()
        self._schedule.gate.close()
        self._watches.release_all(every_key)

    async def run_once(self, key: Key) -> Attempt | None:
        """Reconcile one key, without starting the controller."""
        self._schedule.queue.add(key)
        if attempt := self._begin(await self._schedule.queue.get(), asyncio.current_task(), now()):
            await self._reconcile(attempt)
        return attempt

    def wake(self, key: Key, cause: Cause, old: Any = None, new: Any = None) -> None:
        if not self._ownership.owns(key):
            self._leave_to_others(key, (cause,))
        elif (attempt := self._running.get(key)) and len(attempt.woken_by) < _ECHOES_JUDGED:
            # It may be the echo of a write whose answer we have yet to read.
            attempt.woken_by += ((cause, old, new),)
        elif not attempt and (new is None or cause.key is not key) and self._is_gone(key):
            self._forget(key)  # now, or a stuck worker would let such keys pile up
        else:
            self._schedule.add(key, cause, old, new)

    async def catch_up(self) -> None:
        await catch_up([*self._caches, *self.chosen_caches()], "handover")

    def chosen_caches(self) -> list[Cache]:
        """Those that reconciles have asked for, and that could list now."""
        return self._watches.working()

    async def take_up(self, keys: Keys) -> None:
        """Queue every one of `keys` that we missed, or that the caches lead to."""
        if self._finalizers.may_have_unused:
            self._tasks.spawn(self._finalizers.release_unused(keys, self._ownership), "finalizers")
        missed = self._schedule.take_missed(keys)
        for key, cause in missed.items():
            self.wake(key, cause)

        def wake_once(key: Key, cause: Cause, old: Any = None, new: Any = None) -> None:
            if keys(key) and key not in missed:
                self.wake(key, cause)

        for trigger in self._triggers(wake_once):
            if self.declared.by_key or trigger.is_needed_at_start:
                await trigger.cache.replay(trigger)

    def cancel(self, keys: Keys) -> None:
        for attempt in self._running.values():
            if keys(attempt.key) and not attempt.interrupted and attempt.worker:
                age = now() - attempt.started
                log.warning("still running after %.0f s: cancelling", age, extra=attempt.log_fields)
                attempt.interrupted = attempt.worker.cancel()
        self._watches.release_all(keys)

    def unfinished(self, keys: Keys) -> list[str]:
        return [
            f"{self.declared.name}'s reconcile of {attempt.key}, which {whereabouts(attempt)}"
            for attempt in (*self._running.values(), *self._lingering.values())
            if keys(attempt.key)
        ]

    def has_unsent_events(self) -> bool:
        return bool(self._reconciler.recorder.unsent)

    def pending_work(self) -> Iterator[str]:
        """Describe all that will happen soon even if nothing changes."""
        yield from (f"{key} is running" for key in (*self._running, *self._lingering))
        yield from self._schedule.imminent()
        yield from ["Events are being sent"] * self.has_unsent_events()

    def status(self, key: Key) -> KeyStatus:
        schedule, source = self._schedule, self.declared.source
        queued, lacking = schedule.queue.inspect(key), schedule.gate.cache_lacking(key.namespace)
        attempt, causes = self._running.get(key), schedule.causes.get(key, ())
        if attempt is not None:
            causes += tuple(judged(*each, attempt.writes) for each in attempt.woken_by)
        misfit = source.find(key)[1] if source else None
        metadata = self._reconciler.metadata_of(key)
        at_work = (each.declared.name for each in self._daemons if each.is_at_work(key))
        return KeyStatus(
            is_owned=self._ownership.owns(key),
            attempt=attempt or self._lingering.get(key),
            causes=causes,
            is_ready=queued.state == "ready",
            due_in=queued.due_in,
            is_failing=key in schedule.failing,
            awaited_write=schedule.gate.unmet(key) if key in schedule.gate.held else None,
            awaited_cache=lacking.why_unlisted(key.namespace) if lacking else None,
            awaited_daemon=next(at_work, None)
            if metadata and metadata.deletion_timestamp
            else None,
            watches=tuple(sorted(str(w.cache.spec) for w in self._watches.by_key.get(key, ()))),
            metadata=metadata,
            is_wanted=self.declared.wants(metadata),
            misfit=misfit.reason if misfit else None,
        )

    def summary(self) -> ControllerStatus:
        """Scrapes and the watchdog call this from other threads, so dicts are copied first."""
        gate, recorder = self._schedule.gate, self._reconciler.recorder
        queue, expected = self._schedule.queue.statistics(), gate.expected.copy()
        is_stopping = self._shutdown.begun.is_set()
        return ControllerStatus(
            has_started=bool(self._workers),
            workers_lost=0 if is_stopping else sum(task.done() for task in self._workers),
            attempts=(*self._running.copy().values(), *self._lingering.copy().values()),
            running=len(self._running),
            ready=queue.ready,
            delayed=queue.delayed,
            awaiting_writes={k: each[0].since for k, each in expected.items() if k in gate.held},
            waits_expired=gate.expired,
            writes=gate.writes_seen,
            events_sent=recorder.sent,
            events_dropped=dict(recorder.dropped),
            events_unsent=tuple(recorder.unsent),
        )

    def _triggers(self, wake: Wake) -> list[Trigger]:
        strays, waiting = self._finalizers.strays, self.taken_names.waiting_for
        return triggers_for(self.declared, strays, wake, waiting)

    async def _start(self, triggers: list[Trigger], tasks: TaskSet) -> None:
        name = self.declared.name
        for cache in self._caches:  # a watches= function may read any of them
            await cache.progress.until(lambda: cache.synced)  # noqa: B023
        for trigger in triggers:
            trigger.cache.subscribe(trigger)
        await self._ownership.serve(self)
        recording = self._reconciler.recorder.run(lambda: self._ownership.fence(None)())
        tasks.spawn(recording, f"{name} events")
        tasks.spawn(self.taken_names.run(), f"{name} taken names")
        if self.declared.owns_elsewhere:
            tasks.spawn(self._reconciler.elsewhere.sweep(self._ownership), f"{name} witnesses")
        for cache in (each for each in self._caches if each.spec.optional):
            tasks.spawn(self._follow_optional(cache), f"{name} follows {cache.spec}")
        self._workers = self._start_workers()
        log.info("started", extra={"controller": name})

    async def _follow_optional(self, cache: Cache) -> None:
        """A kind that comes or goes concerns every key, though it may bring no object with it."""
        while True:
            was_served = cache.is_served
            await cache.progress.until(lambda: cache.is_served != was_served)  # noqa: B023
            for key in self.declared.source.keys() if self.declared.source else ():
                self.wake(key, Cause("kind"))

    def _start_workers(self) -> list[asyncio.Task[None]]:
        name, numbers = self.declared.name, range(self.declared.workers)
        return [self._tasks.spawn(self._work(), f"{name} worker {each}") for each in numbers]

    async def _work(self) -> None:
        queue, is_stopping = self._schedule.queue, self._shutdown.begun.is_set
        worker = asyncio.current_task()
        with contextlib.suppress(QueueClosed):
            while not (is_stopping() or worker in self._relieved):
                await self._work_on(await queue.get())
        self._relieved.discard(worker)

    async def _work_on(self, key: Key) -> None:
        attempt, relief, clock = None, None, self._clock
        try:
            is_stopping = self._shutdown.begun.is_set()
            if not is_stopping and (attempt := self._begin(key, asyncio.current_task(), clock())):
                if (timeout := self.declared.timeout) is not None:
                    relief = asyncio.get_running_loop().call_later(timeout, self._relieve, attempt)
                await self._reconcile(attempt)
                attempt.duration = clock() - attempt.started
                self._finish(attempt)
        finally:
            if relief:
                relief.cancel()
            if attempt and attempt.threads.are_busy(has_awaited=attempt.has_awaited):
                self._linger(attempt)
            else:
                self._schedule.queue.done(key)

    def _relieve(self, attempt: Attempt) -> None:
        """anyio may put off a timeout until its thread ends, so a new worker takes over."""
        worker = attempt.worker
        if attempt.result != "running" or worker is None or self._shutdown.begun.is_set():
            return
        if worker.cancelling() and attempt.threads.are_busy():
            self._relieved.add(worker)
            successor = self._tasks.spawn(self._work(), worker.get_name())
            self._workers[self._workers.index(worker)] = successor
        else:
            asyncio.get_running_loop().call_later(POLL_INTERVAL, self._relieve, attempt)

    def _begin(self, key: Key, worker: "asyncio.Task[Any] | None", now: float) -> Attempt | None:
        """None if the key must wait, or has nothing to be reconciled."""
        declared, schedule = self.declared, self._schedule
        if not self._ownership.owns(key):
            self._leave_to_others(key, ())
            return None
        if schedule.gate.holds(key, schedule.queue.priority):
            return None
        obj, misfit = declared.source.find(key) if declared.source else (None, None)
        is_irregular = misfit is not None or (obj is None and not declared.by_key)
        metadata = self._reconciler.metadata_of(key) if is_irregular else obj and obj.metadata
        if not declared.wants(metadata, fits=misfit is None):
            schedule.discard(key)
            if metadata is None:
                self._forget(key)
            return None
        if is_irregular and misfit is None and (delay := self._finalizers.stray_delay(key)) > 0:
            schedule.add_later(key, Cause("stray"), delay)
            return None
        if self._daemons and not self._end_daemons(key, metadata):
            schedule.add_later(key, Cause("daemon"), _LOOK_FOR_DAEMONS_EVERY)
            return None
        causes, fence = schedule.causes.pop(key, ()), self._ownership.fence(key)
        attempt = Attempt(declared.name, key, obj, causes, now, worker, fence, self._note_write)
        attempt.needs_live_read = is_irregular
        return attempt

    def _end_daemons(self, key: Key, metadata: Any) -> bool:
        """Whether the object is alive, or else its daemons have all ended."""
        is_deleted = metadata is not None and metadata.deletion_timestamp
        return not (is_deleted and [d for d in self._daemons if not d.end(key, metadata.uid)])

    async def _reconcile(self, attempt: Attempt) -> None:
        self._running[attempt.key] = attempt
        for hooks in self._hooks:
            hooks.started(attempt)
        attempt.coroutine = self._reconciler.run(attempt)
        try:
            await in_context(attempt.coroutine, attempt.context, attempt.note_await)
            attempt.result = "success"
        except Exception as error:
            attempt.result, attempt.error = result_of(error), error
        except asyncio.CancelledError as error:
            attempt.result = "interrupted"
            if not attempt.interrupted:
                if attempt.worker is None or attempt.worker.cancelling():
                    raise
                attempt.result, attempt.error = "error", error  # what it awaited was cancelled
        finally:
            del self._running[attempt.key]
            if attempt.interrupted and attempt.worker:
                attempt.worker.uncancel()

    def _finish(self, attempt: Attempt) -> None:
        self._schedule.after(attempt)
        if attempt.error is not None:
            log_failure(attempt, attempt.error)
        for hooks in self._hooks:
            hooks.finished(attempt)
        if self._watches.by_key:
            self._watches.after(attempt)
        if attempt.interrupted and not self._ownership.owns(attempt.key):
            self._leave_to_others(attempt.key, attempt.causes)
        for cause, old, new in attempt.woken_by:
            self.wake(attempt.key, judged(cause, old, new, attempt.writes), old, new)

    def _linger(self, attempt: Attempt) -> None:
        """Hold the key until the reconcile's threads have ended."""
        if attempt.threads.are_busy():
            self._lingering[attempt.key] = attempt
            asyncio.get_running_loop().call_later(POLL_INTERVAL, self._linger, attempt)
        else:
            self._lingering.pop(attempt.key, None)
            self._schedule.queue.done(attempt.key)

    def _leave_to_others(self, key: Key, causes: Sequence[Cause]) -> None:
        for cause in (*self._schedule.causes.get(key, ()), *causes):
            self._schedule.miss(key, cause)
        self._forget(key)

    def _is_gone(self, key: Key) -> bool:
        source = None if self.declared.by_key else self.declared.source
        return source is not None and source.synced and self._reconciler.metadata_of(key) is None

    def _forget(self, key: Key) -> None:
        self._schedule.discard(key)
        self._reconciler.forget(key)
        for hooks in self._hooks:
            hooks.forgot(key)
