import asyncio
from collections.abc import Mapping
from typing import Literal

import pytest
from prometheus_client import generate_latest

from informers import (
    Forbidden,
    InvalidObject,
    Key,
    NotSynced,
    ObjectMeta,
    Resource,
    connect,
    replace,
)
from informers.api.core_v1 import ConfigMap, ServiceAccount
from tests.support import config_map, eventually

OURS = {"test": "yes"}


async def take(changes, count):
    async with asyncio.timeout(45):
        found = [await anext(changes) for _ in range(count)]
    return [(change.type, change.key.name) for change in found]


async def test_initial_objects_come_first_then_changes(cluster, namespace):
    a = await cluster.create(config_map(namespace, "a", OURS, colour="red"))
    async with cluster.informer(ConfigMap, namespace=namespace, labels=OURS) as maps:
        by_colour, changes = maps.index(lambda each: [each.data["colour"]]), maps.changes()
        assert (len(maps), maps.get("a"), by_colour.get("red")) == (1, a, [a])
        assert (await anext(changes)).initial
        blue = await cluster.patch(a, {"data": {"colour": "blue"}})
        change = await anext(changes)
        assert (change.type, change.old, change.object) == ("MODIFIED", a, blue)
        assert (by_colour.get("red"), by_colour.keys_for("blue")) == ([], [a.key])
        await cluster.delete(a)
        assert await take(changes, 1) == [("DELETED", "a")]
    assert [change async for change in changes] == []
    with pytest.raises(NotSynced):
        len(maps)


async def test_a_busy_subscriber_gets_the_net_change(cluster, namespace):
    kept, replaced = [await cluster.create(config_map(namespace, name, OURS)) for name in "ab"]
    async with cluster.informer(ConfigMap, namespace=namespace, labels=OURS) as maps:
        changes = maps.changes()
        await take(changes, 2)
        for count in range(5):
            kept = await cluster.patch(kept, {"data": {"n": str(count)}})
        await cluster.delete(await cluster.create(config_map(namespace, "brief", OURS)))
        await cluster.delete(replaced)
        await cluster.create(config_map(namespace, "b", OURS, new="yes"))
        await maps.wait_for("b", lambda each: each.data, timeout=45)
        assert await take(changes, 3) == [("MODIFIED", "a"), ("DELETED", "b"), ("ADDED", "b")]


async def test_users_share_one_watch_and_leave_nothing(proxied, fault_proxy, namespace):
    tasks = asyncio.all_tasks()
    async with proxied.informer(ConfigMap, namespace=namespace, labels="a=b,c=d"):
        async with proxied.informer(ConfigMap, namespace=namespace, labels={"c": "d", "a": "b"}):
            pass
        assert b"informer_objects{" in generate_latest(proxied.registry)
    assert [request.verb for request in fault_proxy.requests] == ["list", "watch"]
    assert asyncio.all_tasks() == tasks
    assert b"informer_" not in generate_latest(proxied.registry)


async def test_resync_reaches_only_the_informer_that_asked(cluster, namespace):
    a = await cluster.create(config_map(namespace, "a", OURS))
    where = {"namespace": namespace, "labels": OURS}
    async with (
        cluster.informer(ConfigMap, resync=1, **where) as often,
        cluster.informer(ConfigMap, **where) as never,
    ):
        replays, quiet = often.changes(), never.changes()
        await anext(replays)
        change = await anext(replays)
        assert change.old is change.object
        await cluster.create(config_map(namespace, "b", OURS))
        await cluster.patch(a, {"data": {"a": "b"}})
        assert await take(quiet, 2) == [("ADDED", "a"), ("ADDED", "b")]


async def test_a_relist_reports_what_happened_in_the_gap(cluster, proxied, fault_proxy, namespace):
    gone, reborn, _ = [await cluster.create(config_map(namespace, name, OURS)) for name in "abc"]
    async with proxied.informer(ConfigMap, namespace=namespace, labels=OURS) as maps:
        changes, untouched = maps.changes(), maps.get("c")
        await take(changes, 3)
        fault_proxy.stall(times=0)
        await cluster.delete(gone)
        await cluster.delete(reborn)
        await cluster.create(config_map(namespace, "b", OURS))
        fault_proxy.expire()
        assert await take(changes, 3) == [("DELETED", "a"), ("DELETED", "b"), ("ADDED", "b")]
        assert maps.get("c") is untouched


async def test_an_object_that_does_not_fit_is_set_aside(cluster, namespace):
    class Picky(Resource, api="v1", kind="ConfigMap"):
        data: Mapping[str, Literal["good"]] = {}

    spoiled = await cluster.create(config_map(namespace, "spoiled", OURS, a="good"))
    await cluster.create(config_map(namespace, "bad", OURS, a="bad"))
    async with cluster.informer(Picky, namespace=namespace, labels=OURS) as maps:
        spoiled = await cluster.patch(spoiled, {"data": {"a": "bad"}})
        await eventually(lambda: Key(namespace, "spoiled") in maps.set_aside)
        assert maps.get("spoiled").data == {"a": "good"}
        with pytest.raises(InvalidObject, match=r"bad does not fit the class Picky: data"):
            maps.get("bad")
        await cluster.patch(spoiled, {"data": {"a": None}})
        await maps.wait_for("spoiled", lambda each: not each.data, timeout=45)
        assert list(maps.set_aside) == [Key(namespace, "bad")]


async def test_metadata_only_and_transformed_caches(cluster, namespace):
    class Name(Resource, api="v1", kind="ConfigMap"):
        pass

    def sizes(each):
        return replace(each, data={name: str(len(value)) for name, value in each.data.items()})

    await cluster.create(config_map(namespace, "a", k="four"))
    async with (
        cluster.informer(Name, namespace=namespace) as names,
        cluster.informer(ConfigMap, namespace=namespace, transform=sizes) as maps,
    ):
        await cluster.create(config_map(namespace, "b", k="three"))
        assert (await names.wait_for("b", timeout=45)).metadata.uid
        assert (await maps.wait_for("b", timeout=45)).data == {"k": "5"}
        assert maps.get("a").data == {"k": "4"}


async def test_entering_a_forbidden_informer_says_what_is_missing(
    cluster, control_plane, namespace
):
    await cluster.create(ServiceAccount(metadata=ObjectMeta(name="nobody", namespace=namespace)))
    async with connect(control_plane.kubeconfig_for(namespace, "nobody")) as weak:
        with pytest.raises(Forbidden, match=f"list configmaps in namespace '{namespace}'"):
            async with weak.informer(ConfigMap, namespace=namespace):
                pass
