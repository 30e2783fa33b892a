"""Informers against the real API server, through the fault proxy."""

import asyncio
import contextlib
import itertools

import pytest

from informers import (
    Forbidden,
    Manager,
    NotSynced,
    ObjectMeta,
    Resource,
    Struct,
    Unstructured,
    connect,
)
from informers.api.coordination_v1 import Lease
from informers.api.core_v1 import ConfigMap
from informers.client import api
from informers.testing import ControlPlane
from tests.faults.support import Ledger, state_of
from tests.support import config_map, eventually, total

OURS = {"test": "yes"}


def count(proxy, verb):
    return sum(request.verb == verb for request in proxy.requests)


async def converges(informer, ledger, cluster, cls=ConfigMap, **where):
    wanted = state_of(await cluster.list(cls, **where))
    await eventually(lambda: state_of(informer) == ledger.state() == wanted, timeout=90)
    await eventually(lambda: informer.problem is None)


FAULTS = {
    "clean close": lambda proxy: proxy.drop(clean=True, times=2),
    "429": lambda proxy: (proxy.throttle(1, times=1), proxy.drop()),
    "5xx": lambda proxy: (proxy.fail(503, times=1), proxy.fail(500, times=2), proxy.drop()),
    "410 event": lambda proxy: proxy.expire("event"),
    "410 status": lambda proxy: proxy.expire("status"),
}


@pytest.mark.parametrize("fault", FAULTS)
async def test_deletes_and_recreations_in_a_gap(cluster, proxied, fault_proxy, namespace, fault):
    where = {"namespace": namespace, "labels": OURS}
    gone, reborn = [await cluster.create(config_map(namespace, name, OURS)) for name in "ab"]
    async with proxied.informer(ConfigMap, **where) as maps, Ledger().following(maps) as ledger:
        fault_proxy.stall(times=0)
        await cluster.delete(gone)
        await cluster.delete(reborn)
        await cluster.create(config_map(namespace, "b", OURS))
        FAULTS[fault](fault_proxy)
        await converges(maps, ledger, cluster, **where)
    assert ledger.events[2:] == [("DELETED", "a"), ("DELETED", "b"), ("ADDED", "b")]
    assert len(fault_proxy.requests) <= 7


async def test_a_six_megabyte_line(cluster, proxied, fault_proxy, namespace):
    async with proxied.informer(ConfigMap, namespace=namespace) as maps:
        big = await cluster.create(config_map(namespace, "big", text="<" * 10**6))
        assert (await maps.wait_for("big", timeout=45)).data == {"text": "<" * 10**6}
    await cluster.delete(big)
    assert count(fault_proxy, "list") == 1


async def test_paging_past_expired_tokens(cluster, proxied, fault_proxy, namespace, monkeypatch):
    monkeypatch.setattr(api, "PAGE_SIZE", 2)
    made = [await cluster.create(config_map(namespace, name, OURS)) for name in "abcde"]
    for times, lists in [(1, 2 + 3), (None, 2 + 2 + 1)]:
        fault_proxy.requests.clear()
        with fault_proxy.expire(verb="list", times=times):
            async with proxied.informer(ConfigMap, namespace=namespace, labels=OURS) as maps:
                assert state_of(maps) == state_of(made)
        assert lists <= count(fault_proxy, "list") <= lists + 1  # the last page may be empty


async def test_two_hundred_open_watches_hold_up_no_write(control_plane, namespace):
    async with connect(control_plane.kubeconfig) as cluster, contextlib.AsyncExitStack() as stack:
        informers = [
            cluster.informer(ConfigMap, namespace=namespace, labels=f"n!={number}")
            for number in range(200)
        ]
        await asyncio.gather(*map(stack.enter_async_context, informers))
        async with asyncio.timeout(35):  # before any watch has ended and freed its connection
            await cluster.create(config_map(namespace, "a"))
            async with Manager(cluster, lease=f"{namespace}/busy"):
                leases = await stack.enter_async_context(
                    cluster.informer(Lease, namespace=namespace)
                )
                held = await leases.wait_for("busy", lambda lease: lease.spec.holder_identity)
                await leases.wait_for(
                    "busy", lambda lease: lease.spec.renew_time > held.spec.renew_time
                )
        for informer in informers:
            await informer.wait_for("a", timeout=45)


