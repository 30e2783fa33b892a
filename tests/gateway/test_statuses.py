"""From verdicts to status."""

from informers import from_dict, replace
from informers.api.core_v1 import Service
from informers_examples.gateway.api import GatewayStatus, HTTPRouteStatus, RouteParentStatus
from informers_examples.gateway.builder.verdict import Verdict, fine
from informers_examples.gateway.control.statuses import addresses_of, gateway_status, route_parents
from tests.gateway.objects import gateway, http, https, made, plan_for, route, rule


def programmed(status):
    every = [status.conditions, *(listener.conditions for listener in status.listeners)]
    return [c.reason for conditions in every for c in conditions if c.type == "Programmed"]


def test_programmed_needs_agents_an_address_and_a_valid_listener():
    plan = plan_for(gateway(http(), https()))
    ingress = {"loadBalancer": {"ingress": [{"hostname": "lb.test"}]}}
    addresses = addresses_of(made(Service, "s", spec={"type": "LoadBalancer"}, status=ingress))
    assert [(each.type, each.value) for each in addresses] == [("Hostname", "lb.test")]

    status = gateway_status(GatewayStatus(), plan, fine("Programmed"), ())
    assert programmed(status) == ["AddressNotAssigned", "Programmed", "Invalid"]
    status = gateway_status(status, plan, fine("Programmed"), addresses)
    assert programmed(status) == ["Programmed", "Programmed", "Invalid"]
    assert gateway_status(status, plan, fine("Programmed"), addresses) == status
    failed = Verdict("Programmed", False, "Invalid", "b: no port")
    assert programmed(gateway_status(status, plan, failed, addresses)) == ["Invalid"] * 3


def test_only_our_own_parents_are_touched():
    theirs = from_dict(RouteParentStatus, {"parentRef": {"name": "edge"}, "controllerName": "a/b"})

    def written(route, parents):
        route = replace(route, status=HTTPRouteStatus(parents=parents))
        return route_parents(route, plan_for(gateway(), route).routes[route.key].parents)

    partly = written(route("r", rule(), rule("//")), [theirs])
    assert partly[0] is theirs
    assert partly[1].conditions[-1].type == "PartiallyInvalid"
    mended = written(route("r", rule()), partly)
    assert [each.type for each in mended[1].conditions] == ["Accepted", "ResolvedRefs"]
    assert written(route("r", rule(), parent={"name": "other"}), mended) == (theirs,)
