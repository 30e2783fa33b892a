import asyncio
import contextlib

import pytest
import yaml
from click.testing import CliRunner
from kubernetes_asyncio.client import V1Secret

from informers import Key, ObjectMeta, controller_reference, to_dict
from informers.api.core_v1 import ConfigMap, Secret
from tests.scaling.support import Replica, create_parents, parent, shard_of
from tests.support import Widget, config_map, eventually, install, main, widget

SHARDS = 4


@pytest.fixture
def replica(fault_proxy, namespace):
    return lambda reconcile=None, **options: Replica(
        fault_proxy.kubeconfig, namespace, reconcile, **{"shards": SHARDS, **options}
    )


@contextlib.asynccontextmanager
async def evenly(one, other):
    async with one.manager, other.manager:
        await eventually(lambda: len(one.shards) == len(other.shards) == SHARDS // 2)
        yield


def share_of(replica, namespace, names):
    return {name for name in names if shard_of(Key(namespace, name), SHARDS) in replica.shards}


def owners(obj):
    return [each.uid for each in obj.metadata.owner_references]


def cached(informer):
    return {obj.metadata.name for obj in informer}


async def test_each_replica_caches_and_reconciles_its_share_and_children_follow(
    replica, fault_proxy, cluster, namespace
):
    async def reconcile(obj, ctx):
        name = f"child-of-{obj.metadata.name}"
        await ctx.apply(Secret(metadata=ObjectMeta(name=name), string_data={"a": "b"}))

    pair, started = [replica(reconcile), replica(reconcile)], []
    for each in pair:

        async def once():
            started.append(1)

        each.children, each.whole = each.manager.informer(Secret), each.manager.informer(ConfigMap)
        each.declare(owns=[each.children]).manager.task("once", once)
    one, other = pair
    await cluster.create(Secret(metadata=ObjectMeta(namespace=namespace, name="nobodys")))
    async with one.manager:
        async with other.manager:
            await eventually(lambda: len(one.shards) == len(other.shards) == 2)
            names = await create_parents(cluster, namespace, 30)
            for each in pair:
                await each.manager.settle()
                own = share_of(each, namespace, names)
                assert cached(each.parents) == set(each.reconciled) == own
                assert cached(each.children) == {"nobodys", *(f"child-of-{name}" for name in own)}
                assert cached(each.whole) >= set(names)
                held = [each.metric("shard_held", shard=str(n)) for n in range(SHARDS)]
                assert held == [shard["held_here"] for shard in await each.ownership("shards")]
                assert each.metric("shard_members") == 2
            assert {each["holder"] for each in await one.ownership("shards")} == {
                await each.ownership("identity") for each in pair
            }
            name = min(other.reconciled)
            await cluster.delete(other.children.get(f"child-of-{name}"))
            await eventually(lambda: cluster.list(Secret, fields=f"metadata.name=child-of-{name}"))
            await other.manager.settle()
            before = one.reconciled.copy()
            fault_proxy.writes.clear()
        await eventually(lambda: set(one.reconciled) == set(names))
        await one.manager.settle()
        assert {name: one.reconciled[name] for name in before} == before
        assert {write.resource for write in fault_proxy.writes} == {"leases"}
    assert started == [1]


async def test_a_shard_is_drained_before_it_moves_and_its_objects_are_not_deleted(
    replica, cluster, namespace
):
    finish, running, seen_missing = asyncio.Event(), {}, []
    one, other = replica(), replica()
    for each in (one, other):

        async def reconcile(key, ctx, each=each):
            assert running.setdefault(key, each) is each
            seen_missing.extend([] if each.parents.get(key) else [key.name])
            await finish.wait()
            del running[key]
            each.reconciled[key.name] += 1

        each.manager.key_controller("keys", reconcile, source=each.parents, workers=40)
    names = await create_parents(cluster, namespace, 40)
    async with one.manager:
        await eventually(lambda: len(running) == 40)
        async with other.manager:
            await eventually(lambda: one.metric("shard_members") == 2)
            await asyncio.sleep(0.3)
            assert not other.shards
            finish.set()
            await eventually(lambda: len(other.shards) == 2 and len(one.parents) < 40)
            await other.manager.settle()
            await one.manager.settle()
            assert cached(one.parents) == share_of(one, namespace, names)
            assert set(other.reconciled) == share_of(other, namespace, names)
            assert set(one.reconciled.values()) == {1}
        await eventually(lambda: len(one.parents) == 40)
        await one.manager.settle()
    assert seen_missing == []


async def test_a_deletion_while_a_shard_had_no_worker_reaches_its_next_holder(
    replica, cluster, namespace
):
    one, other = replica(), replica().declare()
    gone = []

    async def reconcile(key, ctx):
        gone.extend([] if one.parents.get(key) else [key.name])

    one.manager.key_controller("parents", reconcile, source=one.parents)
    names = await create_parents(cluster, namespace, 30)
    async with one.manager:
        async with other.manager:
            await eventually(lambda: len(other.shards) == 2 and len(one.parents) < 30)
            name = min(share_of(other, namespace, names))
            await cluster.delete(config_map(namespace, name))
            deleted = {"name": f"ConfigMap in {namespace} where role=parent", "type": "DELETED"}
            kind = {"group": "", "version": "v1", "resource": "configmaps"}
            await eventually(lambda: one.metric("informer_events_total", **deleted, **kind))
            assert gone == []
        assert await eventually(lambda: gone) == [name]


@pytest.mark.parametrize("read", ["get", "iterate", "child", "task"])
async def test_reading_beyond_the_share_makes_the_cache_whole(read, replica, cluster, namespace):
    names, counts, asked = await create_parents(cluster, namespace, 20), [], asyncio.Event()
    one, other = replica(), replica().declare()
    children = one.manager.informer(Secret)
    by_owner = children.index(owners)

    async def reconcile(obj, ctx):
        if read == "child" and not asked.is_set():
            await ctx.apply(Secret(metadata=ObjectMeta(name=obj.metadata.name)))
            by_owner.get(obj.metadata.uid)  # looking for its own leaves the cache sharded
        elif asked.is_set() and read != "task":
            informer = children if read == "child" else one.parents
            found = informer if read == "iterate" else filter(None, map(informer.get, names))
            counts.append(len(list(found)))

    async def task():
        await asked.wait()
        counts.extend([len(one.parents)] if read == "task" else [])

    one.manager.controller("parents", one.parents, reconcile, owns=[children])
    one.manager.task("count", task)
    async with one.manager:
        await one.manager.settle()
        async with other.manager:
            await eventually(lambda: len(other.shards) == 2 and len(one.parents) < 20)
            await one.manager.settle()
            assert len(await one.ownership("sharded_informers")) == 2
            asked.set()
            await cluster.apply(parent(namespace, min(share_of(one, namespace, names)), new="1"))
            assert await eventually(lambda: counts) == [20]
            assert len(await one.ownership("sharded_informers")) == 1


async def test_models_of_kubernetes_asyncio_are_sharded_in_each_namespace(
    replica, cluster, namespace
):
    async def reconcile(obj, ctx):
        await ctx.apply(Secret(metadata=ObjectMeta(name=obj.metadata.name)))

    one, other = replica(reconcile), replica().declare()
    models = one.manager.informer(V1Secret, namespaces=[namespace, "default"])
    one.declare(owns=[models])
    names = await create_parents(cluster, namespace, 20)
    async with one.manager:
        await eventually(lambda: cached(models) >= set(names))
        async with other.manager:
            await eventually(lambda: len(other.shards) == 2)
            own = share_of(one, namespace, names)
            await eventually(lambda: cached(models) & set(names) == own)


async def test_a_child_that_leaves_the_shard_is_read_anew_when_it_returns(
    replica, cluster, namespace
):
    async def give_to(replica):
        owner = await cluster.get(
            ConfigMap, Key(namespace, min(share_of(replica, namespace, names)))
        )
        changes = {"metadata": {"ownerReferences": [to_dict(controller_reference(owner))]}}
        return await cluster.patch(child, changes, if_unchanged=False)

    await install(cluster, Widget)
    one, other = replica(), replica().declare()
    children = one.manager.informer(Widget)
    one.declare(owns=[children])
    names = await create_parents(cluster, namespace, 40)
    child = await cluster.create(widget(namespace))
    async with evenly(other, one):
        await one.manager.settle()
        owned = await give_to(one)
        old = await children.wait_for("w", lambda each: each == owned, timeout=45)
        await give_to(other)
        await eventually(lambda: not cached(children))
        returned = await give_to(one)
        new = await children.wait_for("w", timeout=45)
    assert (new, new.spec is old.spec) == (returned, False)


async def test_an_informer_in_watches_stays_whole(replica, cluster, namespace):
    one, other = replica(), replica().declare()
    names = await create_parents(cluster, namespace, 20)
    one.declare(watches={one.parents: lambda obj: [Key(namespace, name) for name in names]})
    async with evenly(other, one):
        await one.manager.settle()
        await cluster.apply(parent(namespace, min(share_of(other, namespace, names)), new="1"))
        await one.manager.settle()
        assert len(one.parents) == 20
        assert one.reconciled == dict.fromkeys(share_of(one, namespace, names), 2)


async def test_apply_refuses_the_child_of_an_owner_in_another_shard(replica, cluster, namespace):
    applied = set()

    async def reconcile(obj, ctx):
        if obj.data:
            await ctx.apply(Secret(metadata=ObjectMeta(name="contested")))
            applied.add(obj.metadata.name)

    pair = [replica(reconcile), replica(reconcile)]
    for each in pair:
        each.declare(owns=[each.manager.informer(Secret)])
    async with evenly(*pair):
        names = [min(share_of(each, namespace, map(str, range(50)))) for each in pair]
        for each, name in zip(pair, names, strict=True):
            await cluster.create(parent(namespace, name, claim="yes"))
            await eventually(lambda: each.reconciled[name] >= 2)  # noqa: B023
    assert applied == {names[0]}


async def test_enqueue_alone_runs_on_the_leader_and_warns_across_shards(replica, namespace, caplog):
    one, other, keys = replica(), replica().declare(), [Key("", str(n)) for n in range(20)]
    done, go = [], asyncio.Event()

    async def note(key, ctx):
        done.append(key)

    async def enqueue_all():
        await go.wait()
        for key in keys:
            unsharded.enqueue(key)
            sharded.enqueue(key)

    unsharded = one.manager.key_controller("unsharded", note)
    sharded = one.manager.controller("parents", one.parents, one.reconcile)
    one.manager.task("enqueue", enqueue_all)
    async with evenly(one, other):
        go.set()
        await eventually(lambda: done == keys)
    assert caplog.text.count("does not reach the replica") == 1


async def test_replicas_that_disagree_refuse_to_overlap_and_say_so(
    replica, cluster, namespace, caplog
):
    old, new = replica().declare(), replica(shards=3).declare()
    names = await create_parents(cluster, namespace, 10)
    async with contextlib.AsyncExitStack() as first:
        await first.enter_async_context(old.manager)
        async with new.manager:
            await eventually(lambda: all(r.metric("shard_count_conflict") for r in (old, new)))
            await new.manager.settle()
            assert (new.shards, new.reconciled, len(old.shards)) == (set(), {}, SHARDS)
            assert "runs with --shards 4 and this one with --shards 3" in await new.ownership(
                "problem"
            )
            assert await new.ownership("problem") in caplog.text
            await first.aclose()
            await eventually(lambda: set(new.reconciled) == set(names))
            await eventually(lambda: not new.metric("shard_count_conflict"))


def test_manifests_pass_the_flags_and_grant_the_leases():
    flags = ["--image", "app", "--name", "app", "--shards", "8", "--namespace-selector", "a=b"]
    result = CliRunner().invoke(main, ["manifests", "tests.scaling.journalling:setup", *flags])
    documents = {(d["kind"], d["metadata"]["name"]): d for d in yaml.safe_load_all(result.output)}
    [container] = documents["Deployment", "app"]["spec"]["template"]["spec"]["containers"]
    assert {"--shards=8", "--lease=default/app", "--namespace-selector=a=b"} <= {*container["args"]}
    [rule] = documents["Role", "app"]["rules"]
    assert rule["resources"] == ["leases"]
    assert set(rule["verbs"]) == {"get", "list", "watch", "create", "patch", "delete"}
    assert [each["resources"] for each in documents["ClusterRole", "app"]["rules"]] == [
        ["namespaces"]
    ]
