"""The gateway under load. Its agents are Pods, which the real Deployment controller rolls."""

import asyncio
from contextlib import AsyncExitStack

import pytest

from informers import Key, finish
from informers.api.apps_v1 import ReplicaSet
from informers.api.core_v1 import Pod, Service
from informers_examples.gateway.api import Gateway
from informers_examples.gateway.certificates import self_signed
from informers_examples.gateway.control.identity import tls_secret
from informers_examples.gateway.control.settings import HOME_NAMESPACE as HOME
from informers_examples.gateway.names import AGENT_LABEL
from informers_examples.gateway.sandbox import manifests
from informers_examples.gateway.sandbox.client import Client
from informers_examples.gateway.sandbox.programs import Program
from informers_examples.gateway.sandbox.waiting import eventually
from tests.gateway.conformance.balancer import LoadBalancer
from tests.gateway.conformance.following import for_each

from .fleet import Fleet
from .kubelet import TwoReleaseKubelet
from .releases import OLD
from .snapshots import assert_same, at_rest, snapshot

SHOP, HOST = "shop", "shop.test"
EDGE, WEB, SLOW = Key(SHOP, "edge"), Key(SHOP, "web"), Key(SHOP, "slow")
# Only the leader listens for agents, so one address serves in place of the replicas' Service.
LEADER = "198.18.0.2:8443"


def control_plane(release):
    flags = f"--agent-image={release.image} --agent-listen={LEADER} --agent-url=https://{LEADER}"
    return f"informers-examples gateway run {flags}".split()


class User:
    """Adds routes and moves endpoints. Each edit has a path of its own, so none hides another."""

    def __init__(self, site, agents):
        self.site, self.agents = site, agents
        self.certificate, self.apps, self.paths, self.app = self_signed([HOST]), {}, [], "a"

    async def store(self):
        for name, delay in (("a", 0), ("b", 0), ("slow", 1)):
            self.apps[name], _ = await self.site.start_app(name, delay=delay)
        await self.site.apply(
            manifests.gateway_class(),
            tls_secret(Key(SHOP, "tls"), self.certificate),
            manifests.gateway(EDGE, secret="tls"),
            *map(manifests.service, (WEB, SLOW)),
            manifests.endpoints(WEB, [self.apps["a"]]),
            manifests.endpoints(SLOW, [self.apps["slow"]]),
            manifests.route("steady-home", EDGE, {"web": 1}, "/home"),
            manifests.route("steady-slow", EDGE, {"slow": 1}, "/slow"),
        )

    async def edit(self, number):
        self.app = "ab"[number % 2]
        self.paths.append(f"/added-{number}")
        await self.site.apply(
            manifests.endpoints(WEB, [self.apps[self.app]]),
            manifests.route(f"added-{number}", EDGE, {"web": 1}, self.paths[-1]),
        )

    async def until_served_by(self, release):
        """There are two agents, both of this release, and each serves every edit."""

        async def served():
            found = []
            for pod in list(self.agents):
                client, image = Client(pod.status.pod_ip), pod.spec.containers[0].image
                paths = ["/home", *self.paths] if pod.status.phase == "Running" else []
                found.append((image, {(await client.fetch(path)).outcome for path in paths}))
            return found

        await eventually(served, [(release.image, {self.app})] * 2)
        await self.site.until_programmed(EDGE)

    async def steady_objects(self):
        return {
            **await snapshot(self.site, SHOP, "httproutes", "steady"),
            **await snapshot(self.site, SHOP, "services,serviceaccounts", "edge"),
            **await snapshot(self.site, HOME, "secrets"),
        }


@pytest.fixture
async def kubelet(site):
    async with TwoReleaseKubelet(site).running() as kubelet:
        yield kubelet
    for pod, lines in kubelet.logs.items():
        print(f"--- {pod}", *(line.decode() for _, line in lines if line[:1] != b"{"), sep="\n")


@pytest.fixture
async def agents(site, kubelet):
    """The agents' Pods, which run behind their Service's load balancer."""
    await site.apply(manifests.namespace(SHOP))
    async with (
        site.cluster.informer(Pod, namespace=SHOP) as pods,
        site.cluster.informer(Service, namespace=SHOP) as services,
    ):
        balancer = LoadBalancer(site.cluster, pods)
        tasks = [
            asyncio.create_task(for_each(pods, kubelet.run, lambda pod: None)),
            asyncio.create_task(for_each(services, balancer.run, lambda service: service.spec)),
        ]
        yield pods
        for task in tasks:
            task.cancel()
        await finish(asyncio.wait(tasks))


@pytest.fixture
async def fleet(site, tmp_path):
    setup = "informers_examples.gateway:setup"
    fleet = Fleet(site, tmp_path, HOME, setup, control_plane, install_crds=True)
    async with fleet.running():
        yield fleet


async def test_the_gateway(site, kubelet, agents, fleet, tmp_path):
    user = User(site, agents)
    await user.store()
    await user.until_served_by(OLD)
    stored, old_pods = await at_rest(user.steady_objects), list(agents)
    [address] = (each.value for each in (await site.cluster.get(Gateway, EDGE)).status.addresses)
    plain, secure = Client(address), Client(address, 443, user.certificate.chain)

    async def check():
        await user.until_served_by(fleet.leader.release)
        assert_same(await user.steady_objects(), stored)

    async with AsyncExitStack() as stack:
        quick = await stack.enter_async_context(plain.steady_load("/home", at_once=1))
        tls = await stack.enter_async_context(secure.steady_load("/home", host=HOST, at_once=1))
        slow = await stack.enter_async_context(plain.steady_load("/slow", at_once=8))
        await fleet.upgrade(user.edit, check)
        await eventually(lambda: kubelet.exits, {pod.metadata.uid: 0 for pod in old_pods})
    # A request that failed is counted under its status, or under 0 if it got no answer.
    assert set(quick) == set(tls) == {"a", "b"} and set(slow) == {"slow"}, (quick, tls, slow)
    rolled = await site.cluster.list(ReplicaSet, namespace=SHOP, labels=AGENT_LABEL)
    assert len(rolled) == 2

    # An agent that keeps its directory serves the old release's file with no control plane.
    files = site.plane.directory / "pods" / old_pods[0].metadata.uid
    arguments = [
        *("agent", f"--gateway={EDGE}", "--control-plane=https://127.0.0.1:1"),
        *(f"--ca-file={files}/credentials/ca.crt", f"--token-file={files}/credentials/token"),
        *(f"--state-dir={files}/state", "--address=198.18.0.3"),
    ]
    agent = Program(arguments, "198.18.0.3", tmp_path)
    site.programs.append(agent)
    await agent.start()

    async def answer():
        return (await agent.client(443, user.certificate.chain).fetch("/slow", host=HOST)).outcome

    await eventually(answer, "slow")
