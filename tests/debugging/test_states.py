"""Every state that a key can be in, on a real control plane."""

import asyncio

import pytest

from informers import Blocked, Key, Manager, Resource, Struct, Terminal
from informers.api.core_v1 import ConfigMap
from tests.support import Widget, config_map, eventually, widget
from workqueue import Exponential


async def nothing(obj, ctx):
    pass


async def test_triggers_and_writes_are_told_in_order(manager, cluster, namespace, ask):
    async def reconcile(obj, ctx):
        await ctx.apply(config_map(namespace, "child", size=str(obj.spec.size)))

    await cluster.create(widget(namespace))
    manager.controller("c", manager.informer(Widget), reconcile, owns=[manager.informer(ConfigMap)])
    async with manager:
        await manager.settle()
        found = await ask(manager).until("w", "idle", attempts=2)
        echo, first = found["history"]
        assert first["triggers"] == ["the first pass over the cache"]
        assert first["writes"] == [f"apply ConfigMap {namespace}/child"]
        assert echo["triggers"] == [f"ConfigMap {namespace}/child was added by its own write"]
        assert (echo["result"], echo["writes"], found["next_run_seconds"]) == ("success", [], None)

        await cluster.delete(config_map(namespace, "child"))
        repair = (await ask(manager).until("w", "idle", attempts=4))["history"][1]
        assert repair["triggers"] == [f"ConfigMap {namespace}/child was deleted"]


async def test_each_outcome_says_what_happens_next(manager, cluster, namespace, ask):
    async def reconcile(obj, ctx):
        match obj.metadata.name:
            case "blocked":
                raise Blocked("ConfigMapMissing", "settings")
            case "terminal":
                raise Terminal("BadSize", "too big")
            case "failing":
                raise ValueError("no luck")
        ctx.requeue_after(600)

    for name in ("blocked", "terminal", "failing", "periodic"):
        await cluster.create(widget(namespace, name))
    manager.controller("c", manager.informer(Widget), reconcile, limiter=Exponential(300))
    async with manager:
        questions = ask(manager)
        blocked = await questions.until("blocked", "blocked")
        assert blocked["summary"].endswith("when something changes. ConfigMapMissing: settings")
        terminal = await questions.until("terminal", "terminal")
        assert terminal["summary"].endswith("only when something changes. BadSize: too big")
        periodic = await questions.until("periodic", "scheduled")
        assert periodic["next_triggers"] == ["the time given to ctx.requeue_after"]
        failing = await questions.until("failing", "backing_off")
        assert "failed once, and is retried in 5 min. ValueError: no luck" in failing["summary"]
        assert 200 < failing["next_run_seconds"] <= 300
        assert failing["history"][0]["raised_at"]["function"] == "reconcile"

        stored = await cluster.get(Widget, Key(namespace, "failing"))
        await cluster.patch(stored, {"spec": {"size": 2}})
        failing = await questions.until("failing", "backing_off", failures_in_a_row=2)
        assert failing["history"][0]["triggers"] == [f"Widget {namespace}/failing was modified"]

        await cluster.delete(widget(namespace, "blocked"))
        await questions.until("blocked", "deleted")
        overview = await questions.overview()
        assert {each["state"] for each in overview["attention"]} == {"terminal", "backing_off"}
        assert overview["controllers"][0]["delayed"] == overview["attention_total"] == 2


async def call_the_database():
    await asyncio.Event().wait()


async def in_a_group():
    async with asyncio.TaskGroup() as group:
        group.create_task(call_the_database())


@pytest.mark.parametrize(
    "hang",
    [
        call_the_database,
        in_a_group,
        lambda: asyncio.gather(asyncio.sleep(0), call_the_database()),
        lambda: asyncio.wait_for(call_the_database(), 600),
    ],
    ids=["directly", "task group", "gather", "wait_for"],
)
async def test_a_running_key_shows_where_it_awaits(cluster, namespace, ask, hang):
    async def reconcile(key, ctx):
        await hang()

    manager = Manager(cluster, listen="127.0.0.1:0", grace_period=0)
    controller = manager.key_controller("c", reconcile)
    for name in ("first", "second"):
        controller.enqueue(Key(namespace, name))
    async with manager:
        found = await ask(manager).until("first", "running")
        assert found["summary"].endswith("in call_the_database.")
        assert found["awaiting"][0]["code"] == "await hang()"
        assert "await asyncio.Event().wait()" in [frame["code"] for frame in found["awaiting"]]
        assert found["running"]["duration_seconds"] > 0
        assert found["running"]["triggers"] == ["a call of enqueue()"]
        assert "1 of 1 are busy" in (await ask(manager).until("second", "queued"))["summary"]


