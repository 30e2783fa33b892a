"""What a queue reports: snapshots, and the `workqueue_*` metrics of controller-runtime."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from operator import mul
from typing import Any, Literal

from workqueue.exposition import Histogram, Report
from workqueue.ready import ReadyKeys

# Dashboards match `le` as text, so these are multiplied as in Go, with the same rounding errors.
BUCKETS = tuple(accumulate([10.0] * 11, mul, initial=1e-8))
_OTHER_PRIORITIES = "exceeded_cardinality_limit"


@dataclass(frozen=True, slots=True)
class KeyStatus:
    """Where one key stood when `Queue.inspect` was called."""

    state: Literal["idle", "delayed", "ready", "held"]
    """A key that is held and also due to run again is "held". An unknown key is "idle"."""
    priority: int
    """As `Queue.priority`; 0 for an idle key."""
    failures: int
    """As `Queue.failures`."""
    due_in: float | None
    """Seconds until the next run is due: 0 if it is due already, None if there is none."""
    held_for: float | None
    """Seconds since `get` returned the key, or None if it is not held."""


@dataclass(frozen=True, slots=True)
class Statistics:
    """A queue's numbers when `Queue.statistics` was called."""

    ready: int
    """Keys that `get` could return now."""
    delayed: int
    """Keys waiting out a delay, a retry or a debounce, whether or not they are also held."""
    held: int
    """Keys between `get` and `done`."""
    adds: int
    """Runs that have come due so far; merged duplicates count once."""
    retries: int
    """Calls so far of `retry`, and of `add` with a delay."""
    longest_held: float
    """Seconds for which the oldest held key has been held; 0 if none is."""
    closed: bool
    """Whether `close` or `drain` has been called."""


class QueueMetrics:
    """Plain numbers that a queue updates. They become Prometheus samples only at a scrape."""

    def __init__(self, name: str) -> None:
        self._labels = {"name": name, "controller": name}
        self.adds = 0
        self.retries = 0
        self.waited = Histogram(BUCKETS)
        self.worked = Histogram(BUCKETS)

    def write(self, report: Report, ready: ReadyKeys[Any], held_for: Sequence[float]) -> None:
        labels, named = self._labels, dict.fromkeys(sorted(ready.named_priorities), 0)
        for priority, depth in (named | ready.depths()).items():
            level = {"priority": f"{priority:d}" if priority in named else _OTHER_PRIORITIES}
            report.gauge("workqueue_depth", "Keys ready for a worker", labels | level, depth)
        report.counter("workqueue_adds_total", "Runs that came due, merged", labels, self.adds)
        report.counter("workqueue_retries_total", "Retries and delayed adds", labels, self.retries)
        summary = "Time that all held keys have been held"
        report.gauge("workqueue_unfinished_work_seconds", summary, labels, sum(held_for))
        summary, longest = "That of the oldest held key", max(held_for, default=0)
        report.highest("workqueue_longest_running_processor_seconds", summary, labels, longest)
        report.histogram("workqueue_queue_duration_seconds", "Time waited", labels, self.waited)
        report.histogram("workqueue_work_duration_seconds", "Time held", labels, self.worked)
