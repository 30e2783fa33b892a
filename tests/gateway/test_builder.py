"""The builder's verdicts, beyond those that the conformance cases check."""

import random

import pytest
from msgspec.structs import replace
from rich.pretty import pretty_repr

from informers import Key, from_dict, to_dict
from informers.api.core_v1 import Namespace, Service
from informers_examples.gateway.api import GatewayClass
from informers_examples.gateway.builder.hostnames import intersection
from informers_examples.gateway.certificates import self_signed
from informers_examples.gateway.names import agent_name
from informers_examples.gateway.protocol import Configuration
from tests.gateway.objects import (
    gateway,
    http,
    https,
    made,
    modify,
    plan_for,
    redirect,
    route,
    rule,
    secret,
    service,
)

ONE, TWO = ("10.0.0.1", 8080), ("10.0.0.2", 8080)


def verdicts(plan, name="r"):
    [(_, found)] = plan.routes[Key("shop", name)].parents
    return {verdict.type: verdict for verdict in found}


@pytest.mark.parametrize(
    ("listener", "names", "expected"),
    [
        ("", [], {""}),
        ("*.a.com", [], {"*.a.com"}),
        ("*.a.com", ["a.com", "x.y.a.com", "xa.com"], {"x.y.a.com"}),
        ("*.a.com", ["*.com", "*.b.a.com"], {"*.a.com", "*.b.a.com"}),
        ("x.a.com", ["*.a.com", "y.a.com"], {"x.a.com"}),
    ],
)
def test_hostname_intersection(listener, names, expected):
    assert intersection(listener, names) == expected


def test_the_order_of_lookups_does_not_matter():
    objects = [*service("a", ONE, TWO), *(route(f"r{n}", rule(a=1)) for n in range(9))]
    first = plan_for(gateway(), objects)
    random.Random(1).shuffle(objects)
    assert plan_for(gateway(), objects) == first


def test_no_conflicting_listener_wins():
    listeners = (
        http(80, "a"),
        https(80, "b"),
        http(81, "c"),
        http(81, "d"),
        http(82),
        http(9113, "e"),
    )
    plan = plan_for(gateway(*listeners))
    assert [each.conflicted.reason for each in plan.listeners[:5]] == [
        *["ProtocolConflict"] * 2,
        *["HostnameConflict"] * 2,
        "NoConflicts",
    ]
    assert plan.listeners[5].accepted.reason == "PortUnavailable"
    assert [port.number for port in plan.configuration.routing.ports] == [82]
    assert (plan.accepted.holds, plan.accepted.reason) == (True, "ListenersNotValid")


@pytest.mark.parametrize(
    ("spec", "reason"),
    [
        ({"addresses": [{"value": "10.0.0.1"}]}, "UnsupportedAddress"),
        ({"tls": {"frontend": {}}}, "Invalid"),
        ({"gatewayClassName": "tuned"}, "InvalidParameters"),
    ],
)
def test_a_gateway_that_asks_for_what_we_lack_is_not_served(spec, reason):
    tuned = {"controllerName": "any", "parametersRef": {"name": "p"}}
    plan = plan_for(gateway(**spec), made(GatewayClass, "tuned", namespace="", spec=tuned))
    assert (plan.accepted.holds, plan.accepted.reason) == (False, reason)
    assert plan.configuration == Configuration()


def test_a_selector_with_an_unknown_operator_admits_nothing():
    selector = {"matchExpressions": [{"key": "a", "operator": "Like"}]}
    listener = http(allowedRoutes={"namespaces": {"from": "Selector", "selector": selector}})
    plan = plan_for(gateway(listener), route("r"), made(Namespace, "shop", namespace=""))
    assert verdicts(plan)["Accepted"].reason == "NotAllowedByListeners"


@pytest.mark.parametrize(
    "bad",
    [
        rule(match={"path": {"type": "RegularExpression", "value": "/.*"}}),
        rule(match={"headers": [{"type": "RegularExpression", "name": "a", "value": "."}]}),
        rule("/a/../b"),
        rule(filters=[modify(set=[{"name": "Content-Length", "value": "1"}])]),
        rule(filters=[redirect(statusCode=200)]),
        rule(a=-1),
        {**rule(), "timeouts": {"request": "1d"}},
        {**rule(), "timeouts": {"request": 5}},
        {**rule(), "timeouts": "5s"},
        {**rule(), "retry": {}},
        {"backendRefs": [{"name": "a", "port": 80, "filters": [redirect()]}]},
        rule(filters=[{"type": "CORS", "cors": {"allowOrigins": ["a.test"]}}]),
        rule(filters=[{"type": "CORS", "cors": {"allowHeaders": ["a\r\nb: c"]}}]),
        rule(filters=[{"type": "URLRewrite", "urlRewrite": {"hostname": "$host"}}]),
    ],
)
def test_a_bad_rule_is_dropped_and_named(bad):
    alone = verdicts(plan_for(gateway(), route("r", bad)))
    assert (alone["Accepted"].holds, alone["Accepted"].reason) == (False, "UnsupportedValue")
    plan = plan_for(gateway(), route("r", rule("/good"), bad))
    assert verdicts(plan)["Accepted"].holds
    assert verdicts(plan)["PartiallyInvalid"].message.startswith("Dropped Rule 1: ")
    assert list(plan.configuration.traffic.splits) == ["shop/r/0"]


