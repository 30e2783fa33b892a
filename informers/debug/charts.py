"""A controller's last ten minutes, in steps of ten seconds."""

from collections import deque

from informers.controller.metrics import ReconcileMetrics
from informers.debug.shapes import Step

STEP_SECONDS = 10.0
_STEPS = 60


class Chart:
    """It reads the metrics' running totals, so it adds nothing to a reconcile."""

    def __init__(self, metrics: ReconcileMetrics) -> None:
        self._metrics, self._steps = metrics, deque[Step](maxlen=_STEPS - 1)
        self._before = self._totals()

    def end_step(self, queued: int) -> None:
        self._steps.append(self._current(queued))
        self._before = self._totals()

    def steps(self, queued: int) -> list[Step]:
        """The oldest first. The last is still under way."""
        return [*self._steps, self._current(queued)]

    def _current(self, queued: int) -> Step:
        *counts, seconds = (a - b for a, b in zip(self._totals(), self._before, strict=True))
        success, blocked, conflict, error = map(int, counts)
        return Step(success, blocked, conflict, error, seconds / (sum(counts) or 1), queued)

    def _totals(self) -> tuple[float, ...]:
        metrics, results = self._metrics, self._metrics.results
        success = results["success"] + results["requeue_after"] - metrics.blocked
        return success, metrics.blocked, results["requeue"], results["error"], metrics.seconds.total
