"""The set-up and notation of the Gateway API's conformance cases."""

import asyncio
from contextlib import AsyncExitStack, asynccontextmanager

import yaml

from informers import Key, find_condition, resource_type
from informers.api.core_v1 import Pod
from informers_examples.gateway.agent.saved import StateDirectory
from informers_examples.gateway.api import Gateway, HTTPRoute
from informers_examples.gateway.names import AGENT_LABEL, CONTROLLER_NAME
from informers_examples.gateway.sandbox.apps import echo_app
from informers_examples.gateway.sandbox.client import Client
from informers_examples.gateway.sandbox.manifests import APP_PORT, CLASS_NAME
from informers_examples.gateway.sandbox.waiting import eventually
from tests.gateway.test_isolated import DATA

INFRA = "gateway-conformance-infra"
WEB = "gateway-conformance-web-backend"
BACKENDS = {
    "infra-backend-v1": "v1",
    "infra-backend-v2": "v2",
    "infra-backend-v3": "v3",
    "web-backend": "web",
    "app-backend-v1": "app1",
}
GOOD = {"Accepted": "True", "ResolvedRefs": "True"}


def read(name):
    text = (DATA / "conformance" / f"{name}.yaml").read_text()
    text = text.replace("{GATEWAY_CLASS_NAME}", CLASS_NAME)
    text = text.replace("{GATEWAY_CONTROLLER_NAME}", CONTROLLER_NAME)
    return [document for document in yaml.safe_load_all(text) if document]


def short(outcome):
    """ "v1" for a Pod of infra-backend-v1, and a status as it is."""
    return next((v for k, v in BACKENDS.items() if str(outcome).startswith(k)), outcome)


def seen(conditions, generation, expected):
    """Conditions as "True" or "True/Reason", whichever form `expected` has."""
    found = {}
    for kind, wanted in expected.items():
        condition = find_condition(conditions, kind)
        if condition and condition.observed_generation == generation:
            found[kind] = condition.status + (f"/{condition.reason}" if "/" in wanted else "")
    return found


@asynccontextmanager
async def echo_apps_for_pods(cluster):
    """Give each backend Pod a real server at its address."""

    async def follow(pods, stack):
        served = set()
        async for change in pods.changes():
            metadata, address = change.object.metadata, change.object.status.pod_ip
            if address and address not in served:
                served.add(address)
                app = echo_app(metadata.name, address, APP_PORT, namespace=metadata.namespace)
                await stack.enter_async_context(app)

    async with cluster.informer(Pod, labels=f"!{AGENT_LABEL}") as pods, AsyncExitStack() as stack:
        following = asyncio.create_task(follow(pods, stack))
        yield pods
        following.cancel()


class Suite:
    def __init__(self, site, pods, trust):
        self.site, self.cluster, self.pods, self.trust = site, site.cluster, pods, trust
        self.agents = {}
        self.objects = []

    @asynccontextmanager
    async def applied(self, name):
        self.objects = [await self.cluster.create(each) for each in read(f"tests/{name}")]
        before = set(self.agents)
        try:
            yield
        finally:
            for each in self.objects:
                await self.cluster.delete(each)
            for gateway in set(self.agents) - before:
                await self.agents.pop(gateway).stop()

    def keys(self, kind):
        return [each.key for each in self.objects if resource_type(type(each)).kind == kind]

    async def serve(self, name):
        """Start the Gateway's agent, and return the address in its status."""
        key = Key(INFRA, name)
        if name not in self.agents:
            self.agents[name] = await self.site.start_agent(key, "--workers=1")
        await self.site.until_programmed(key)
        return (await self.cluster.get(Gateway, key)).status.addresses[0].value

    async def requests(self, table, gateway="same-namespace"):
        """`table` maps an outcome to requests, each written "[host]/path [Header:value]..."."""
        secure = "https" in gateway
        address = await self.serve(gateway)
        client = Client(address, 443, self.trust) if secure else Client(address)
        wanted = {request: outcome for outcome, listed in table.items() for request in listed}

        async def outcomes():
            return {request: short((await send(client, request)).outcome) for request in wanted}

        async def three_in_a_row():
            for _ in range(3):
                if (found := await outcomes()) != wanted:
                    break
            return found

        await eventually(outcomes, wanted)
        await self.reloaded(gateway)
        await eventually(three_in_a_row, wanted)
        return client

    async def reloaded(self, gateway):
        """Old and new workers both answer until a reload ends, when its data file is removed."""
        state = StateDirectory(self.agents[gateway].directory / "state", gateway)
        assert state.scratch.is_dir()
        await eventually(lambda: list(state.scratch.glob("*.json")), [])

    async def route(self, key, **expected):
        async def parents():
            route = await self.cluster.get(HTTPRoute, key)
            found = [
                seen(parent.conditions, route.metadata.generation, expected)
                for parent in route.status.parents
                if parent.controller_name == CONTROLLER_NAME
            ]
            return found == [expected] * len(route.spec.parent_refs) or found

        await eventually(parents, True)

    async def routes(self, *, but=(), **expected):
        for key in self.keys("HTTPRoute"):
            if key.name not in but:
                await self.route(key, **GOOD | expected)

    async def gateway(self, name, **expected):
        async def conditions():
            found = await self.cluster.get(Gateway, Key(INFRA, name))
            return seen(found.status.conditions, found.metadata.generation, expected)

        await eventually(conditions, expected)

    async def listeners(self, name, **listeners):
        """All of a Gateway's listeners, each made by `listener`."""

        async def statuses():
            found = await self.cluster.get(Gateway, Key(INFRA, name))
            return {
                each.name: (
                    each.attached_routes,
                    [kind.kind for kind in each.supported_kinds],
                    seen(each.conditions, found.metadata.generation, wanted[2]),
                )
                for each in found.status.listeners
                for wanted in [listeners.get(each.name, listener())]
            }

        await eventually(statuses, listeners)


def listener(attached=0, kinds=("HTTPRoute",), **conditions):
    return attached, list(kinds), conditions or GOOD


async def send(client, request):
    target, *headers = request.split()
    host, _, path = target.partition("/")
    return await client.fetch(f"/{path}", host=host, headers=dict(h.split(":") for h in headers))
