"""What the builder returns."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from informers import Key

from ..api import Gateway, ParentReference
from ..protocol import Configuration
from .listeners import JudgedListener
from .verdict import Verdict


class RouteReport(NamedTuple):
    """What one Gateway has to say about one version of a route."""

    uid: str
    generation: int
    parents: tuple[tuple[ParentReference, tuple[Verdict, ...]], ...]
    moved: str


@dataclass(frozen=True)
class Plan:
    """A Gateway's configuration and statuses, except `Programmed`, which depends on its agents."""

    gateway: Gateway
    accepted: Verdict
    listeners: tuple[JudgedListener, ...]
    attached_routes: Mapping[str, int]
    routes: Mapping[Key, RouteReport]
    misnamed_balancers: frozenset[Key]
    configuration: Configuration
