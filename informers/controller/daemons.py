"""Run one long-lived task for each object.

A daemon is a controller with a worker for every key, whose reconcile is cancelled when its object
is outdated. So it shares the fence, the backoff, the history and `Context` with other controllers.
"""

import asyncio
import dataclasses
from collections.abc import Iterator
from typing import Any

from informers.controller.attempt import Attempt
from informers.controller.observing import ControllerStatus
from informers.controller.runner import Runner
from informers.controller.stacks import whereabouts
from informers.controller.triggers import Cause
from informers.coordination.ownership import Keys
from informers.objects import Key, to_dict
from informers.objects.secrets import SeenSecrets
from informers.tasks import now
from workqueue import QueueClosed

_HEALTHY_AFTER = 60.0
"""A daemon that ran for this long before it failed starts its backoff anew."""
_SLOW_TO_STOP = 5.0
_SECRETS_KEPT = 100
_CHANGES_KEPT = 3


class DaemonRunner(Runner):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._started_for: dict[Key, Any] = {}
        """The object for which each key's daemon runs, has ended or is being retried."""
        self._cancelled_at: dict[Key, float] = {}
        self._finalizing: dict[Key, str] = {}
        """The UIDs that a controller has seen deleted, which our own cache may not show yet."""

    def wake(self, key: Key, cause: Cause, old: Any = None, new: Any = None) -> None:
        given = self._started_for.get(key)
        if given is not None and self._ownership.owns(key):
            if not _is_outdated(given, current := self._current(key)):
                self._started_for[key] = current
                if attempt := self._running.get(key):  # it may be about to raise `Blocked`
                    attempt.woken_by = (*attempt.woken_by, (cause, old, new))[-_CHANGES_KEPT:]
                return
            del self._started_for[key]
            self._interrupt(key)
        super().wake(key, cause, old, new)

    def end(self, key: Key, uid: str) -> bool:
        """Stop the daemon of an object that is about to be finalized. True once it has ended."""
        source = self.declared.source
        if source and getattr(source.metadata_of(key), "uid", None) == uid:
            self._finalizing[key] = uid
        self._interrupt(key)
        return not self.is_at_work(key)

    def is_at_work(self, key: Key) -> bool:
        return key in self._running or key in self._lingering

    def cancel(self, keys: Keys) -> None:
        for key in [key for key in self._running if keys(key)]:
            self._interrupt(key)
        for key in [key for key in self._started_for if keys(key)]:
            del self._started_for[key]
        self._watches.release_all(keys)

    def unfinished(self, keys: Keys) -> list[str]:
        """A daemon is not expected to end until it has been cancelled."""
        cancelled = filter(None, map(self._running.get, self._cancelled_at))
        return [
            f"the daemon {self.declared.name} of {attempt.key}, which {whereabouts(attempt)}"
            for attempt in (*cancelled, *self._lingering.values())
            if keys(attempt.key)
        ]

    def pending_work(self) -> Iterator[str]:
        yield from (f"{key} is stopping" for key in (*self._cancelled_at, *self._lingering))
        for key, attempt in self._running.items():
            if not attempt.is_in_handler:
                yield f"{key} is starting or ending"
        yield from self._schedule.imminent()
        yield from ["Events are being sent"] * self.has_unsent_events()

    def summary(self) -> ControllerStatus:
        """Its `attempts` are only the daemons that should have ended by now."""
        summary, late = super().summary(), self._clock() - _SLOW_TO_STOP
        overdue = {key for key, moment in self._cancelled_at.copy().items() if moment < late}
        attempts = (a for a in summary.attempts if a.key in overdue or a.result != "running")
        return dataclasses.replace(summary, attempts=tuple(attempts))

    def _start_workers(self) -> list[asyncio.Task[None]]:
        return [self._tasks.spawn(self._dispatch(), f"{self.declared.name} dispatcher")]

    async def _dispatch(self) -> None:
        while not self._shutdown.begun.is_set():
            try:
                key = await self._schedule.queue.get()
            except QueueClosed:
                return
            self._tasks.spawn(self._work_on(key), f"{self.declared.name} {key}")

    def _begin(self, key: Key, worker: "asyncio.Task[Any] | None", now: float) -> Attempt | None:
        if self._ownership.owns(key) and self._current(key) is None:
            self._schedule.discard(key)
            return None
        if attempt := super()._begin(key, worker, now):
            self._started_for[key] = attempt.object
            attempt.secrets = SeenSecrets(_SECRETS_KEPT)
            # This run may never end, and so never tell which of the earlier watches it needs.
            if any(cause.uid == attempt.object.metadata.uid for cause in attempt.causes):
                self._watches.release(key)
        return attempt

    def _finish(self, attempt: Attempt) -> None:
        self._cancelled_at.pop(attempt.key, None)
        if attempt.result == "blocked":  # it waits for any change, not only for a new generation
            self._started_for.pop(attempt.key, None)
        if attempt.duration > _HEALTHY_AFTER or attempt.interrupted:
            self._schedule.forget_failures(attempt.key)
        super()._finish(attempt)

    def _forget(self, key: Key) -> None:
        self._started_for.pop(key, None)
        self._finalizing.pop(key, None)
        super()._forget(key)

    def _current(self, key: Key) -> Any:
        """None unless the key has an object that a daemon may run for."""
        assert self.declared.source is not None
        obj, misfit = self.declared.source.find(key)
        if obj is None or misfit or obj.metadata.deletion_timestamp:
            return None
        return None if obj.metadata.uid == self._finalizing.get(key) else obj

    def _interrupt(self, key: Key) -> None:
        # A second cancellation would cut its clean-up short.
        if (attempt := self._running.get(key)) and attempt.worker and not attempt.interrupted:
            attempt.interrupted = attempt.worker.cancel()
            self._cancelled_at[key] = now()


def _is_outdated(given: Any, current: Any) -> bool:
    if current is None or current.metadata.uid != given.metadata.uid:
        return True
    generation = current.metadata.generation
    if current is given or (generation and generation == given.metadata.generation):
        return False
    # Some kinds keep no generation, and without the subresource a status write raises it.
    old, new = to_dict(given), to_dict(current)
    differing = {name for name in (*old, *new) if old.get(name) != new.get(name)} - {"metadata"}
    return bool(differing - {"status"}) or (bool(generation) and not differing)
