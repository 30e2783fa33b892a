import asyncio
import contextlib
import re
import time

import pytest

from informers import (
    Fenced,
    Forbidden,
    InformersError,
    Key,
    Manager,
    StuckWork,
    UsageError,
    connect,
)
from informers.api.coordination_v1 import Lease
from informers.api.core_v1 import ConfigMap
from tests.internals import replay_keys_one_at_a_time
from tests.scaling.support import Replica, create_parents, parent
from tests.support import config_map, eventually, manifests, probe


async def test_a_standby_is_ready_idle_and_catches_up_before_it_works(
    control_plane, fault_proxy, cluster, namespace
):
    first = Replica(control_plane.kubeconfig, namespace, lease_duration=600).declare()
    second = Replica(fault_proxy.kubeconfig, namespace, lease_duration=600).declare()
    ran = []
    for replica in (first, second):

        async def note(what, replica=replica):
            ran.append((replica, what))

        replica.manager.task("leader", lambda note=note: note("leader"))
        replica.manager.task("any", lambda note=note: note("any"), leader_only=False)
    await create_parents(cluster, namespace, 1)
    async with contextlib.AsyncExitStack() as leading:
        await leading.enter_async_context(first.manager)
        async with second.manager:
            await first.manager.settle()
            await second.manager.settle()
            assert (first.manager.is_leader, second.manager.is_leader) == (True, False)
            assert (first.reconciled, second.reconciled) == ({"p0": 1}, {})
            assert set(ran) == {(first, "leader"), (first, "any"), (second, "any")}
            assert await probe(second.manager, "/readyz") == "ok"
            assert await second.ownership("leader") == await first.ownership("identity")
            assert [r.metric("leader_election_master_status") for r in (first, second)] == [1, 0]

            fault_proxy.stall(verb="watch", resource="configmaps")
            await cluster.apply(parent(namespace, "p0", version="2"))
            await leading.aclose()
            # Neither expiry nor polling could tell it this soon: it watches the Lease.
            await eventually(lambda: second.reconciled and (second, "leader") in ran)
            assert second.latest["p0"].data == {"version": "2"}
            assert second.reconciled == {"p0": 1}
            spec = (await cluster.get(Lease, Key(namespace, "group"))).spec
            assert (spec.holder_identity, spec.lease_transitions) == (
                await second.ownership("leader"),
                1,
            )
            assert re.fullmatch(r".*:\d\d\.\d{6}Z", spec.renew_time)
    spec = (await cluster.get(Lease, Key(namespace, "group"))).spec
    assert (spec.holder_identity, spec.lease_duration_seconds) == ("", 1)
    assert second.metric("leader_election_master_status") is None


async def test_no_write_leaves_after_the_loop_was_blocked_and_the_work_resumes(
    fault_proxy, cluster, namespace
):
    fenced, task_starts = [], []

    async def write_late(name):
        try:
            await replica.manager.cluster.create(config_map(namespace, name))
        except Fenced:
            fenced.append(name)
            raise

    async def reconcile(obj, ctx):
        if not fenced:
            await eventually(lambda: task_starts)
            ctx.event("Blocking", "the loop")
            time.sleep(1.4)  # noqa: ASYNC251
            await write_late("from-the-reconcile")

    async def task():
        task_starts.append(1)
        try:
            await asyncio.Event().wait()
        finally:
            if len(task_starts) == 1:
                await write_late("from-the-task")

    replica = Replica(fault_proxy.kubeconfig, namespace, reconcile, lease_duration=2).declare()
    replica.manager.task("task", task)
    await create_parents(cluster, namespace, 1)
    async with replica.manager:
        await eventually(lambda: len(task_starts) >= 2 and replica.reconciled["p0"] >= 2)
        assert replica.metric("leader_election_leases_lost_total") >= 1
    assert sorted(fenced) == ["from-the-reconcile", "from-the-task"]
    assert {write.resource for write in fault_proxy.writes} == {"leases"}


async def test_a_leader_that_is_cut_off_cancels_its_work_before_another_starts(
    control_plane, fault_proxy, cluster, namespace
):
    story = []

    async def for_ever(obj, ctx):
        story.append("started")
        try:
            await asyncio.Event().wait()
        finally:
            story.append("cancelled")

    options = {"lease_duration": 3, "grace_period": 0}
    first = Replica(fault_proxy.kubeconfig, namespace, for_ever, **options).declare()
    second = Replica(control_plane.kubeconfig, namespace, for_ever, **options).declare()
    await create_parents(cluster, namespace, 1)
    async with first.manager:
        await eventually(lambda: story)
        async with second.manager:
            with fault_proxy.stall(resource="leases"):
                await eventually(lambda: second.reconciled)
                assert story == ["started", "cancelled", "started"]
                assert not first.manager.is_leader
                assert await probe(first.manager, "/healthz") == "ok"
        await eventually(lambda: first.reconciled["p0"] == 2)


