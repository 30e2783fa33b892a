"""`ctx.apply` repairs every change to a field that it set, and otherwise stays quiet."""

from collections.abc import Mapping
from typing import Any

import pytest
from kubernetes_asyncio.client import V1ConfigMap, V1ObjectMeta

from informers import Key, ObjectMeta, Resource, Struct, Unstructured, replace, to_dict
from informers.api.core_v1 import ConfigMap
from tests.support import Widget, config_map, install, widget


class ChartSpec(Struct):
    values: Mapping[str, Any] = {}


class Chart(Resource, api="tests.example.com/v1"):
    spec: ChartSpec


def add(path, value):
    return {"op": "add", "path": path, "value": value}


def remove(path):
    return {"op": "remove", "path": path}


SELECTOR = {"matchLabels": {"app": "a"}}
CONTAINER = {
    "name": "c",
    "image": "i",
    "args": [],
    "env": [],
    "resources": {"limits": {"cpu": 0.5}},
}
TEMPLATE = {"metadata": {"labels": {"app": "a"}}, "spec": {"containers": [CONTAINER]}}
DNS = [{"name": "tcp", "port": 53}, {"name": "udp", "port": 53, "protocol": "UDP"}]
READ_PODS = {"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}
CHILDREN = {
    ("v1", "Service"): ({"spec": {"ports": DNS}}, [remove("/spec/ports/0")]),
    ("rbac.authorization.k8s.io/v1", "Role"): ({"rules": []}, [add("/rules", [READ_PODS])]),
    ("networking.k8s.io/v1", "NetworkPolicy"): (
        {"spec": {"podSelector": {}, "ingress": [], "policyTypes": ["Ingress"]}},
        [add("/spec/podSelector", SELECTOR), add("/spec/ingress", [{}])],
    ),
    ("v1", "PodTemplate"): (
        {"template": TEMPLATE},
        [add("/template/spec/containers/0/args", ["x"])],
    ),
    ("tests.example.com/v1", "Chart"): (
        {"spec": {"values": {"image": {"tag": "1"}, "extra": {}}}},
        [add("/spec/values/image/tag", "2"), remove("/spec/values/image/tag")],
    ),
}


def applies(fault_proxy):
    return [write for write in fault_proxy.writes if write.query.get("force")]


def declare(manager, reconcile, *owned, **options):
    owns = [manager.informer(cls) for cls in owned]
    return manager.controller("c", manager.informer(Widget), reconcile, owns=owns, **options)


async def again(manager, controller, namespace):
    controller.enqueue(Key(namespace, "w"))
    await manager.settle()


async def test_drift_is_repaired_where_ownership_is_ambiguous(
    manager, cluster, fault_proxy, namespace
):
    async def reconcile(obj, ctx):
        for (api, kind), (body, _) in CHILDREN.items():
            await ctx.apply({"apiVersion": api, "kind": kind, "metadata": {"name": "x"}, **body})

    await install(cluster, Chart)
    controller = declare(manager, reconcile, *(Unstructured.of(*kind) for kind in CHILDREN))
    await cluster.create(widget(namespace))
    async with manager:
        await manager.settle()
        await again(manager, controller, namespace)
        assert len(applies(fault_proxy)) == len(CHILDREN)
        for kind, (_, changes) in CHILDREN.items():
            for change in changes:
                before = await cluster.get(Unstructured.of(*kind), Key(namespace, "x"))
                fault_proxy.writes.clear()  # first, as the repair may outrun the patch's answer
                await cluster.patch(before, [change])
                await manager.settle()
                after = await cluster.get(type(before), before.key)
                assert (after.content, len(applies(fault_proxy))) == (before.content, 1), change


async def test_an_empty_list_that_others_fill_costs_one_apply(
    manager, cluster, fault_proxy, namespace
):
    async def reconcile(obj, ctx):
        await ctx.apply(ConfigMap(metadata=ObjectMeta(name="x", finalizers=())))

    controller = declare(manager, reconcile, ConfigMap)
    await cluster.create(widget(namespace))
    async with manager:
        await manager.settle()
        child = await cluster.get(ConfigMap, Key(namespace, "x"))
        await cluster.patch(child, {"metadata": {"finalizers": ["example.com/theirs"]}})
        await manager.settle()
        await again(manager, controller, namespace)
    assert len(applies(fault_proxy)) == 2


async def test_a_child_that_came_from_the_server_can_be_applied_again(
    manager, cluster, fault_proxy, namespace
):
    async def reconcile(obj, ctx):
        child = cached.get(Key(namespace, "x")) or config_map(namespace, "x")
        await ctx.apply(replace(child, data={"a": "1"}))

    cached = manager.informer(ConfigMap)
    declare(manager, reconcile, ConfigMap)
    await cluster.create(widget(namespace))
    async with manager:
        await manager.settle(10)
    assert len(applies(fault_proxy)) <= 2


class ChartName(Resource, api="tests.example.com/v1", kind="Chart"):
    pass


MODEL = V1ConfigMap(metadata=V1ObjectMeta(name="x"), data={"a": "1"})


@pytest.mark.parametrize(
    ("child", "owned", "field"),
    [
        (MODEL, V1ConfigMap, "data"),
        (MODEL, ConfigMap, "data"),
        (Chart(metadata=ObjectMeta(name="x"), spec=ChartSpec(values={"a": 1})), ChartName, "spec"),
    ],
)
async def test_a_child_comes_back_as_its_own_class(
    manager, cluster, fault_proxy, namespace, child, owned, field
):
    results = []

    async def reconcile(obj, ctx):
        results.append(None)
        results[-1] = await ctx.apply(child)

    await install(cluster, Chart)
    controller = declare(manager, reconcile, owned)
    await cluster.create(widget(namespace))
    async with manager:
        await manager.settle()
        await again(manager, controller, namespace)
    assert {type(each) for each in results} == {type(child)}
    assert to_dict(results[-1])[field] == to_dict(child)[field]
    assert len(applies(fault_proxy)) == 1
