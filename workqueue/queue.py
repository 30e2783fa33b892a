"""The queue: which keys are delayed, ready or held, and how they move between the three."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Hashable
from datetime import timedelta
from typing import Generic, TypeVar

from prometheus_client import CollectorRegistry

from workqueue import checks
from workqueue.delayed import DelayedKeys
from workqueue.exposition import Report, expose
from workqueue.limiters import Exponential, Jitter, Limiter, checked
from workqueue.metrics import KeyStatus, QueueMetrics, Statistics
from workqueue.ready import ReadyKeys

K = TypeVar("K", bound=Hashable)

# While keys are always ready, `get` lets other tasks run once either of these is used up.
SLICE_SECONDS = 0.002
SLICE_KEYS = 256


class QueueClosed(Exception):
    """Raised by `Queue.get` once the queue is closed and no key is ready."""


class _Waiters(deque[asyncio.Future[None]]):
    """Sleeping tasks, woken in order. If a woken task is cancelled, the next one is woken."""

    async def wait(self) -> None:
        future = asyncio.get_running_loop().create_future()
        self.append(future)
        try:
            await future
        except asyncio.CancelledError:
            if future in self:
                self.remove(future)
            elif not future.cancelled():
                self.wake_one()
            raise

    def wake_one(self) -> None:
        while self:
            future = self.popleft()
            if not future.done():
                future.set_result(None)
                return

    def wake_all(self) -> None:
        while self:
            self.wake_one()


class Queue(Generic[K]):
    """Hashable keys that need work, each handed to one worker at a time.

    Adds of a waiting key merge, to the higher priority and the earlier deadline. Any number of
    adds while it is held give one more run. Higher priorities leave first, equal ones in order.

    A queue belongs to one thread. It can be built and filled before an event loop runs; its
    clock starts when it is first used inside one.

    Args:
        name: The `name` and `controller` labels of its metrics.
        limiter: Sets the delay of `retry`. By default `Jitter(Exponential(0.005, 1000))`.
        debounce: Seconds without another add that a key waits before it is ready.
        max_debounce: The longest that adds can keep a key waiting. By default 10 * `debounce`.
        aging: Once the longest-waiting key has waited this many seconds, its priority gets one
            turn in five from higher ones. None keeps priorities strict, so low ones can starve.
        group: Maps a key to its group, always the same one. Groups take turns within a priority.
        registry: Where the `workqueue_*` metrics appear. By default, nowhere.
    """

    def __init__(
        self,
        name: str,
        *,
        limiter: Limiter | None = None,
        debounce: float | timedelta = 0.0,
        max_debounce: float | timedelta | None = None,
        aging: float | timedelta | None = 10.0,
        group: Callable[[K], Hashable] | None = None,
        registry: CollectorRegistry | None = None,
    ) -> None:
        if not isinstance(name, str):
            raise TypeError(f"name must be a string, not {name!r}")
        if group is not None and not callable(group):
            raise TypeError(f"group must be a function from a key to its group, not {group!r}")
        self.name: str = name
        """As given."""
        self._limiter = Jitter(Exponential(0.005)) if limiter is None else checked(limiter)
        self._debounce = checks.seconds("debounce", debounce)
        self._max_debounce = checks.seconds(
            "max_debounce", 10 * self._debounce if max_debounce is None else max_debounce
        )
        if self._max_debounce < self._debounce:
            raise ValueError(f"max_debounce ({max_debounce}) is less than debounce ({debounce})")
        self._group = group

        # A key is in at most one of _delayed, _ready and _reruns. A held key is never in _ready.
        self._delayed = DelayedKeys[K]()
        self._ready = ReadyKeys(None if aging is None else checks.seconds("aging", aging), group)
        self._reruns: dict[K, tuple[int, float]] = {}  # priority, due since
        self._held: dict[K, tuple[int, float]] = {}  # priority, held since

        self._closed = False
        self._getters = _Waiters()
        self._drainers = _Waiters()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._now: Callable[[], float] = self._time_before_a_loop
        self._timer: asyncio.TimerHandle | None = None
        self._timer_due = 0.0
        self._slice_ends = 0.0
        self._slice_keys = 0
        self._metrics = QueueMetrics(name)
        self._withdraw_metrics = expose(registry, self._write_metrics)

    def __len__(self) -> int:
        """The number of ready keys, which excludes held and delayed ones."""
        return len(self._ready.entries)

    def __repr__(self) -> str:
        return (
            f"<Queue {self.name!r}{' (closed)' if self._closed else ''}: {len(self)} ready, "
            f"{len(self._delayed.entries)} delayed, {len(self._held)} held>"
        )

    def add(self, key: K, *, delay: float | timedelta = 0, priority: int = 0) -> None:
        """Ask for a run of `key` in `delay` seconds. Never blocks; ignored after `close`.

        A delay of 0 or less is a plain add: it replaces a pending delay, and is debounced.
        """
        if not isinstance(priority, int):
            raise TypeError(f"priority must be an integer, not {priority!r}")
        delay = 0 if delay == 0 else checks.signed_seconds("delay", delay)
        delayed = delay > 0
        if self._closed:
            return
        if self._group is not None:
            hash(self._group(key))  # so that a bad group raises here, and not in a timer
        if delayed:
            self._metrics.retries += 1
            self._postpone(key, priority, delay)
        elif self._debounce:
            self._postpone(key, priority, None)
        else:
            self._make_due(key, priority)

    async def get(self) -> K:
        """Wait for a key and hold it until `done`. If cancelled, no key is taken.

        Lets other tasks run regularly, even when keys are always ready. Raises `QueueClosed` once
        the queue is closed and no key is ready.
        """
        now = self._now()
        self._slice_keys -= 1
        if not self._ready.entries or self._slice_keys < 0 or now > self._slice_ends:
            await self._wait_for_a_key()
            now = self._now()
            self._slice_ends, self._slice_keys = now + SLICE_SECONDS, SLICE_KEYS
        key, (priority, since) = self._ready.pop(now)
        self._held[key] = (priority, now)
        self._metrics.waited.observe(now - since)
        return key

    def done(self, key: K) -> None:
        """Release a held key. If it came due meanwhile, it goes last in its priority."""
        held = self._held.pop(key, None)
        if held is None:
            raise ValueError(
                f"queue {self.name!r} does not hold {key!r}: call done() once for each get()"
            )
        self._metrics.worked.observe(self._now() - held[1])
        if self._reruns and key in self._reruns:
            self._ready.push(key, *self._reruns.pop(key))
            self._getters.wake_one()
        if self._closed:
            self._finish_if_idle()

    def retry(self, key: K, *, priority: int | None = None) -> float:
        """Count a failure, add `key` after the limiter's delay, and return that delay.

        Call it before `done`, and the key keeps its priority. As with any add, a run that is due
        sooner wins. After `close` it does nothing and returns 0.
        """
        if self._closed:
            return 0.0
        if priority is None:
            priority = self._priority_of(key) or 0
        delay = max(0.0, checks.finite("the limiter's delay", self._limiter.delay(key)))
        self.add(key, delay=delay, priority=priority)
        if not delay:  # `add` counts only those with a delay
            self._metrics.retries += 1
        return delay

    def forget(self, key: K) -> None:
        """Clear the failure count of `key`, as after a success. A pending run stays."""
        self._limiter.forget(key)

    def discard(self, key: K) -> None:
        """Drop the pending run of `key`, if any, and its failure count. A holder keeps it."""
        self._ready.remove(key)
        self._delayed.remove(key)
        self._reruns.pop(key, None)
        self._limiter.forget(key)
        if self._closed:
            self._finish_if_idle()

    def failures(self, key: K) -> int:
        """Calls of `retry` since `key` was last forgotten, as the limiter counts them."""
        return self._limiter.failures(key)

    def priority(self, key: K) -> int:
        """The priority at which `key` is held, or else waits. `ValueError` if it does neither."""
        priority = self._priority_of(key)
        if priority is None:
            raise ValueError(f"{key!r} is neither held nor waiting in queue {self.name!r}")
        return priority

    def inspect(self, key: K) -> KeyStatus:
        """Where `key` stands now. Any key may be asked about."""
        now = self._now()
        priority, failures = self._priority_of(key) or 0, self.failures(key)
        if key in self._ready.entries:
            return KeyStatus("ready", priority, failures, 0.0, None)
        due_in = 0.0 if key in self._reruns else None
        if key in self._delayed.entries:
            due_in = max(0.0, self._delayed.entries[key].due - now)
        if key in self._held:
            return KeyStatus("held", priority, failures, due_in, now - self._held[key][1])
        return KeyStatus("idle" if due_in is None else "delayed", priority, failures, due_in, None)

    def statistics(self) -> Statistics:
        """The queue's counts now."""
        return Statistics(
            ready=len(self),
            delayed=len(self._delayed.entries),
            held=len(self._held),
            adds=self._metrics.adds,
            retries=self._metrics.retries,
            longest_held=max(self._held_for(), default=0.0),
            closed=self._closed,
        )

    def close(self) -> None:
        """Ignore further adds and drop delayed keys; `get` still hands out the ready ones.

        Interrupts a `drain` that is waiting. The metrics vanish as soon as no key is held.
        """
        self._stop_accepting()
        self._drainers.wake_all()
        self._finish_if_idle()

    async def drain(self) -> bool:
        """Close the queue, and wait until workers have finished every ready and held key.

        Returns True, or False if a call of `close` cut the wait short.
        """
        self._stop_accepting()
        try:
            if self._held or self._ready.entries:
                await self._drainers.wait()
        finally:
            self._finish_if_idle()
        return not (self._held or self._ready.entries)

    def _make_due(self, key: K, priority: int) -> None:
        now = self._now()
        if self._delayed.entries and (delay := self._delayed.remove(key)):
            priority = max(priority, delay.priority)
        if key in self._ready.entries:
            self._ready.promote(key, priority)
        elif key not in self._held:
            self._ready.push(key, priority, now)
            self._metrics.adds += 1
            if self._getters:
                self._getters.wake_one()
        elif key in self._reruns:
            current, since = self._reruns[key]
            self._reruns[key] = (max(priority, current), since)
        else:
            self._reruns[key] = (priority, now)
            self._metrics.adds += 1

    def _postpone(self, key: K, priority: int, delay: float | None) -> None:
        """Make `key` due after `delay` seconds, or after the debounce if that is None."""
        if key in self._ready.entries or key in self._reruns:
            self._make_due(key, priority)  # it is due already: only its priority can change
            return
        if self._loop is not None and self._loop.is_closed():
            self._follow_running_loop()
        now = self._now()
        if delay is None:
            self._delayed.debounce(key, priority, now + self._debounce, now + self._max_debounce)
        else:
            self._delayed.schedule(key, priority, now + delay)
        self._set_timer()

    def _set_timer(self) -> None:
        due = self._delayed.earliest()
        if due is None or self._loop is None or self._loop.is_closed():
            return
        if self._timer is None or due < self._timer_due:
            self._cancel_timer()
            self._timer, self._timer_due = self._loop.call_at(due, self._on_timer), due

    def _cancel_timer(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None

    def _on_timer(self) -> None:
        self._timer = None
        # The loop rounds deadlines, so the timer may fire slightly early.
        for delay in self._delayed.pop_due(max(self._now(), self._timer_due)):
            self._make_due(delay.key, delay.priority)
        self._set_timer()

    async def _wait_for_a_key(self) -> None:
        self._follow_running_loop()
        if self._ready.entries:
            await asyncio.sleep(0)
        while not self._ready.entries:
            if self._closed:
                raise QueueClosed(f"queue {self.name!r} is closed")
            await self._getters.wait()

    def _time_before_a_loop(self) -> float:
        self._follow_running_loop()
        return 0.0 if self._loop is None else self._loop.time()

    def _follow_running_loop(self) -> None:
        """Take time and timers from the running loop, carrying over the times noted so far."""
        try:
            loop = asyncio.get_running_loop()
        except RuntimeError:
            return
        if loop is self._loop:
            return
        if self._loop is not None and self._loop.is_running():
            raise RuntimeError(f"queue {self.name!r} is in use by another thread's event loop")
        shift = loop.time() - (0.0 if self._loop is None else self._loop.time())
        # asyncio's own `time` only forwards to `monotonic`, at twice the cost.
        forwards = getattr(loop.time, "__func__", None) is asyncio.BaseEventLoop.time
        self._loop, self._now = loop, time.monotonic if forwards else loop.time
        for entries in (self._ready.entries, self._reruns, self._held):
            for key, (priority, since) in list(entries.items()):
                entries[key] = (priority, since + shift)
        self._delayed.shift(shift)
        self._cancel_timer()
        self._set_timer()

    def _priority_of(self, key: K) -> int | None:
        if entry := self._held.get(key) or self._ready.entries.get(key):
            return entry[0]
        delay = self._delayed.entries.get(key)
        return None if delay is None else delay.priority

    def _stop_accepting(self) -> None:
        self._closed = True
        self._delayed.clear()
        self._cancel_timer()
        self._getters.wake_all()

    def _finish_if_idle(self) -> None:
        # Ready keys keep the metrics alive only during a drain, as otherwise nobody may fetch them.
        if not self._held and not (self._ready.entries and self._drainers):
            self._withdraw_metrics()
            self._drainers.wake_all()

    def _held_for(self) -> list[float]:
        # Copied in one step, because a scrape may come from another thread.
        return [self._now() - since for _, since in self._held.copy().values()]

    def _write_metrics(self, report: Report) -> None:
        self._metrics.write(report, self._ready, self._held_for())