async def test_a_new_leader_gets_each_key_once_even_if_no_cache_leads_to_it(
    control_plane, cluster, namespace, monkeypatch
):
    replay_keys_one_at_a_time(monkeypatch)
    first = Replica(control_plane.kubeconfig, namespace).declare()
    second, keys = Replica(control_plane.kubeconfig, namespace), []

    async def reconcile(key, ctx):
        keys.append(key.name)

    controller = second.manager.key_controller("keys", reconcile, source=second.parents)
    controller.enqueue(Key("", "enqueued"))
    names = await create_parents(cluster, namespace, 10)
    async with contextlib.AsyncExitStack() as leading:
        await leading.enter_async_context(first.manager)
        async with second.manager:
            await cluster.delete(config_map(namespace, "p1"))
            await cluster.apply(parent(namespace, "p9", version="2"))
            await second.manager.settle()
            assert keys == []
            await leading.aclose()
            await eventually(lambda: len(keys) >= 11)
            await second.manager.settle()
    assert sorted(keys) == ["enqueued", *names]


async def test_work_that_ignores_its_cancellation_stops_the_manager_and_keeps_the_lease(
    control_plane, cluster, namespace
):
    let_go = asyncio.Event()

    async def stubborn(obj, ctx):
        while not let_go.is_set():
            with contextlib.suppress(asyncio.CancelledError):
                await let_go.wait()

    replica = Replica(control_plane.kubeconfig, namespace, stubborn, grace_period=0).declare()
    await create_parents(cluster, namespace, 1)
    with pytest.raises(StuckWork, match=f"reconcile of {namespace}/p0, which .* in stubborn"):
        async with replica.manager:
            await eventually(lambda: replica.reconciled)
    let_go.set()
    assert (await cluster.get(Lease, Key(namespace, "group"))).spec.holder_identity


async def test_renewals_pass_a_full_rate_limit(fault_proxy, namespace):
    slow = connect(fault_proxy.kubeconfig, qps=0.1, burst=2)
    async with Manager(slow, lease=f"{namespace}/x", lease_duration=3, preflight=False):
        waiting = [
            asyncio.create_task(slow.list(ConfigMap, namespace=namespace)) for _ in range(20)
        ]
        await eventually(lambda: sum(write.verb == "patch" for write in fault_proxy.writes) >= 3)
        assert sum(task.cancel() for task in waiting) > 10
        await asyncio.wait(waiting)


async def test_a_lease_that_cannot_be_had_fails_the_start(control_plane, namespace):
    nobody = connect(control_plane.kubeconfig_for(namespace, "nobody"))
    with pytest.raises(Forbidden, match="leases"):
        async with Manager(nobody, lease=f"{namespace}/x", preflight=False):
            pass
    with pytest.raises(InformersError, match='namespaces "missing" not found'):
        async with Manager(connect(control_plane.kubeconfig), lease="missing/x", preflight=False):
            pass


@pytest.mark.parametrize(
    "options",
    [
        {"lease": ""},
        {"lease": "Upper"},
        {"lease": "a/b/c"},
        {"lease": "x" * 64},
        {"shards": 0},
        {"shards": 257},
        {"shards": 2.5},
        {"lease": "x", "lease_duration": 1},
    ],
)
def test_bad_terms_are_refused(options):
    with pytest.raises(UsageError):
        Manager(**options)


def one_controller(manager):
    async def reconcile(key, ctx):
        pass

    manager.key_controller("first_one", reconcile, source=manager.informer(ConfigMap))


def test_leases_are_among_the_needs():
    def lease_needs(*flags):
        return {
            (role["metadata"].get("namespace"), verb, *rule.get("resourceNames", ()))
            for role in manifests(f"{__name__}:one_controller", *flags)
            for rule in role.get("rules", ())
            for verb in rule["verbs"]
            if rule["resources"] == ["leases"]
        }

    assert lease_needs() == set()
    assert lease_needs("--lease=home/x") == {
        *(("home", verb) for verb in ("list", "watch", "create")),
        *(("home", verb, "x") for verb in ("get", "patch")),
    }
    assert ("shop", "delete") in lease_needs("--namespace=shop", "--shards=2")
