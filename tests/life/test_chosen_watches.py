"""Watches that a reconcile asks for, and kinds that may never exist."""

import asyncio

import pytest

from informers import Blocked, NotSynced, ObjectMeta, Permission, Unstructured
from informers.api.core_v1 import ConfigMap, Secret
from informers.api.rbac_v1 import Role
from tests.support import Widget, eventually, fetch, probe
from tests.writes.support import login, run_once

MAY_WATCH = [Permission(Secret, "list", "watch")]


def watched(manager):
    families = (each for each in manager.registry.collect() if each.name == "informer_objects")
    return sorted(sample.labels["resource"] for each in families for sample in each.samples)


async def test_it_is_shared_wakes_its_keys_and_stops_with_the_last(admin, fault_proxy):
    manager, seen = admin.manager(listen="127.0.0.1:0"), []

    async def reconcile(obj, ctx):
        if name := obj.data.get("secret"):
            cls = await ctx.cluster.discover(obj.data["kind"])
            informer = await ctx.watch(cls, wake_if=lambda each: each.metadata.name == name)
            seen.append((obj.metadata.name, name in informer))

    manager.controller("c", manager.informer(ConfigMap), reconcile, permissions=MAY_WATCH)
    for name in "ab":
        await admin.create(ConfigMap, name, data={"kind": "secrets", "secret": name})
    async with manager:
        await eventually(lambda: len(seen) == 2)
        assert [each.resource for each in fault_proxy.requests if each.verb == "list"].count(
            "secrets"
        ) == 1
        await admin.create(Secret, "a")
        await manager.settle()
        assert sorted(seen) == [("a", False), ("a", True), ("b", False)]
        _, text = await fetch(manager, "/debug/explain", controller="c", key=str(admin.key("a")))
        assert "It watches Secret in" in text
        await admin.edit(ConfigMap, "a", {"data": None})
        await manager.settle()
        assert watched(manager) == ["configmaps", "secrets"]
        await admin.delete(ConfigMap, "b")
        await manager.settle()
        assert watched(manager) == ["configmaps"]


async def test_its_objects_can_be_children(manager, admin):
    async def reconcile(obj, ctx):
        if obj.data:
            await ctx.watch(Secret)
            await ctx.apply(login(name=obj.data["child"]))

    owns = [manager.informer(Widget)]
    manager.controller("c", manager.informer(ConfigMap), reconcile, owns=owns, prune=True)
    await admin.create(ConfigMap, "owner", data={"child": "first"})
    async with manager:
        await manager.settle()
        await admin.delete(Secret, "first")
        await admin.until(Secret, "first")
        await admin.edit(ConfigMap, "owner", {"data": None})
        await admin.until_gone(Secret, "first")


async def test_a_missing_kind_blocks_the_key_until_it_comes(manager, admin):
    cls = Unstructured.of("chosen.example.com/v1", "Latecomer")

    async def reconcile(obj, ctx):
        await ctx.watch(cls)

    manager.controller("c", manager.informer(Widget), reconcile, condition="Ready")
    await admin.create(Widget, "w")
    async with manager:
        assert (await admin.condition(Widget, "w")).reason == "KindNotServed"
        await admin.define(cls)
        await admin.condition(Widget, "w", lambda ready: ready.status == "True")


async def test_a_forbidden_kind_blocks_the_key_and_not_the_replica(admin, fault_proxy):
    manager = admin.manager(listen="127.0.0.1:0")

    async def reconcile(obj, ctx):
        await ctx.watch(Secret)

    manager.controller("c", manager.informer(Widget), reconcile, condition="Ready")
    denial = fault_proxy.fail(403, resource="secrets")
    await admin.create(Widget, "w")
    async with manager:
        await manager.settle()
        ready = await admin.condition(Widget, "w")
        assert ready.reason == "WatchFailed" and "cannot list secrets" in ready.message
        assert await probe(manager, "/readyz") == "ok"
        denial.lift()
        await admin.condition(Widget, "w", lambda ready: ready.status == "True")


@pytest.mark.parametrize("mode", ["watch", "stream"])
async def test_an_optional_kind_may_come_and_go(admin, caplog, mode):
    cls, seen = Unstructured.of(f"optional-{mode}.example.com/v1", "Monitor"), []
    manager = admin.manager(listen="127.0.0.1:0")
    monitors = manager.informer(cls, optional=True, poll_interval=1, mode=mode)

    async def reconcile(obj, ctx):
        seen.append((monitors.is_served, len(monitors)))
        if monitors.is_served and not seen.count((True, 1)):
            body = {"apiVersion": f"optional-{mode}.example.com/v1", "kind": "Monitor"}
            await ctx.apply({**body, "metadata": {"name": "m"}})

    manager.controller("c", manager.informer(ConfigMap), reconcile, owns=[monitors])
    await admin.create(ConfigMap, "c")
    async with manager:
        await manager.settle()
        await asyncio.sleep(1.2)
        assert (seen, await probe(manager, "/readyz")) == ([(False, 0)], "ok")
        assert "WARNING" not in caplog.text
        await admin.define(cls)
        await eventually(lambda: seen[-1] == (True, 1))
        await admin.kubectl("delete", "crd", f"monitors.optional-{mode}.example.com")
        await eventually(lambda: seen[-1] == (False, 0))
        assert await probe(manager, "/readyz") == "ok"


async def test_a_passing_404_does_not_empty_an_optional_cache(admin, proxied, fault_proxy):
    await admin.create(Widget, "w")
    async with proxied.informer(Widget, namespace=admin.namespace, optional=True) as widgets:
        missing = fault_proxy.fail(404, resource="widgets")
        fault_proxy.drop(verb="watch")
        await eventually(lambda: missing.hits > 2)
        assert len(widgets) == 1 and widgets.is_served


