"""Decide when a key runs again, from how its reconcile ended."""

from dataclasses import dataclass, field

from informers.client.errors import Conflict, wait_asked_by
from informers.client.scope import Fenced, Write
from informers.controller.attempt import Attempt, Result
from informers.controller.gate import Gate
from informers.controller.outcomes import Blocked, explanation_of
from informers.controller.triggers import Cause
from informers.objects import Key
from informers.objects.resource import same_kind
from informers.tasks import Backoff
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

    echoes: set[tuple[str, str]] = field(default_factory=set)
    """The UID and version of each write of the failed reconcile; a delete has no version."""
    conflicts: int = 0
    backoff: Backoff = field(default_factory=lambda: Backoff(0.1))
    """For conflicts and for answers with a `Retry-After`, which the limiter is too quick for."""
    cached_version: str = ""
    conflicts_at_version: int = 0

    def is_echo(self, cause: Cause) -> bool:
        version = "" if cause.what == "deleted" else cause.resource_version
        return (cause.uid, version) in self.echoes


class Retries:
    def __init__(self, queue: Queue[Key], gate: Gate) -> None:
        self.troubled: dict[Key, Trouble] = {}
        self._queue, self._gate = queue, gate

    def forget(self, key: Key) -> None:
        self._queue.forget(key)
        self.troubled.pop(key, None)

    def schedule(self, attempt: Attempt) -> Cause | None:
        """Queue the next run, if there is to be one, and return its cause."""
        key = attempt.key
        if attempt.result in ("success", "blocked"):
            self.forget(key)
            if attempt.requeue_after is None:
                return None
            self._run_again(attempt, max(attempt.requeue_after, _SHORTEST_REQUEUE))
            return Cause("requeue_after")
        # Were its own writes to wake a failed key, it would never back off.
        trouble = self.troubled.setdefault(key, Trouble())
        trouble.echoes = {_echo(write) for write in attempt.writes if write.outcome == "done"}
        trouble.echoes.discard(("", ""))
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


def _echo(write: Write) -> tuple[str, str]:
    metadata = write.metadata
    if metadata is None:
        return write.uid, ""
    gone = write.call.verb == "delete" and not metadata.deletion_timestamp
    return metadata.uid, "" if gone else metadata.resource_version
