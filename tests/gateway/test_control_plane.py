"""The control plane in this process, on CRDs made from our classes. No traffic is sent."""

import socket

import pytest
import yaml

from informers import Key, Manager, ObjectMeta, connect, find_condition, replace
from informers.api.apps_v1 import Deployment
from informers.api.core_v1 import ConfigMap, Service
from informers_examples.gateway.api import BackendTLSPolicy, Gateway, GatewayClass, HTTPRoute
from informers_examples.gateway.certificates import self_signed
from informers_examples.gateway.control.declare import declare
from informers_examples.gateway.control.planner import Planner
from informers_examples.gateway.control.settings import Settings
from informers_examples.gateway.sandbox import manifests
from informers_examples.gateway.sandbox.waiting import eventually
from tests.docs.blocks import blocks
from tests.gateway.objects import policy


@pytest.fixture
async def cluster(control_plane):
    async with connect(control_plane.kubeconfig) as cluster:
        yield cluster


@pytest.fixture
def running(cluster, namespace):
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)

        def manager(**settings):
            manager = Manager(cluster, namespace=namespace, install_crds=True)
            listen = "{}:{}".format(*holder.getsockname())
            usual = {"home_namespace": namespace, "agent_listen": listen}
            declare(manager, Settings(service_type="ClusterIP", **usual, **settings), own_crds=True)
            return manager

        yield manager


async def create_gateway(cluster, namespace):
    key = Key(namespace, "web")
    await cluster.create(manifests.gateway_class(namespace))
    await cluster.create(manifests.gateway(key, class_name=namespace))
    return key


async def programmed(cluster, key):
    condition = find_condition((await cluster.get(Gateway, key)).status.conditions, "Programmed")
    return condition and condition.reason


async def test_the_manuals_samples_are_accepted(cluster, namespace, running):
    async def reasons():
        route = await cluster.get(HTTPRoute, "shop", namespace=namespace)
        return [condition.reason for each in route.status.parents for condition in each.conditions]

    (samples,) = blocks("docs/gateway.md", "yaml")
    gateway_class, *others = yaml.safe_load_all(samples)
    async with running():
        await cluster.apply(gateway_class)
        await cluster.create(manifests.service(Key(namespace, "shop")))
        for each in others:
            await cluster.create({**each, "metadata": {**each["metadata"], "namespace": namespace}})
        await eventually(reasons, ["Accepted", "ResolvedRefs"])
        await eventually(lambda: programmed(cluster, Key(namespace, "web")), "Pending")


async def test_a_resync_repairs_a_missed_change(cluster, namespace, running, monkeypatch):
    async def resolved():
        parents = (await cluster.get(HTTPRoute, "r", namespace=namespace)).status.parents
        return [find_condition(each.conditions, "ResolvedRefs").reason for each in parents]

    monkeypatch.setattr(Planner, "watches", lambda self: {})
    async with running(resync=1):
        key = await create_gateway(cluster, namespace)
        await cluster.create(manifests.route("r", key, {"app": 1}))
        await eventually(resolved, ["BackendNotFound"])
        await eventually(lambda: programmed(cluster, key), "Pending")
        await cluster.create(manifests.service(Key(namespace, "app")))
        await eventually(resolved, ["ResolvedRefs"])


async def test_a_users_service_is_never_taken_over(cluster, namespace, running):
    name = Key(namespace, "web-nginx")
    theirs = await cluster.create(manifests.service(name))
    async with running():
        key = await create_gateway(cluster, namespace)
        await eventually(lambda: programmed(cluster, key), "NoResources")
        untouched = await cluster.get(Service, name)
        assert untouched.metadata.resource_version == theirs.metadata.resource_version


async def test_agents_outlive_their_class_and_a_restart_writes_nothing(cluster, namespace, running):
    async def versions():
        kinds = [await cluster.list(cls, namespace=namespace) for cls in (Gateway, Service)]
        deployments = await cluster.list(Deployment, namespace=namespace)
        return [each.metadata.resource_version for kind in kinds for each in kind], [
            (each.metadata.uid, each.metadata.generation) for each in deployments
        ]

    async with running() as manager:
        key = await create_gateway(cluster, namespace)
        await manager.settle()
    service = await cluster.get(Service, Key(namespace, "web-nginx"))
    [address] = (await cluster.get(Gateway, key)).status.addresses
    assert (address.value, service.spec.ports[0].port) == (service.spec.cluster_ip, 80)
    before = await versions()
    await cluster.delete(await cluster.get(GatewayClass, namespace))
    async with running() as manager:
        await manager.settle()
    assert await versions() == before
    assert len(before[1]) == 1


async def test_a_policys_status_follows_its_ca_and_its_routes(cluster, namespace, running):
    async def reasons():
        ancestors = (await cluster.get(BackendTLSPolicy, "p", namespace=namespace)).status.ancestors
        return {each.ancestor_ref.name: [c.reason for c in each.conditions] for each in ancestors}

    named = ObjectMeta(name="p", namespace=namespace)
    async with running():
        key = await create_gateway(cluster, namespace)
        await cluster.create(manifests.service(Key(namespace, "app")))
        route = await cluster.create(manifests.route("r", key, {"app": 1}))
        await cluster.create(replace(policy("p", "app", ca="p"), metadata=named))
        await eventually(reasons, {"web": ["NoValidCACertificate", "InvalidCACertificateRef"]})
        data = {"ca.crt": self_signed(["a.test"]).chain}
        await cluster.create(ConfigMap(metadata=named, data=data))
        await eventually(reasons, {"web": ["Accepted", "ResolvedRefs"]})
        await cluster.delete(route)
        await eventually(reasons, {})
