"""The 37 core cases of Gateway API v1.6.1, on its own manifests. One test for each file."""

import asyncio
from collections import Counter

import pytest
import pytest_asyncio
from yarl import URL

from informers import Key, find_condition
from informers.api.discovery_v1 import EndpointSlice
from informers_examples.gateway.api import Gateway, GatewayClass, HTTPRoute, ReferenceGrant
from informers_examples.gateway.certificates import self_signed
from informers_examples.gateway.control.identity import tls_secret
from informers_examples.gateway.sandbox.manifests import CLASS_NAME
from informers_examples.gateway.sandbox.waiting import eventually
from tests.gateway.isolated import expected_routing as expected
from tests.gateway.isolated.suite import (
    INFRA,
    WEB,
    Suite,
    echo_apps_for_pods,
    listener,
    read,
    send,
    short,
)

pytestmark = pytest.mark.asyncio(loop_scope="session")
FROM_ALL = {"protocol": "HTTP", "port": 80, "allowedRoutes": {"namespaces": {"from": "All"}}}


@pytest_asyncio.fixture(scope="module", loop_scope="session")
async def suite(site):
    base = read("base/manifests")
    # Python's clients refuse `*.org`, so the names that the cases use are spelt out too.
    spelt_out = ["example.org", "second-example.org", "unknown-example.org"]
    certificate = self_signed(["*", "*.org", "*.wildcard.org", *spelt_out])
    async with echo_apps_for_pods(site.cluster) as pods:
        await site.apply(
            *base,
            tls_secret(Key(INFRA, "tls-validity-checks-certificate"), certificate),
            tls_secret(Key(WEB, "certificate"), self_signed(["*"])),
        )
        suite = Suite(site, pods, certificate.chain)
        await class_is_accepted(suite, CLASS_NAME)
        gateways = [each["metadata"]["name"] for each in base if each["kind"] == "Gateway"]
        await asyncio.gather(*map(suite.serve, gateways))
        yield suite
        await asyncio.gather(*(agent.stop() for agent in suite.agents.values()))


async def class_is_accepted(suite, name):
    async def accepted():
        found = await suite.cluster.get(GatewayClass, name)
        condition = find_condition(found.status.conditions, "Accepted")
        return condition.observed_generation == found.metadata.generation and condition.status

    await eventually(accepted, "True")


async def edit(suite, cls, key, *operations):
    before = await suite.cluster.get(cls, key)
    after = await suite.cluster.patch(before, operations, if_unchanged=False)
    assert after.metadata.generation == before.metadata.generation + 1


@pytest.mark.parametrize("name", expected.ROUTING)
async def test_routing(suite, name):
    async with suite.applied(f"httproute-{name}"):
        await suite.routes()
        for gateway, table in expected.ROUTING[name].items():
            await suite.requests(table, gateway)


async def test_redirect_host_and_status(suite):
    async with suite.applied("httproute-redirect-host-and-status"):
        await suite.routes()
        client = await suite.requests({302: ["/hostname-redirect"], 301: ["/host-and-status"]})
        for path in ("/hostname-redirect", "/host-and-status"):
            assert URL((await client.fetch(path)).location) == URL(f"http://example.org{path}")


async def test_reference_grant(suite):
    async with suite.applied("httproute-reference-grant"):
        await suite.routes()
        await suite.requests({"web": ["/"]})
        grant = await suite.cluster.get(ReferenceGrant, Key(WEB, "reference-grant"))
        await suite.cluster.delete(grant)
        await suite.requests({500: ["/"]})


async def test_service_types(suite):
    def addresses():
        return [
            {"addresses": [pod.status.pod_ip]}
            for pod in suite.pods
            if short(pod.metadata.name) == "v1" and pod.status.pod_ip
        ]

    async with suite.applied("httproute-service-types"):
        await eventually(lambda: len(addresses()), 2)
        for name in ("manual-endpointslices-ip4", "headless-manual-endpointslices-ip4"):
            part = await suite.cluster.get(EndpointSlice, Key(INFRA, name))
            await suite.cluster.patch(part, {"endpoints": addresses()})
        await suite.routes()
        paths = ["/manual-endpointslices", "/headless", "/headless-manual-endpointslices"]
        await suite.requests({"v1": paths})


async def test_weight(suite):
    async with suite.applied("httproute-weight"):
        await suite.routes()
        client = suite.agents["same-namespace"].client()

        async def shares(count):
            return Counter(map(short, (await client.tally(count)).elements()))

        async def backends():
            return set(await shares(10))

        await eventually(backends, {"v1", "v2"})
        await suite.reloaded("same-namespace")
        assert await shares(500) == pytest.approx({"v1": 350, "v2": 150}, abs=25)


async def test_hostname_intersection(suite):
    name = "httproute-hostname-intersection"
    async with suite.applied(name):
        await suite.routes(but=["no-intersecting-hosts"])
        refused = "False/NoMatchingListenerHostname"
        await suite.route(Key(INFRA, "no-intersecting-hosts"), Accepted=refused)
        counts = {"listener-1": 2, "listener-2": 1, "listener-3": 1}
        await suite.listeners(name, **{each: listener(count) for each, count in counts.items()})
        await asyncio.gather(
            suite.requests(expected.INTERSECTION, name),
            suite.requests(expected.INTERSECTION_ALL, f"{name}-all"),
        )


async def test_request_header_modifier(suite):
    async with suite.applied("httproute-request-header-modifier"):
        await suite.routes()
        client = await suite.requests({"v1": list(expected.MODIFIED_HEADERS), 404: ["/"]})
        for request, headers in expected.MODIFIED_HEADERS.items():
            echo = (await send(client, request)).echo
            assert echo["path"] == request.split()[0]
            assert {name: echo["headers"].get(name) for name in headers} == headers


