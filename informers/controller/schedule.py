"""When each key of a controller runs next, and why."""

import math
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any

from prometheus_client import CollectorRegistry

from informers.cache.cache import Cache
from informers.cache.watches import Watches
from informers.client.errors import wait_asked_by
from informers.client.scope import Write
from informers.controller.attempt import Attempt
from informers.controller.declaration import Declaration
from informers.controller.gate import Gate
from informers.controller.triggers import INITIAL, RESYNC, Cause
from informers.controller.writes import judged
from informers.coordination.ownership import Keys
from informers.objects import Key, to_dict
from informers.tasks import Backoff, jittered
from workqueue import Queue

BACKGROUND_PRIORITY = -100
_ONLY_INITIAL = (INITIAL,)
_CAUSES_KEPT = 4
_MISSED_KEPT = 10_000
_SHORTEST_REQUEUE = 0.005
_CONFLICTS_BEFORE_RELIST = 4
_IMMINENT = {"requeue_after": 0, "every": 0, "stray": math.inf}
"""Within how many seconds a timer must be due to count as work. For other timers it is one."""


@dataclass
class _Failures:
    """What is remembered of a key between a failure and its next success."""

    conflicts: int = 0
    backoff: Backoff = field(default_factory=lambda: Backoff(0.1))
    """For conflicts and for answers with a `Retry-After`, which the limiter is too quick for."""
    cached_version: str = ""
    conflicts_at_version: int = 0


