"""Running a Gateway through changes and faults. The cases share one, and run in this order."""

import asyncio
import signal
import socket
import ssl
from types import SimpleNamespace

import aiohttp
import pytest
import pytest_asyncio

from informers import Key, find_condition
from informers.api.apps_v1 import Deployment
from informers.api.core_v1 import Event, Secret
from informers_examples.gateway.api import Gateway, HTTPRoute
from informers_examples.gateway.certificates import self_signed
from informers_examples.gateway.control.identity import tls_secret
from informers_examples.gateway.names import BALANCER_ANNOTATION
from informers_examples.gateway.protocol import FORMAT, FORMAT_HEADER, SERVER_NAME
from informers_examples.gateway.sandbox import manifests
from informers_examples.gateway.sandbox.waiting import eventually

pytestmark = pytest.mark.asyncio(loop_scope="session")
EDGE, OTHER, TLS = Key("shop", "edge"), Key("shop", "other"), Key("shop", "tls")
BLUE, GREEN = Key("shop", "blue"), Key("shop", "green")
RELOADS = "gateway_agent_reloads_total"


@pytest_asyncio.fixture(scope="module", loop_scope="session")
async def shop(site):
    certificates = [self_signed(["shop.test"]) for _ in range(2)]
    apps = {name: (await site.start_app(name))[0] for name in ("a", "b", "c")}
    await site.apply(
        manifests.namespace("shop"),
        tls_secret(TLS, certificates[0]),
        manifests.gateway(EDGE, secret="tls"),
        manifests.gateway(OTHER),
        *map(manifests.service, (BLUE, GREEN)),
        manifests.endpoints(BLUE, [apps["a"]]),
        manifests.route("home", EDGE, {"blue": 1}),
        manifests.route("split", EDGE, {"blue": 1, "green": 1}, "/split"),
    )
    agents = [await site.start_agent(EDGE), await site.start_agent(EDGE)]

    async def move_to(name, *, seen_by=agents):
        await site.apply(manifests.endpoints(BLUE, [apps[name]]))
        for agent in seen_by:
            await eventually(lambda agent=agent: outcome(agent), name)

    await move_to("a")
    await site.until_programmed(EDGE)
    for agent in agents:
        await eventually(lambda agent=agent: readiness(agent), 200)
    return SimpleNamespace(agents=agents, apps=apps, certificates=certificates, move_to=move_to)


async def outcome(agent):
    return (await agent.client().fetch()).outcome


async def readiness(agent):
    async with aiohttp.request("GET", f"http://{agent.address}:9113/readyz") as response:
        return response.status


async def events(site, reason):
    return await site.cluster.list(Event, namespace="shop", fields={"reason": reason})


async def test_200_endpoint_changes_and_a_rotation_reload_nothing_and_lose_nothing(site, shop):
    agent, (old, new) = shop.agents[0], shop.certificates
    client = agent.client(443, old.chain + new.chain)
    reloads = await agent.metric(RELOADS)
    async with client.steady_load(host="shop.test") as outcomes:
        for change in range(200):
            await shop.move_to("bca"[change % 3], seen_by=[agent])
            if change == 100:
                assert await client.certificate("shop.test") == old.chain
                await site.apply(tls_secret(TLS, new))
    assert await client.certificate("shop.test") == new.chain
    assert set(outcomes) == {"a", "b", "c"}
    assert await agent.metric(RELOADS) == reloads
    assert await agent.metric("gateway_agent_dynamic_updates_total") >= 200
    assert await agent.metric("gateway_agent_failures_total") == 0


async def test_a_stopped_app_causes_no_503_and_an_event_says_so(site, shop):
    client = shop.agents[0].client()
    address, green = await site.start_app("green")

    async def served():
        return set(await client.tally(20, "/split"))

    async def told(reason):
        return sum(event.count for event in await events(site, reason))

    await shop.move_to("a")
    await site.apply(manifests.endpoints(GREEN, [address]))
    await eventually(served, {"a", "green"})
    await eventually(lambda: told("WeightRestored"), 1)
    moves = await told("WeightMoved")
    async with client.steady_load("/split") as outcomes:
        await green.aclose()
        await site.apply(manifests.endpoints(GREEN, []))
        await eventually(served, {"a"})
    assert 503 not in outcomes
    assert await client.tally(100, "/split") == {"a": 100}
    said = "rule 0: no endpoint of shop/green:80 is ready, so its weight has moved to shop/blue:80"
    await eventually(lambda: told("WeightMoved"), moves + 1)
    found = await events(site, "WeightMoved")
    assert {(event.involved_object.name, event.message) for event in found} == {("split", said)}


async def test_a_service_chooses_its_balancer(site, shop):
    client = shop.agents[0].client()
    slow, _ = await site.start_app("slow", delay=0.25)

    async def slow_share_is_small():
        outcomes = await client.tally(60, at_once=4)
        return set(outcomes) <= {"a", "slow"} and outcomes["slow"] < 15

    async def warned():
        return [each.involved_object.name for each in await events(site, "UnknownBalancer")]

    await site.apply(manifests.annotated(manifests.service(BLUE), BALANCER_ANNOTATION, "emwa"))
    await eventually(warned, ["blue"])
    await site.apply(manifests.endpoints(BLUE, [shop.apps["a"], slow]))
    await eventually(lambda: outcome(shop.agents[0]), "slow")
    await site.apply(manifests.annotated(manifests.service(BLUE), BALANCER_ANNOTATION, "ewma"))
    await eventually(slow_share_is_small, True)
    await shop.move_to("b")