@pytest.mark.parametrize("name", expected.UNRESOLVED)
async def test_unresolved_backend(suite, name):
    reason, table = expected.UNRESOLVED[name]
    await suite.requests({404: ["/", "/v2"]})  # or an earlier case's 500 could pass for this one's
    async with suite.applied(f"httproute-{name}"):
        await suite.routes(ResolvedRefs=f"False/{reason}")
        await suite.requests(table)


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("invalid-cross-namespace-parent-ref", "NotAllowedByListeners"),
        ("invalid-parentref-not-matching-section-name", "NoMatchingParent"),
    ],
)
async def test_unattached_route(suite, name, reason):
    async with suite.applied(f"httproute-{name}"):
        await suite.routes(Accepted=f"False/{reason}")
        await suite.listeners("same-namespace", http=listener(0))


async def test_route_observed_generation_bump(suite):
    async with suite.applied("httproute-observed-generation-bump"):
        await suite.routes()
        path = "/spec/rules/0/backendRefs/0/name"
        change = {"op": "replace", "path": path, "value": "infra-backend-v2"}
        await edit(suite, HTTPRoute, *suite.keys("HTTPRoute"), change)
        await suite.routes()


async def test_unsupported_protocol(suite):
    invalid = listener(kinds=[], Accepted="False/UnsupportedProtocol")
    async with suite.applied("gateway-invalid-listeners-unsupported-protocol"):
        only, mixed = (key.name for key in suite.keys("Gateway"))
        await suite.gateway(only, Accepted="False/ListenersNotValid")
        await suite.listeners(only, invalid=invalid)
        await suite.gateway(mixed, Accepted="True/ListenersNotValid")
        await suite.listeners(mixed, http=listener(Accepted="True/Accepted"), invalid=invalid)


async def test_invalid_parameters_ref(suite):
    async with suite.applied("gateway-invalid-parameters-ref"):
        await suite.gateway("gateway-invalid-parameters-ref", Accepted="False/InvalidParameters")


async def test_invalid_route_kind(suite):
    refused = {"ResolvedRefs": "False/InvalidRouteKinds"}
    async with suite.applied("gateway-invalid-route-kind"):
        await suite.listeners("gateway-only-invalid-route-kind", http=listener(kinds=[], **refused))
        await suite.listeners("gateway-supported-and-invalid-route-kind", http=listener(**refused))


@pytest.mark.parametrize(
    ("name", "count", "reason"),
    [
        ("invalid-tls-configuration", 4, "InvalidCertificateRef"),
        ("secret-missing-reference-grant", 1, "RefNotPermitted"),
        ("secret-invalid-reference-grant", 1, "RefNotPermitted"),
    ],
)
async def test_unresolved_certificate(suite, name, count, reason):
    async with suite.applied(f"gateway-{name}"):
        assert len(suite.keys("Gateway")) == count
        for key in suite.keys("Gateway"):
            await suite.listeners(key.name, https=listener(ResolvedRefs=f"False/{reason}"))


@pytest.mark.parametrize("name", ["all-in-namespace", "specific"])
async def test_granted_certificate(suite, name):
    async with suite.applied(f"gateway-secret-reference-grant-{name}"):
        [key] = suite.keys("Gateway")
        await suite.serve(key.name)
        served = listener(Programmed="True/Programmed", ResolvedRefs="True")
        await suite.listeners(key.name, https=served)


async def test_attached_routes(suite):
    async with suite.applied("gateway-with-attached-routes"):
        await suite.listeners("gateway-with-one-attached-route", http=listener(1))
        await suite.listeners("gateway-with-two-attached-routes", http=listener(2))
        refused = "False/NoMatchingListenerHostname"
        await suite.route(Key(INFRA, "http-route-not-accepted"), Accepted=refused)
        broken = listener(1, Programmed="False", ResolvedRefs="False")
        await suite.listeners("unresolved-gateway-with-one-attached-unresolved-route", tls=broken)
        await suite.route(Key(INFRA, "http-route-4"), ResolvedRefs="False")


def add_listener(**listener):
    return {"op": "add", "path": "/spec/listeners/-", "value": listener | FROM_ALL}


async def test_modify_listeners(suite):
    async with suite.applied("gateway-modify-listeners"):
        growing, shrinking = suite.keys("Gateway")
        await suite.listeners(growing.name, https=listener(1))
        await edit(suite, Gateway, growing, add_listener(name="http", hostname="data.test.com"))
        await suite.listeners(growing.name, https=listener(1), http=listener(1))
        await suite.listeners(shrinking.name, https=listener(1), http=listener(1))
        await edit(suite, Gateway, shrinking, {"op": "remove", "path": "/spec/listeners/0"})
        await suite.listeners(shrinking.name, http=listener(1))


async def test_gateway_observed_generation_bump(suite):
    async with suite.applied("gateway-observed-generation-bump"):
        [key] = suite.keys("Gateway")
        await suite.serve(key.name)
        await edit(suite, Gateway, key, add_listener(name="alternate", hostname="foo.com"))
        await suite.gateway(key.name, Accepted="True", Programmed="True")


async def test_class_observed_generation_bump(suite):
    async with suite.applied("gatewayclass-observed-generation-bump"):
        [key] = suite.keys("GatewayClass")
        await class_is_accepted(suite, key.name)
        change = {"op": "replace", "path": "/spec/description", "value": "new"}
        await edit(suite, GatewayClass, key, change)
        await class_is_accepted(suite, key.name)