class Schedule:
    def __init__(
        self,
        declared: Declaration,
        watches: Sequence[Watches],
        caches: Sequence[Cache],
        registry: CollectorRegistry | None,
    ) -> None:
        self.queue = Queue[Key](
            declared.name,
            limiter=declared.limiter,
            debounce=declared.debounce,
            group=attrgetter("namespace"),
            registry=registry,
        )
        self.gate = Gate(declared.name, watches, caches, self._release)
        self.causes: dict[Key, tuple[Cause, ...]] = {}
        """The latest few reasons why each waiting key is to run."""
        self.failing: dict[Key, _Failures] = {}
        self._declared, self._watches = declared, watches
        self._flushed: dict[Key, str] = {}
        """The keys whose last reconcile called `flush_status`, with their objects' UIDs."""
        # Enqueued keys are kept apart, so that a flood of changes cannot push them out.
        self._missed = OrderedDict[Key, Cause](), OrderedDict[Key, Cause]()

    def add(self, key: Key, cause: Cause, old: Any, new: Any) -> None:
        if expected := self.gate.expected.get(key):
            cause = judged(cause, old, new, (each.write for each in expected))
        # If its own writes woke a key that has failed, it would never back off.
        if cause.is_echo and (key in self.failing or self._is_own_status(key, cause, old, new)):
            return
        self._remember(key, cause)
        background = cause is INITIAL or cause is RESYNC
        self.queue.add(key, priority=BACKGROUND_PRIORITY if background else 0)

    def add_later(self, key: Key, cause: Cause, delay: float) -> None:
        """For a key that a worker holds. A retry keeps its priority, but a timer is on time."""
        self._remember(key, cause)
        priority = self.queue.priority(key) if cause.what in ("retry", "conflict") else 0
        self.queue.add(key, delay=delay, priority=priority)

    def discard(self, key: Key) -> None:
        self.queue.discard(key)
        for by_key in (self.causes, self.failing, self.gate.held, self._flushed):
            by_key.pop(key, None)

    def miss(self, key: Key, cause: Cause) -> None:
        """Remember a key of another replica, in case this one takes it over.

        A key controller must then run for it, though its object may be in no cache any more.
        """
        if self._declared.by_key and cause.what not in ("initial", "resync", "added"):
            latest = self._missed[cause.key is not None]
            latest[key] = cause
            latest.move_to_end(key)
            if len(latest) > _MISSED_KEPT:
                latest.popitem(last=False)

    def take_missed(self, keys: Keys) -> dict[Key, Cause]:
        return {k: latest.pop(k) for latest in self._missed for k in list(filter(keys, latest))}

    def after(self, attempt: Attempt) -> None:
        """Queue the next run of a key, if the way its reconcile ended calls for one."""
        key, every = attempt.key, self._declared.every
        if attempt.has_flushed:
            self._flushed[key] = attempt.latest.metadata.uid
        elif self._flushed:
            self._flushed.pop(key, None)
        if attempt.interrupted:
            return
        if attempt.result in ("success", "blocked"):
            self.forget_failures(key)
            if attempt.requeue_after is not None:
                self._run_again(attempt, "requeue_after", attempt.requeue_after)
        elif attempt.result != "terminal":
            self._retry(attempt, self.failing.setdefault(key, _Failures()))
        elif attempt.latest is None:  # no deletion will come to clear what we remember
            self.forget_failures(key)
        else:
            self.failing.setdefault(key, _Failures())
        if every is not None and attempt.result != "terminal" and not wait_asked_by(attempt.error):
            is_gone = attempt.object is None and self._declared.source is not None
            if not is_gone and (delay := jittered(every)) < (attempt.next_run_in or math.inf):
                self._run_again(attempt, "every", delay)

    def imminent(self) -> Iterator[str]:
        """Describe the keys that are about to run."""
        for key in self.gate.held:
            cache = self.gate.cache_lacking(key.namespace)
            if cache is None:
                yield f"{key} waits for the cache to show its writes"
            elif key.namespace not in cache.degraded():
                yield f"{key} waits for the caches of its namespace"
        for key, (*_, cause) in self.causes.items():
            queued = self.queue.inspect(key)
            # A key that has left the queue keeps its causes until its run begins.
            due_in = 0 if queued.state == "held" else queued.due_in
            if due_in is not None and due_in <= _IMMINENT.get(cause.what, 1):
                yield f"{key} is queued ({cause.what})"

    def _is_own_status(self, key: Key, cause: Cause, old: Any, new: Any) -> bool:
        """Whether an echo is of a status write that must not wake its key."""
        # The next reconcile would show its progress again, and so wake the one after it.
        if self._flushed.get(key) == cause.uid:
            return True
        # Without the status subresource the write raises the generation, and so passes `when=`.
        if not (self._declared.when and old and new):
            return False
        before, after = (to_dict(each) | {"metadata": None, "status": None} for each in (old, new))
        return before == after and old.metadata.generation != new.metadata.generation

    def _release(self, key: Key, priority: int) -> None:
        self.queue.add(key, priority=priority)

    def _remember(self, key: Key, cause: Cause) -> None:
        if earlier := self.causes.get(key):
            self.causes[key] = (*earlier[1 - _CAUSES_KEPT :], cause)
        else:
            self.causes[key] = _ONLY_INITIAL if cause is INITIAL else (cause,)

    def forget_failures(self, key: Key) -> None:
        if key in self.failing:
            del self.failing[key]
            self.queue.forget(key)

    def _run_again(self, attempt: Attempt, why: str, delay: float) -> None:
        attempt.next_run_in = max(delay, _SHORTEST_REQUEUE)
        self.add_later(attempt.key, Cause(why), attempt.next_run_in)

    def _retry(self, attempt: Attempt, failures: _Failures) -> None:
        if attempt.result == "conflict":
            # Usually the cache is a moment behind, and its next event wakes the key sooner.
            self._run_again(attempt, "conflict", failures.backoff.next())
            attempt.conflicts = failures.conflicts = failures.conflicts + 1
            if refused := next((write for write in attempt.writes if write.status == 409), None):
                self._relist_if_stuck(refused, failures)
        elif asked := wait_asked_by(attempt.error):
            self._run_again(attempt, "retry", max(asked, failures.backoff.next()))
        else:
            attempt.next_run_in = self.queue.retry(attempt.key)
            self._remember(attempt.key, Cause("retry"))

    def _relist_if_stuck(self, write: Write, failures: _Failures) -> None:
        """If the server keeps saying that our version is old, the watch has missed the new one."""
        cached = {k: v for watches in self._watches for k, v in watches.versions_of(write).items()}
        version = min(cached.values(), default="")
        same = version == failures.cached_version
        failures.cached_version = version
        failures.conflicts_at_version = failures.conflicts_at_version + 1 if same else 1
        if failures.conflicts_at_version % _CONFLICTS_BEFORE_RELIST == 0:
            for relist in cached:
                relist("conflicts")