def test_moved_weight_is_reported_only_when_it_moves():
    def moved(*objects, meta=None, **weights):
        plan = plan_for(gateway(), route("r", rule(**weights), meta=meta), *objects)
        assert verdicts(plan)["ResolvedRefs"].holds
        return plan.routes[Key("shop", "r")].moved

    one_empty = service("a", ONE), service("b")
    assert moved(*one_empty, a=1, b=1) == (
        "rule 0: no endpoint of shop/b:80 is ready, so its weight has moved to shop/a:80"
    )
    assert not moved(*one_empty, a=0, b=1)
    assert not moved(*one_empty, a=1, b=0)
    strict = {"annotations": {"gateway.informers/empty-backends": "strict"}}
    assert not moved(*one_empty, a=1, b=1, meta=strict)


def test_weight_does_not_count_as_restored_when_the_last_sibling_stops():
    def flowing(*objects):
        plan = plan_for(gateway(), route("r", rule(a=1, b=1)), *objects)
        return plan.routes[Key("shop", "r")].flowing

    assert flowing(service("a", ONE), service("b", TWO))
    assert not flowing(service("a"), service("b"))


def test_one_route_cannot_fill_the_configuration():
    headers = [{"name": f"h{n}", "value": "x" * 4096} for n in range(16)]
    rules = [rule(f"/{n}", match={"headers": headers}, a=1) for n in range(16)]
    large = route("large", *rules, hostnames=[f"h{n}.test" for n in range(16)])
    listeners, others = (http(80), http(81, "other")), (route("r", rule(a=1)), service("a", ONE))
    plan = plan_for(gateway(*listeners), large, *others)
    accepted = verdicts(plan, "large")["Accepted"]
    assert not accepted.holds and "exceeds 2 MiB" in accepted.message
    assert plan.configuration == plan_for(gateway(*listeners), *others).configuration


def test_a_dual_stack_service_counts_each_pod_once():
    _, *slices = service("a", ONE, ("fd00::1", 8080))
    dual = made(Service, "a", spec={"ports": [{"port": 80}], "ipFamilies": ["IPv6", "IPv4"]})
    plan = plan_for(gateway(), route("r", rule(a=1)), dual, slices)
    assert plan.configuration.traffic.backends["shop/a:80"].endpoints == (("fd00::1", 8080),)


def test_a_certificate_saved_on_windows_is_served_as_plain_pem():
    good = self_signed(["a.test"])
    saved = replace(
        good,
        chain="\ufeff" + good.chain.replace("\n", "\r\n"),
        key="Bag Attributes\r\n" + good.key.replace("\n", "\r\n"),
    )
    plan = plan_for(gateway(https()), secret("tls", saved))
    assert plan.configuration.traffic.certificates == {"https": (good,)}
    assert good.key.splitlines()[1] not in repr(plan)
    assert good.key.splitlines()[1] not in pretty_repr(plan)


def test_a_key_of_another_certificate_is_refused():
    mixed = replace(self_signed(["a.test"]), key=self_signed(["a.test"]).key)
    [listener] = plan_for(gateway(https()), secret("tls", mixed)).listeners
    assert listener.resolved.reason == "InvalidCertificateRef"
    assert "not the key of the first certificate" in listener.problem


def test_another_controllers_status_survives_our_class():
    condition = {"type": "A", "status": "True", "reason": "A", "message": ""}
    entry = {"parentRef": {"group": "", "name": "x"}, "controllerName": "a.io/b"}
    status = {"parents": [{**entry, "conditions": [condition]}]}
    original = route("r", status=status)
    assert to_dict(from_dict(type(original), to_dict(original)))["status"] == status


def test_agent_names_fit_a_service_and_stay_distinct():
    names = [agent_name(Key("a", name)) for name in ("a-b", "a.b", "1st", "x" * 99, "x" * 100)]
    assert names[0] == "a-b-nginx"
    assert len(set(names)) == 5
    assert all(len(name) <= 63 and name[0].isalpha() and "." not in name for name in names)
