"""Metrics that cost almost nothing until they are scraped.

Hot paths keep plain numbers. A scrape asks each live source to write them into a `Report`,
so a source that has been withdrawn leaves no series behind.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import accumulate
from weakref import WeakKeyDictionary

from prometheus_client import CollectorRegistry, Metric
from prometheus_client.registry import Collector

Labels = Mapping[str, str]


class Histogram:
    """Counts per bucket, with no lock: observe from one thread only."""

    __slots__ = ("bounds", "counts", "total")

    def __init__(self, bounds: Sequence[float]) -> None:
        self.bounds = bounds
        self.counts = [0] * (len(bounds) + 1)
        self.total = 0.0

    def observe(self, value: float) -> None:
        self.counts[bisect_left(self.bounds, value)] += 1
        self.total += value


class Report:
    """The samples of one scrape. Samples with equal names and labels are added up."""

    def __init__(self) -> None:
        self._families: dict[str, Metric] = {}
        self._samples: dict[tuple[str, str, tuple[tuple[str, str], ...]], float] = {}

    def gauge(self, name: str, summary: str, labels: Labels, value: float) -> None:
        self._declare(name, summary, "gauge")
        self._add(name, "", labels, value)

    def highest(self, name: str, summary: str, labels: Labels, value: float) -> None:
        """A gauge such as an age, of which equal series give the highest and not the sum."""
        self._declare(name, summary, "gauge")
        series = (name, "", tuple(labels.items()))
        self._samples[series] = max(self._samples.get(series, value), value)

    def counter(self, name: str, summary: str, labels: Labels, value: float) -> None:
        """`name` includes its `_total` ending."""
        family = name.removesuffix("_total")
        self._declare(family, summary, "counter")
        self._add(family, "_total", labels, value)

    def histogram(self, name: str, summary: str, labels: Labels, value: Histogram) -> None:
        self._declare(name, summary, "histogram")
        running = list(accumulate(value.counts))
        for bound, count in zip([*map(_as_go_prints, value.bounds), "+Inf"], running, strict=True):
            self._add(name, "_bucket", {**labels, "le": bound}, count)
        self._add(name, "_count", labels, running[-1])
        self._add(name, "_sum", labels, value.total)

    def finish(self) -> Iterable[Metric]:
        for (family, suffix, labels), value in self._samples.items():
            self._families[family].add_sample(family + suffix, dict(labels), value)
        return self._families.values()

    def _declare(self, name: str, summary: str, kind: str) -> None:
        if name not in self._families:
            self._families[name] = Metric(name, summary, kind)

    def _add(self, family: str, suffix: str, labels: Labels, value: float) -> None:
        series = (family, suffix, tuple(labels.items()))
        self._samples[series] = self._samples.get(series, 0) + value


def _as_go_prints(bound: float) -> str:
    """Dashboards match `le` as text, so 1.0 must read "1" and 1048576 "1.048576e+06"."""
    if bound < 1e6:
        return repr(float(bound)).removesuffix(".0")
    digits, exponent = f"{bound:.15e}".split("e")
    return f"{digits.rstrip('0').rstrip('.')}e{exponent}"


Source = Callable[[Report], None]


class _Sources(Collector):
    """One collector per registry, because a registry takes each metric name only once."""

    def __init__(self) -> None:
        self.live: dict[object, Source] = {}

    def describe(self) -> Iterable[Metric]:
        return ()

    def collect(self) -> Iterable[Metric]:
        report = Report()
        for source in list(self.live.values()):  # a scrape may come from another thread
            source(report)
        return report.finish()


_sources: WeakKeyDictionary[CollectorRegistry, _Sources] = WeakKeyDictionary()


def expose(registry: CollectorRegistry | None, source: Source) -> Callable[[], object]:
    """Call `source` at every scrape of `registry`, until the returned function is called."""
    if registry is None:
        return lambda: None
    if registry not in _sources:
        _sources[registry] = _Sources()
        registry.register(_sources[registry])
    live, ticket = _sources[registry].live, object()
    live[ticket] = source
    return lambda: live.pop(ticket, None)
