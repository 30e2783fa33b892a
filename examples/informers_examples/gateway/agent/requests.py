"""The requests that nginx has counted, by route."""

from collections.abc import Iterator
from itertools import accumulate, repeat
from operator import add

import msgspec
from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, HistogramMetricFamily

from ..protocol import Configuration

BUCKET_SECONDS = (0.005, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 60.0)
_MOST_ROUTES = 1000
_NO_ROUTE, _OTHER_ROUTES = "", "other"


class _Report(msgspec.Struct):
    """What counts.lua queues, and describes."""

    routes: dict[str, list[int]]
    dropped_mirrors: int


class Requests:
    """No label comes from a request, and the number of routes that have their own is limited."""

    def __init__(self) -> None:
        self._routes: dict[str, list[int]] = {}
        self._known = {_NO_ROUTE, _OTHER_ROUTES}
        self._dropped_mirrors = 0

    def follow(self, configuration: Configuration) -> None:
        """Forget the routes that have gone, which makes room for others."""
        listeners = (each for port in configuration.routing.ports for each in port.listeners)
        rules = {m.rule for each in listeners for matches in each.hosts.values() for m in matches}
        self._known = {_NO_ROUTE, _OTHER_ROUTES, *(rule.rpartition("/")[0] for rule in rules)}
        self._routes = {name: sums for name, sums in self._routes.items() if name in self._known}

    def add(self, lines: bytes) -> None:
        for report in msgspec.json.Decoder(_Report).decode_lines(lines):
            self._dropped_mirrors += report.dropped_mirrors
            for route, sums in report.routes.items():
                has_room = route in self._routes or len(self._routes) < _MOST_ROUTES
                own = route == _NO_ROUTE or (has_room and route in self._known)
                label = route if own else _OTHER_ROUTES
                self._routes[label] = list(map(add, sums, self._routes.get(label, repeat(0))))

    def collect(self) -> Iterator[Metric]:
        requests = CounterMetricFamily(
            "gateway_agent_requests", "By route and class of status", labels=["route", "code"]
        )
        durations = HistogramMetricFamily(
            "gateway_agent_request_duration_seconds", "From first to last byte", labels=["route"]
        )
        bounds = [*map(str, BUCKET_SECONDS), "+Inf"]
        for route, sums in self._routes.items():
            classes, (milliseconds, *counts) = sums[:5], sums[5:]
            for digit, count in enumerate(classes, 1):
                if count:
                    requests.add_metric([route, f"{digit}xx"], count)
            buckets = list(zip(bounds, accumulate(counts), strict=True))
            durations.add_metric([route], buckets, milliseconds / 1000)
        yield requests
        yield durations
        yield CounterMetricFamily(
            "gateway_agent_dropped_mirrors", "Copies that were not sent", self._dropped_mirrors
        )