async def test_a_daemon_gives_up_the_watches_of_an_earlier_generation(manager, admin):
    asked = []

    async def run(obj, ctx):
        asked.append(await ctx.watch(Secret, labels=obj.data["labels"]))
        await asyncio.Event().wait()

    manager.daemon("d", manager.informer(ConfigMap), run, permissions=MAY_WATCH)
    await admin.create(ConfigMap, "c", data={"labels": "a"})
    async with manager:
        await eventually(lambda: asked)
        await admin.edit(ConfigMap, "c", {"data": {"labels": "b"}})
        await eventually(lambda: len(asked) == 2)
        with pytest.raises(NotSynced, match="not running"):
            len(asked[0])


async def test_a_daemon_that_asks_again_and_again_keeps_few_filters(manager, admin):
    tested, done = [], asyncio.Event()

    async def run(obj, ctx):
        for _ in range(1000):
            await ctx.watch(Secret, wake_if=lambda secret: tested.append(secret))
        done.set()
        await asyncio.Event().wait()

    manager.daemon("d", manager.informer(ConfigMap), run, permissions=MAY_WATCH)
    await admin.create(ConfigMap, "c")
    async with manager:
        await eventually(done.is_set)
        await admin.create(Secret, "s")
        await manager.settle()
    assert len(tested) < 100


async def test_it_is_enough_for_pruning(manager, admin):
    async def reconcile(obj, ctx):
        await ctx.watch(Secret)
        await ctx.apply(login(name=obj.data["child"]))

    needs = [Permission(Secret, "list", "watch", "get", "create", "patch", "delete")]
    manager.controller("c", manager.informer(ConfigMap), reconcile, prune=True, permissions=needs)
    await admin.create(ConfigMap, "owner", data={"child": "first"})
    async with manager:
        await manager.settle()
        await admin.edit(ConfigMap, "owner", {"data": {"child": "second"}})
        await manager.settle()
    assert await admin.get(Secret, "second") and not await admin.get(Secret, "first")


def composer(manager, *children, **selectors):
    async def reconcile(obj, ctx):
        for child in children:
            await ctx.watch(type(child), **selectors)
        await asyncio.gather(*map(ctx.apply, children))

    needs = [Permission(Secret, "list", "watch", "get", "create", "patch", "delete")]
    manager.controller("c", manager.informer(Widget), reconcile, prune=True, permissions=needs)
    return manager


async def test_children_whose_watch_is_dropped_during_a_restart_are_pruned(admin, fault_proxy):
    async def left_after(*children, **selectors):
        await run_once(composer(admin.manager(), *children, **selectors))
        lists = [await admin.cluster.list(c, namespace=admin.namespace) for c in (Secret, Role)]
        return [each.metadata.name for found in lists for each in found]

    async def note():
        return (await admin.get(Widget, "w")).metadata.annotations.get("children.informers/c")

    role, labelled = Role(metadata=ObjectMeta(name="role")), login(name="new", labels={"a": "b"})
    await admin.create(Widget, "w")
    await admin.create(Role, "users")
    assert await left_after(login(), role) == ["login", "role", "users"]
    assert await note() == '[{"resource":"roles.rbac.authorization.k8s.io"},{"resource":"secrets"}]'
    assert {each.status for each in fault_proxy.writes} <= {200, 201}
    fault_proxy.writes.clear()
    await left_after(login(), role)
    assert fault_proxy.writes == []
    assert await left_after(labelled, labels="a=b") == ["new", "users"]
    assert await note() == '[{"resource":"secrets","labels":"a=b"}]'
    with fault_proxy.fail(403, resource="secrets"):
        assert await left_after() == ["new", "users"]
    assert (await left_after(), await note()) == (["users"], None)


@pytest.mark.parametrize(
    "note", ["{", '[{"resource":"gone.example.com"},{"resource":"secrets","labels":"a in"}]']
)
async def test_a_faulty_note_of_children_stops_nothing(manager, admin, note, caplog):
    await admin.create(Widget, "w", {"annotations": {"children.informers/c": note}})
    await run_once(composer(manager, login()))
    stored = (await admin.get(Widget, "w")).metadata.annotations
    assert stored == {"children.informers/c": '[{"resource":"secrets"}]'} and not caplog.text


async def test_a_watch_that_is_only_read_is_not_noted(manager, admin):
    async def reconcile(obj, ctx):
        await ctx.watch(Secret)
        await ctx.apply(login())

    owns = [manager.informer(Secret)]
    manager.controller("c", manager.informer(Widget), reconcile, owns=owns, prune=True)
    await admin.create(Widget, "w")
    await run_once(manager)
    assert await admin.get(Secret, "login")
    assert not (await admin.get(Widget, "w")).metadata.annotations


async def test_a_blocked_pass_does_not_lose_the_children_to_prune(manager, admin):
    async def reconcile(obj, ctx):
        if obj.data["step"] == "make":
            await ctx.watch(Secret)
            await ctx.apply(login())
        elif obj.data["step"] == "wait":
            raise Blocked("Waiting")

    owns = [manager.informer(Widget)]
    manager.controller("c", manager.informer(ConfigMap), reconcile, owns=owns, prune=True)
    await admin.create(ConfigMap, "owner", data={"step": "make"})
    async with manager:
        for step in ("wait", "drop"):
            await manager.settle()
            assert await admin.get(Secret, "login")
            await admin.edit(ConfigMap, "owner", {"data": {"step": step}})
        await manager.settle()
    assert await admin.get(Secret, "login") is None