async def test_a_key_waiting_for_its_write_names_it(cluster, proxied, fault_proxy, namespace, ask):
    async def reconcile(key, ctx):
        await ctx.cluster.create(config_map(namespace, "made"))
        ctx.requeue_after(0)

    manager = Manager(proxied, namespace=namespace, listen="127.0.0.1:0")
    manager.informer(ConfigMap)
    controller = manager.key_controller("c", reconcile)
    async with manager:
        fault_proxy.stall(verb="watch")
        controller.enqueue(Key(namespace, "k"))
        found = await ask(manager).until("k", "awaiting_own_writes")
        assert f"ConfigMap in {namespace} to show its own write: create" in found["summary"]


class Numbers(Resource, api="v1", kind="ConfigMap"):
    class Data(Struct):
        size: int = 0

    data: Data = Data()


async def test_keys_that_are_not_reconciled_say_why(manager, cluster, namespace, ask):
    await cluster.create(config_map(namespace, "odd", size="large"))
    held = await cluster.create(config_map(namespace, "held"))
    await cluster.patch(held, {"metadata": {"finalizers": ["example.com/other"]}})
    await cluster.delete(config_map(namespace, "held"))
    await cluster.create(config_map(namespace, "filtered"))
    manager.controller("c", manager.informer(Numbers), nothing, when=lambda change: False)
    async with manager:
        for key, state, words in [
            ("odd", "set_aside", "does not fit the class Numbers: data.size"),
            ("held", "deleted", "waits for the finalizers example.com/other"),
            ("filtered", "idle", "`when=` has never let it through"),
            ("absent", "unknown", "has no object of that name"),
            ("elsewhere/x", "unknown", "does not watch the namespace elsewhere"),
            ("/x", "unknown", "is NAMESPACE/NAME"),
        ]:
            found = await ask(manager).explain(key)
            assert found["state"] == state
            assert words in found["summary"]
        (informer,) = (await ask(manager).overview())["informers"]
        assert [each["key"] for each in informer["set_aside"]] == [f"{namespace}/odd"]


async def test_a_key_waits_for_the_caches_of_its_namespace(proxied, fault_proxy, namespace, ask):
    manager = Manager(proxied, listen="127.0.0.1:0", preflight=False)
    source = manager.informer(ConfigMap, namespaces=[namespace])
    manager.key_controller("c", nothing, source=source).enqueue(Key(namespace, "k"))
    fault_proxy.fail(403)
    async with manager:
        summary = (await ask(manager).until("k", "not_started"))["summary"]
        assert summary.startswith(f"It waits for the cache of ConfigMap in {namespace}")
        assert summary.endswith("(403)")


async def test_a_controller_whose_cache_is_empty_has_not_started(
    proxied, fault_proxy, namespace, ask
):
    manager = Manager(proxied, namespace=namespace, listen="127.0.0.1:0", preflight=False)
    manager.controller("c", manager.informer(ConfigMap), nothing)
    fault_proxy.fail(503)
    running = asyncio.create_task(manager.run())

    async def has_an_error():
        informers = manager.url and (await ask(manager).overview())["informers"]
        return informers and informers[0]["last_error"] and informers[0]

    try:
        informer = await eventually(has_an_error)
        assert (informer["state"], informer["last_error"][-5:]) == ("syncing", "(503)")
        assert (await ask(manager).explain("any"))["state"] == "not_started"
    finally:
        manager.stop()
        await running


@pytest.mark.parametrize("shards", [{}, {"shards": 1}])
async def test_another_replicas_key_names_that_replica(cluster, namespace, ask, shards):
    def replica():
        lease = f"{namespace}/lock"
        manager = Manager(cluster, namespace=namespace, listen="127.0.0.1:0", lease=lease, **shards)
        manager.controller("c", manager.informer(ConfigMap), nothing)
        return manager

    await cluster.create(config_map(namespace, "one"))
    async with replica() as first:
        await ask(first).until("one", "idle", attempts=1)
        owners = (await ask(first).overview())["ownership"]
        async with replica() as second:
            if not shards:
                found = await ask(second).until("one", "other_replica")
                assert f"Ask the replica {owners['identity']}," in found["summary"]
            else:
                await eventually(lambda: one_names_a_shard(ask(first), ask(second)))


async def one_names_a_shard(*replicas):
    found = [await each.explain("one") for each in replicas]
    return sum("which holds its shard, 0" in each["summary"] for each in found) == 1
