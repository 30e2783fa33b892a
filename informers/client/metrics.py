"""client-go's `rest_client_*` metrics."""

from collections import Counter, defaultdict
from collections.abc import Mapping

from workqueue.exposition import Histogram, Report

_SECONDS = (0.005, 0.025, 0.1, 0.25, 0.5, 1, 2, 4, 8, 15, 30, 60)
_BYTES = (64, 256, 512, *(1024 * 4**power for power in range(8)))


def _by_method(bounds: tuple[float, ...]) -> defaultdict[str, Histogram]:
    return defaultdict(lambda: Histogram(bounds))


class RequestMetrics:
    def __init__(self) -> None:
        self.requests: Counter[tuple[str, str]] = Counter()
        self.retries: Counter[tuple[str, str]] = Counter()
        self.warnings = 0
        self.duration = _by_method(_SECONDS)
        self.limited = _by_method(_SECONDS)
        self.sent = _by_method(_BYTES)
        self.received = _by_method(_BYTES)

    def report(self, report: Report, where: Mapping[str, str]) -> None:
        for name, summary, method_label, counts in (
            ("requests_total", "Requests by status code", "method", self.requests),
            ("request_retries_total", "Requests sent again", "verb", self.retries),
        ):
            for (code, method), count in list(counts.items()):
                labels = {"code": code, method_label: method, **where}
                report.counter(f"rest_client_{name}", summary, labels, count)
        report.counter(
            "rest_client_warnings_total", "Warnings from the server", where, self.warnings
        )
        for name, summary, histograms in (
            ("request_duration_seconds", "Time to a whole response", self.duration),
            ("rate_limiter_duration_seconds", "Time waited for the rate limit", self.limited),
            ("request_size_bytes", "Size of request bodies", self.sent),
            ("response_size_bytes", "Size of response bodies", self.received),
        ):
            for method, histogram in list(histograms.items()):
                labels = {"verb": method, **where}
                report.histogram(f"rest_client_{name}", summary, labels, histogram)
