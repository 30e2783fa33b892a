"""The metrics registry of a command that has the process to itself."""

from collections.abc import Iterable

from prometheus_client import REGISTRY, CollectorRegistry, Metric


class WithDefaultRegistry(CollectorRegistry):
    """Also serves prometheus-client's default registry, where `Counter(...)` lands unless told.

    A name that is in both is served once, since Prometheus refuses a page that repeats one.
    """

    def collect(self) -> Iterable[Metric]:
        own = list(super().collect())
        names = {family.name for family in own}
        return [*own, *(family for family in REGISTRY.collect() if family.name not in names)]