async def test_only_a_gateways_own_agents_are_let_in(site, shop):
    trust = ssl.create_default_context(cafile=shop.agents[0].directory / "ca.crt")

    async def dial(token, gateway):
        url = f"https://{site.leader.address}:8443/v1/gateways/{gateway}"
        options = {"ssl": trust, "server_hostname": SERVER_NAME}
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        headers[FORMAT_HEADER] = str(FORMAT)
        try:
            async with (
                aiohttp.ClientSession() as session,
                session.ws_connect(url, headers=headers, **options) as link,
            ):
                return await link.receive_bytes(timeout=60)
        except aiohttp.WSServerHandshakeError as error:
            return error.status

    others = await site.token(Key("shop", "other-nginx"))
    assert await dial(None, EDGE) == await dial("not-a-token", EDGE) == 401
    assert await dial(await site.token(Key("shop", "edge-nginx"), "elsewhere"), EDGE) == 401
    assert await dial(others, EDGE) == 403
    received = await dial(others, OTHER)
    assert received.startswith(b'{"format":2,')
    assert b"PRIVATE KEY" not in received and b"blue" not in received


async def test_a_frozen_replica_delays_nobody_and_catches_up(shop):
    running, frozen = shop.agents
    await shop.move_to("a")
    frozen.send(signal.SIGSTOP)
    try:
        for name in "cab":
            await shop.move_to(name, seen_by=[running])
        assert await outcome(frozen) == "a"
    finally:
        frozen.send(signal.SIGCONT)
    await eventually(lambda: outcome(frozen), "b")


async def test_one_replicas_error_shows_until_that_replica_goes(site, shop):
    address = "198.18.2.1"
    with socket.create_server((address, 443)):
        broken = await site.start_agent(EDGE, address=address)
        await site.until_programmed(EDGE, "Invalid")
        status = (await site.cluster.get(Gateway, EDGE)).status
        for conditions in (status.conditions, *(each.conditions for each in status.listeners)):
            assert "Address already in use" in find_condition(conditions, "Programmed").message
        assert await broken.stop() == 0
    await site.until_programmed(EDGE)


async def test_what_others_break_is_repaired(site, shop):
    route = await site.cluster.get(HTTPRoute, Key("shop", "home"))
    await site.cluster.patch(route, {"status": {"parents": []}}, subresource="status")
    deployment = await site.cluster.get(Deployment, Key("shop", "other-nginx"))
    await site.cluster.delete(deployment)

    async def state():
        found = await site.cluster.list(Deployment, namespace="shop")
        parents = (await site.cluster.get(HTTPRoute, route.key)).status.parents
        return len(parents), len({each.metadata.uid for each in found} - {deployment.metadata.uid})

    await eventually(state, (1, 2))


async def test_a_gateway_handed_to_another_controller_loses_its_agents(site, shop):
    await site.apply(
        manifests.gateway_class("theirs", "example.com/theirs"),
        manifests.gateway(OTHER, class_name="theirs"),
    )

    async def deployments():
        return [d.metadata.name for d in await site.cluster.list(Deployment, namespace="shop")]

    await eventually(deployments, ["edge-nginx"])


async def test_losing_the_leader_drops_no_traffic_and_rewrites_no_status(site, shop):
    async def versions():
        objects = [await site.cluster.list(cls, namespace="shop") for cls in (HTTPRoute, Gateway)]
        return {each.key: each.metadata.resource_version for kind in objects for each in kind}

    agent, before = shop.agents[0], await versions()
    reloads = await agent.metric(RELOADS)
    async with agent.client().steady_load() as outcomes:
        await site.leader.stop(signal.SIGKILL)
        await shop.move_to("c")
    assert set(outcomes) <= {"b", "c"}
    assert await agent.metric(RELOADS) == reloads
    assert await versions() == before


async def test_an_agent_restarts_from_disk_while_the_control_plane_is_down(site, shop):
    agent = shop.agents[0]
    await shop.move_to("a")
    saved = agent.directory / "state/configuration.json"
    await eventually(lambda: shop.apps["a"] + '"' in saved.read_text(), True)
    assert await site.standby.stop() == 0
    await agent.stop(signal.SIGKILL)
    await eventually(lambda: outcome(agent), 0)
    await agent.start()
    await eventually(lambda: outcome(agent), "a")
    assert await agent.metric("gateway_agent_connected") == 0
    new = shop.certificates[1]
    assert await agent.client(443, new.chain).certificate("shop.test") == new.chain


async def test_no_log_holds_a_key_or_a_token(site, shop):
    logs = "".join(
        await asyncio.gather(*(asyncio.to_thread(p.log.read_text) for p in site.programs))
    )
    key = (await site.cluster.get(Secret, TLS)).data["tls.key"]
    token = (shop.agents[0].directory / "token").read_text()
    assert "connected to the control plane" in logs
    for secret in ("PRIVATE KEY", key[60:100], token[-40:], "Traceback"):
        assert secret not in logs
