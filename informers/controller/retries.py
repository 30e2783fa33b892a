"""Decide when a key runs again, from how its reconcile ended."""

import math
from dataclasses import dataclass, field

from informers.client.errors import Conflict, wait_asked_by
from informers.client.scope import Fenced, Write
from informers.controller.attempt import Attempt, Result
from informers.controller.declaration import Declaration
from informers.controller.gate import Gate
from informers.controller.outcomes import Blocked, explanation_of
from informers.controller.triggers import Cause
from informers.objects import Key
from informers.objects.resource import same_kind
from informers.tasks import Backoff, jittered
from workqueue import Queue

_SHORTEST_REQUEUE = 0.005
_CONFLICTS_BEFORE_RELIST = 4


def result_of(error: BaseException) -> Result:
    if isinstance(error, Blocked):
        return "blocked"
    if isinstance(error, Conflict):
        return "conflict"
    if isinstance(error, Fenced):
        return "interrupted"
    return "terminal" if explanation_of(error) else "error"


@dataclass
class Trouble:
    """What is remembered of a key between a failure and its next success."""

    conflicts: int = 0
    backoff: Backoff = field(default_factory=lambda: Backoff(0.1))
    """For conflicts and for answers with a `Retry-After`, which the limiter is too quick for."""
    cached_version: str = ""
    conflicts_at_version: int = 0


class Retries:
    def __init__(self, queue: Queue[Key], gate: Gate, declared: Declaration) -> None:
        self.troubled: dict[Key, Trouble] = {}
        self._queue, self._gate, self._declared = queue, gate, declared

    def forget(self, key: Key) -> None:
        self._queue.forget(key)
        self.troubled.pop(key, None)

    def schedule(self, attempt: Attempt) -> Cause | None:
        """Queue the next run, if there is to be one, and return its cause."""
        cause, every = self._after(attempt), self._declared.every
        is_gone = attempt.object is None and self._declared.source is not None
        if every is None or is_gone or attempt.result == "terminal":
            return cause
        due = math.inf if cause is None else attempt.next_run_in or 0
        if (delay := jittered(every)) < due and not wait_asked_by(attempt.error):
            self._run_again(attempt, max(delay, _SHORTEST_REQUEUE))
            return Cause("every")
        return cause

    def _after(self, attempt: Attempt) -> Cause | None:
        key = attempt.key
        if attempt.result in ("success", "blocked"):
            self.forget(key)
            if attempt.requeue_after is None:
                return None
            self._run_again(attempt, max(attempt.requeue_after, _SHORTEST_REQUEUE))
            return Cause("requeue_after")
        trouble = self.troubled.setdefault(key, Trouble())
        if attempt.result == "terminal":
            if attempt.object is None:  # no deletion will come to clear what we remember
                self.forget(key)
            return None
        if attempt.result == "conflict":
            self._after_conflict(attempt, trouble)
            return Cause("conflict")
        if asked := wait_asked_by(attempt.error):
            self._run_again(attempt, max(asked, trouble.backoff.next()))
        else:
            attempt.next_run_in = self._queue.retry(key)
        return Cause("retry")

    def _run_again(self, attempt: Attempt, delay: float) -> None:
        attempt.next_run_in = delay
        self._queue.add(attempt.key, delay=delay, priority=self._queue.priority(attempt.key))

    def _after_conflict(self, attempt: Attempt, trouble: Trouble) -> None:
        """Usually the cache is a moment behind, and its next event wakes the key sooner."""
        self._run_again(attempt, trouble.backoff.next())
        trouble.conflicts += 1
        attempt.conflicts = trouble.conflicts
        if refused := next((write for write in attempt.writes if write.status == 409), None):
            self._relist_if_stuck(refused, trouble)

    def _relist_if_stuck(self, write: Write, trouble: Trouble) -> None:
        """If the server keeps saying that our version is old, the watch has missed the new one."""
        holders = {
            watch.reflector: metadata.resource_version
            for watch in self._gate.watches_at(write)
            if same_kind(watch.reflector.codec.kind, write.kind)
            and (metadata := watch.reflector.store.metadata_of(write.key))
        }
        version = min(holders.values(), default="")
        same = version == trouble.cached_version
        trouble.cached_version = version
        trouble.conflicts_at_version = trouble.conflicts_at_version + 1 if same else 1
        if trouble.conflicts_at_version % _CONFLICTS_BEFORE_RELIST == 0:
            for reflector in holders:
                reflector.request_relist("conflicts")
