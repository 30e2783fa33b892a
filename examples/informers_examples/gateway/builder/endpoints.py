"""Brings a plan up to date with one Service's endpoints, without looking at other routes."""

import dataclasses
from typing import NamedTuple

from msgspec.structs import replace

from informers import Key

from ..protocol import Backend
from .backends import ready_endpoints
from .budget import size_of
from .plan import Plan, RouteReport
from .weights import describe_weights
from .world import World


class Refreshed(NamedTuple):
    """A plan, and the backends and reports in it that are new."""

    plan: Plan
    backends: dict[str, Backend]
    reports: dict[Key, RouteReport]


def refresh_endpoints(plan: Plan, key: Key, world: World) -> Refreshed | None:
    """Gives what `build` would. None if the endpoints no longer fit, which takes a `build`."""
    service, before = world.service(key), plan.configuration.traffic.backends
    changed, room = dict[str, Backend](), plan.room
    for name, port_name in plan.services[key].items():
        if service is not None and (old := before.get(name)) is not None:
            new = replace(old, endpoints=ready_endpoints(world, service, port_name))
            if new != old:
                changed[name] = new
                room -= size_of(new) - size_of(old)
    if room < 0:
        return None
    if not changed:
        return Refreshed(plan, {}, {})

    configuration, reports = plan.configuration.with_backends(changed), {}
    for name, backend in changed.items():
        if bool(backend.endpoints) != bool(before[name].endpoints):
            for route, splits in plan.users[name].items():
                moved, flowing = describe_weights(splits, configuration.traffic.backends)
                reports[route] = plan.routes[route]._replace(moved=moved, flowing=flowing)
    routes = {**plan.routes, **reports} if reports else plan.routes
    plan = dataclasses.replace(plan, configuration=configuration, routes=routes, room=room)
    return Refreshed(plan, changed, reports)
