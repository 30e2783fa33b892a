"""The `workqueue_*` series, with the names, labels and buckets of controller-runtime."""

from collections.abc import Sequence
from itertools import accumulate
from operator import mul
from typing import Any

from workqueue.exposition import Histogram, Report
from workqueue.ready import ReadyKeys

# Multiplied step by step as Go does, rounding errors included: `le` is matched as text.
BUCKETS = tuple(accumulate([10.0] * 11, mul, initial=1e-8))


class QueueMetrics:
    """Plain numbers that a queue updates, and their translation at a scrape."""

    def __init__(self, name: str) -> None:
        self._labels = {"name": name, "controller": name}
        self.adds = 0
        self.retries = 0
        self.waited = Histogram(BUCKETS)
        self.worked = Histogram(BUCKETS)

    def write(self, report: Report, ready: ReadyKeys[Any], held_for: Sequence[float]) -> None:
        labels = self._labels
        named = dict.fromkeys(sorted(ready.named_priorities), 0)
        for priority, depth in (named | ready.depths()).items():
            level = f"{priority:d}" if priority in named else "exceeded_cardinality_limit"
            report.gauge(
                "workqueue_depth", "Keys ready for a worker.", {**labels, "priority": level}, depth
            )
        report.counter(
            "workqueue_adds_total", "Runs that came due, without duplicates.", labels, self.adds
        )
        report.counter(
            "workqueue_retries_total", "Retries and other delayed adds.", labels, self.retries
        )
        report.gauge(
            "workqueue_unfinished_work_seconds",
            "Seconds for which the keys now held have been held, added up.",
            labels,
            sum(held_for),
        )
        report.gauge(
            "workqueue_longest_running_processor_seconds",
            "Seconds for which the oldest held key has been held.",
            labels,
            max(held_for, default=0.0),
        )
        report.histogram(
            "workqueue_queue_duration_seconds",
            "Seconds from a key coming due to a worker taking it.",
            labels,
            self.waited,
        )
        report.histogram(
            "workqueue_work_duration_seconds", "Seconds a worker held a key.", labels, self.worked
        )
