"""controller-runtime's `controller_runtime_*` metrics, and a few that it lacks."""

from informers.controller.attempt import Attempt
from informers.controller.declaration import Declaration
from informers.controller.observing import ControllerStatus, Hooks
from informers.errors import InformersError
from workqueue.exposition import Histogram, Report

_SECONDS = (
    0.005, 0.01, 0.025, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.5, 0.6, 0.7, 0.8, 0.9,
    1, 1.25, 1.5, 1.75, 2, 2.5, 3, 3.5, 4, 4.5, 5, 6, 7, 8, 9, 10, 15, 20, 25, 30, 40, 50, 60,
)  # fmt: skip


class ReconcileMetrics(Hooks):
    def __init__(self, declared: Declaration) -> None:
        self._declared = declared
        self.results = dict.fromkeys(("success", "error", "requeue", "requeue_after"), 0)
        self.blocked = self.terminal = self.panics = self.timeouts = 0
        self.seconds = Histogram(_SECONDS)

    def finished(self, attempt: Attempt) -> None:
        self.seconds.observe(attempt.duration)
        if attempt.result in ("success", "blocked"):
            self.results["success" if attempt.requeue_after is None else "requeue_after"] += 1
            self.blocked += attempt.result == "blocked"
        elif attempt.result in ("conflict", "interrupted"):
            self.results["requeue"] += 1
        else:
            self.results["error"] += 1
            self.terminal += attempt.result == "terminal"
            self.timeouts += attempt.timed_out
            self.panics += not (attempt.timed_out or isinstance(attempt.error, InformersError))

    def report(self, report: Report, status: ControllerStatus) -> None:
        prefix, declared = "controller_runtime_", self._declared
        labels = {"controller": declared.name}
        if declared.cluster.name:
            labels["cluster"] = declared.cluster.name
        workers, active = declared.workers, status.running
        for result, count in self.results.items():
            by_result = {**labels, "result": result}
            report.counter(prefix + "reconcile_total", "Reconciles by result", by_result, count)
        for name, summary, count in (
            (prefix + "reconcile_errors_total", "Failed reconciles", self.results["error"]),
            (prefix + "terminal_reconcile_errors_total", "Failures not retried", self.terminal),
            (prefix + "reconcile_panics_total", "Failures by an unexpected exception", self.panics),
            (prefix + "reconcile_timeouts_total", "Reconciles that timed out", self.timeouts),
            ("controller_cache_waits_expired_total", "Waits given up", status.waits_expired),
            ("controller_events_sent_total", "Events recorded", status.events_sent),
        ):
            report.counter(name, summary, labels, count)
        report.gauge(prefix + "max_concurrent_reconciles", "Workers", labels, workers)
        report.gauge(prefix + "active_workers", "Workers that are reconciling", labels, active)
        report.histogram(prefix + "reconcile_time_seconds", "Time taken", labels, self.seconds)
        waiting = len(status.awaiting_writes)
        report.gauge("controller_keys_awaiting_cache", "Keys awaiting own writes", labels, waiting)
        for cause, count in status.events_dropped.items():
            by_cause = {**labels, "cause": cause}
            report.counter("controller_events_dropped_total", "Events lost", by_cause, count)


class DaemonMetrics(ReconcileMetrics):
    """Daemons have series of their own, as they would look like reconciles that are stuck."""

    def report(self, report: Report, status: ControllerStatus) -> None:
        labels, failures = {"daemon": self._declared.name}, self.results["error"]
        if self._declared.cluster.name:
            labels["cluster"] = self._declared.cluster.name
        starts = status.running + sum(self.results.values())
        report.gauge("daemon_running", "Objects whose daemon runs", labels, status.running)
        report.counter("daemon_starts_total", "Daemons started", labels, starts)
        report.counter("daemon_failures_total", "Daemons that raised", labels, failures)
