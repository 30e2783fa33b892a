"""What an agent counts."""

from collections.abc import Callable, Iterator

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from .requests import Requests


class Metrics(Collector):
    """Plain numbers, turned into series at each scrape."""

    def __init__(self) -> None:
        self.reloads = self.dynamic_updates = 0
        self.failures = dict.fromkeys(("reload", "post", "save", "run"), 0)
        self.requests = Requests()
        self.connected: Callable[[], bool] = lambda: False

    def collect(self) -> Iterator[Metric]:
        yield CounterMetricFamily(
            "gateway_agent_reloads", "Configurations loaded by a start or reload", self.reloads
        )
        yield CounterMetricFamily(
            "gateway_agent_dynamic_updates", "Changes made without a reload", self.dynamic_updates
        )
        failures = CounterMetricFamily("gateway_agent_failures", "By what failed", labels=["step"])
        for step, count in self.failures.items():
            failures.add_metric([step], count)
        yield failures
        yield from self.requests.collect()
        yield GaugeMetricFamily(
            "gateway_agent_connected", "1 while connected to the control plane", self.connected()
        )