async def test_a_role_that_cannot_watch_can_poll(cluster, control_plane, namespace):
    rbac = {"apiVersion": "rbac.authorization.k8s.io/v1"}
    rbac["metadata"] = {"name": "lister", "namespace": namespace}
    rules = [{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["list"]}]
    subjects = [{"kind": "ServiceAccount", "name": "lister", "namespace": namespace}]
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "lister"}
    await cluster.create({**rbac, "kind": "Role", "rules": rules})
    await cluster.create({**rbac, "kind": "RoleBinding", "subjects": subjects, "roleRef": role})

    async def may_list():
        with contextlib.suppress(Forbidden):
            return await lister.list(ConfigMap, namespace=namespace)

    a = await cluster.create(config_map(namespace, "a"))
    async with connect(control_plane.kubeconfig_for(namespace, "lister")) as lister:
        await eventually(may_list)
        with pytest.raises(Forbidden, match=f"watch configmaps in namespace '{namespace}'"):
            await lister.informer(ConfigMap, namespace=namespace).__aenter__()
        async with lister.informer(
            ConfigMap, namespace=namespace, mode="poll", poll_interval=1
        ) as maps:
            await cluster.delete(a)
            await maps.wait_for_deletion("a", timeout=45)
            assert maps.problem is None


def crd(group, **extra):
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"things.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": "Thing", "plural": "things"},
            "versions": [{**version, **extra}],
        },
    }


async def test_a_crd_that_is_late_changed_deleted_and_back(cluster, proxied, namespace):
    group, numbers = f"{namespace}.example.com", itertools.count()

    class Spec(Struct):
        size: int = 0

    class Thing(Resource, api=f"{group}/v1"):
        spec: Spec = Spec()

    async def create():
        with contextlib.suppress(Exception):  # until the server has caught up with its CRD
            metadata = ObjectMeta(namespace=namespace, name=f"t{next(numbers)}")
            return await cluster.create(Thing(metadata=metadata))

    with pytest.raises(NotSynced, match="the server does not serve things"):
        await proxied.informer(Thing, sync_timeout=0.5).__aenter__()
    things = proxied.informer(Thing, namespace=namespace)
    entering = asyncio.create_task(things.__aenter__())
    await cluster.apply(crd(group))
    async with Ledger().following(await entering) as ledger:
        await eventually(create)
        definition = await cluster.apply(crd(group, subresources={"status": {}}))
        await eventually(create)
        await converges(things, ledger, cluster, Thing)
        assert len(things) == 2

        # Legal, and several times deeper than Python 3.11 can decode.
        deep = await eventually(create)
        body = b'{"spec":{"tree":' + b"[" * 5000 + b"]" * 5000 + b"}}"
        merge = {"body": body, "content_type": "application/merge-patch+json"}
        await cluster.connection.api.transport.request(
            cluster.connection.api.call("patch", Thing.__resource_type__, deep.key, **merge)
        )
        await things.wait_for((await eventually(create)).key, timeout=45)
        async with proxied.informer(Unstructured.of(f"{group}/v1", "Thing")) as listed:
            assert len({each.key for each in listed} | listed.set_aside.keys()) == 4
        await cluster.delete(deep)

        await cluster.delete(definition)
        await eventually(lambda: not things and not ledger.objects)
        await eventually(lambda: is_gone(cluster, definition))
        definition = await cluster.apply(crd(group))
        await eventually(create)
        await converges(things, ledger, cluster, Thing)
    await things.__aexit__()
    await cluster.delete(definition)


async def is_gone(cluster, obj):
    return not await cluster.list(type(obj), fields={"metadata.name": obj.metadata.name})


async def test_streaming_falls_back_where_the_server_cannot(cluster, namespace):
    await cluster.create(config_map(namespace, "a"))
    async with cluster.informer(ConfigMap, namespace=namespace, mode="stream") as maps:
        assert "a" in maps
        await cluster.create(config_map(namespace, "b"))
        await maps.wait_for("b", timeout=45)


async def test_streaming_without_a_watch_cache_and_through_a_restart():
    flags = ["--watch-cache=false", "--feature-gates=WatchList=true"]
    async with (
        ControlPlane(apiserver_flags=flags, controller_manager=False) as plane,
        connect(plane.kubeconfig) as cluster,
        connect(plane.kubeconfig) as reader,
    ):
        a = await cluster.create(config_map("default", "a"))
        async with (
            reader.informer(ConfigMap, namespace="default", mode="stream") as maps,
            Ledger().following(maps) as ledger,
        ):
            assert list(maps) == [a]
            if plane._version >= "1.34":  # older ones stream only from their watch cache
                assert total(reader.registry, "rest_client_requests_total") == 1
            await plane.kill_api_server()
            await plane.start_api_server()
            await cluster.delete(a)
            await cluster.create(config_map("default", "a", again="yes"))
            await converges(maps, ledger, cluster, namespace="default")
        assert [type for type, _ in ledger.events] == ["ADDED", "DELETED", "ADDED"]
