"""What the builder returns."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from informers import Key

from ..api import Gateway, HTTPRoute, ParentReference
from ..names import EMPTY_BACKENDS_ANNOTATION
from ..protocol import Configuration, Split
from .listeners import JudgedListener
from .policies import PolicyReport
from .verdict import Verdict


def version_of(route: HTTPRoute) -> tuple[object, ...]:
    """Changes whenever something that the builder reads does, and not with status."""
    metadata = route.metadata
    return metadata.uid, metadata.generation, metadata.annotations.get(EMPTY_BACKENDS_ANNOTATION)


class RouteReport(NamedTuple):
    """What one Gateway has to say about one version of a route."""

    version: tuple[object, ...]
    parents: tuple[tuple[ParentReference, tuple[Verdict, ...]], ...]
    moved: str
    flowing: bool
    """It is served, and no rule with several backends has lost them all."""


@dataclass(frozen=True)
class Plan:
    """A Gateway's configuration and statuses, except `Programmed`, which depends on its agents."""

    gateway: Gateway
    accepted: Verdict
    listeners: tuple[JudgedListener, ...]
    attached_routes: Mapping[str, int]
    routes: Mapping[Key, RouteReport]
    services: Mapping[Key, Mapping[str, str]]
    """Those that routes refer to, existing or not, with the port's name for each backend."""
    misnamed_balancers: frozenset[Key]
    policies: Mapping[Key, PolicyReport]
    configuration: Configuration
    users: Mapping[str, Mapping[Key, Mapping[str, Split]]]
    """For each backend, the routes that are served with it, and their splits."""
    room: int
    """How many bytes the configuration may grow by."""

    def report_on(self, route: HTTPRoute) -> RouteReport | None:
        """None unless this plan was built from this version of the route."""
        report = self.routes.get(route.key)
        return report if report and report.version == version_of(route) else None
