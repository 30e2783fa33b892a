"""Children that an owner reference cannot reach."""

import contextlib

import pytest

from informers import (
    Key,
    Manager,
    NotFound,
    ObjectMeta,
    Permission,
    Unstructured,
    UsageError,
    connect,
    replace_at,
    to_dict,
)
from informers.api.apps_v1 import ControllerRevision
from informers.api.core_v1 import ConfigMap, Namespace, Secret
from informers.api.rbac_v1 import ClusterRole
from informers.testing import ControlPlane, reconcile_once
from tests.support import Widget, config_map, eventually
from tests.writes.support import applying, encoded, login, nothing, parent_of, run_once


@pytest.fixture
def operator(admin, other):
    """Makes a manager that copies a Secret to the other namespace, under its owner's data."""

    def make(owner=ConfigMap, **options):
        async def reconcile(obj, ctx):
            name = getattr(obj, "data", {}).get("name", "copy")
            await ctx.apply(login(name=name, namespace=other))

        manager = admin.manager(**options)
        copies = manager.informer(Secret, namespace=other)
        condition = "Ready" if owner is Widget else None
        source = manager.informer(owner)
        manager.controller(
            "copies", source, reconcile, owns_elsewhere=[copies], prune=True, condition=condition
        )
        return manager

    return make


@pytest.fixture
def copies(cluster, other):
    async def names():
        return {each.metadata.name: each for each in await cluster.list(Secret, namespace=other)}

    return names


async def witnesses(admin):
    return await admin.cluster.list(ControllerRevision, namespace=admin.namespace)


async def until_none(find):
    async def none():
        return not await find()

    await eventually(none)


@pytest.mark.parametrize("options", [{}, {"shards": 2}])
async def test_they_are_healed_pruned_and_deleted(admin, operator, copies, fault_proxy, options):
    await admin.create(ConfigMap, "owner")
    async with operator(**options) as manager:
        first = (await eventually(copies))["copy"]
        written = [each.resource for each in fault_proxy.writes if each.resource != "leases"]
        assert written == ["configmaps", "controllerrevisions", "secrets"]
        await admin.cluster.patch(first, {"data": {"password": encoded("tampered")}})
        await manager.settle()
        assert (await copies())["copy"].data == first.data
        await admin.edit(ConfigMap, "owner", {"data": {"name": "renamed"}})
        await manager.settle()
        assert list(await copies()) == ["renamed"]
        await admin.delete(ConfigMap, "owner")
        await admin.until_gone(ConfigMap, "owner")
    assert (await copies(), await witnesses(admin)) == ({}, [])


async def test_an_idle_restart_writes_nothing(admin, operator, fault_proxy):
    await admin.create(ConfigMap, "owner")
    await run_once(operator())
    fault_proxy.writes.clear()
    await run_once(operator())
    assert fault_proxy.writes == []


@pytest.mark.parametrize("while_down", [False, True])
@pytest.mark.parametrize(
    ("propagation", "left"), [("Orphan", ["copy"]), ("Foreground", []), ("Background", [])]
)
async def test_only_an_orphaning_delete_leaves_them(
    admin, operator, copies, propagation, left, while_down
):
    await admin.create(ConfigMap, "owner")
    await run_once(operator())
    async with contextlib.nullcontext() if while_down else operator():
        await admin.delete(ConfigMap, "owner", propagation=propagation)
        if while_down:
            await admin.until(ConfigMap, "owner", lambda it: len(it.metadata.finalizers) == 1)
        async with operator() if while_down else contextlib.nullcontext():
            await admin.until_gone(ConfigMap, "owner")
    assert (list(await copies()), await witnesses(admin)) == (left, [])


async def test_a_new_owner_adopts_what_was_orphaned(admin, operator, copies):
    await admin.create(ConfigMap, "owner")
    async with operator() as manager:
        first = (await eventually(copies))["copy"]
        await admin.delete(ConfigMap, "owner", propagation="Orphan")
        await admin.until_gone(ConfigMap, "owner")
        owner = await admin.create(ConfigMap, "owner")
        await manager.settle()
    adopted = (await copies())["copy"].metadata
    assert (adopted.uid, *adopted.labels.values()) == (first.metadata.uid, owner.metadata.uid)


@pytest.mark.parametrize(("forced", "left"), [(False, []), (True, ["copy"])])
async def test_they_are_kept_only_if_the_evidence_is_gone(admin, operator, copies, forced, left):
    await admin.create(ConfigMap, "owner")
    await run_once(operator())
    (witness,) = await witnesses(admin)
    if forced:
        await admin.cluster.patch(witness, {"metadata": {"finalizers": None}})
    await admin.cluster.delete(witness)
    await admin.delete(ConfigMap, "owner")
    await run_once(operator())
    assert (list(await copies()), await admin.get(ConfigMap, "owner")) == (left, None)


async def test_the_end_of_the_owners_namespace_deletes_them(admin, operator, copies, cluster):
    await admin.create(ConfigMap, "owner")
    await run_once(operator())
    await cluster.delete(await cluster.get(Namespace, admin.namespace))
    await admin.until(ConfigMap, "owner", lambda it: it.metadata.deletion_timestamp)
    await run_once(operator())
    assert (await copies(), await witnesses(admin)) == ({}, [])


async def test_a_child_that_the_cache_lacks_is_deleted(admin, operator, copies, fault_proxy):
    async with operator():
        fault_proxy.stall(verb="watch", resource="secrets")
        await admin.create(ConfigMap, "owner")
        await eventually(copies)
        await admin.delete(ConfigMap, "owner")
        await admin.until_gone(ConfigMap, "owner")
    assert await copies() == {}


@pytest.mark.parametrize("write", [1, 2, 3, 4])
async def test_a_lost_answer_in_finalize_loses_nothing(admin, operator, copies, fault_proxy, write):
    await admin.create(ConfigMap, "owner")
    async with operator() as manager:
        await manager.settle()
        fault_proxy.at_write(write, lambda: fault_proxy.drop(verb="write"))
        await admin.delete(ConfigMap, "owner")
        await admin.until_gone(ConfigMap, "owner")
        await until_none(lambda: witnesses(admin))
    assert await copies() == {}


async def test_what_is_not_ours_is_left_alone(admin, operator, copies, other):
    await admin.create(Widget, "first")
    async with operator(Widget) as manager:
        ours = to_dict((await eventually(copies))["copy"])
        marks = {name: ours["metadata"][name] for name in ("labels", "annotations")}
        await admin.create(Secret, "backup", {**marks, "namespace": other})
        await admin.create(Widget, "second")
        refused = await admin.condition(Widget, "second")
        assert refused.reason == "NotOwned" and f"{admin.namespace}/first" in refused.message
        await admin.delete(Widget, "first")
        await admin.condition(Widget, "second", lambda ready: ready.status == "True")
        await manager.settle()
    assert sorted(await copies()) == ["backup", "copy"]


async def test_a_witness_does_not_outlive_an_owner_that_was_forced_out(admin, operator):
    await admin.create(ConfigMap, "owner")
    await run_once(operator())
    await admin.edit(ConfigMap, "owner", {"metadata": {"finalizers": None}})
    await admin.delete(ConfigMap, "owner")
    async with operator():
        await until_none(lambda: witnesses(admin))


async def test_a_witness_goes_when_the_option_does(manager, admin, operator):
    await admin.create(ConfigMap, "owner")
    await run_once(operator())
    permissions = [
        Permission(ConfigMap, "patch"),
        Permission(ControllerRevision, "patch", "delete"),
    ]
    manager.controller("copies", manager.informer(ConfigMap), nothing, permissions=permissions)
    await run_once(manager)
    owner = (await admin.get(ConfigMap, "owner")).metadata
    assert (await witnesses(admin), owner.finalizers, owner.annotations) == ([], (), {})


async def test_cluster_scoped_children_and_those_on_another_cluster(admin, cluster):
    async def role():
        with contextlib.suppress(NotFound):
            return await cluster.get(ClusterRole, admin.namespace)

    async with ControlPlane(controller_manager=False) as plane, connect(plane.kubeconfig) as there:
        manager = Manager(cluster, namespace=admin.namespace)
        east = manager.attach(connect(plane.kubeconfig, name="east"))

        async def reconcile(owner, ctx):
            await ctx.apply(ClusterRole(metadata=ObjectMeta(name=admin.namespace)))
            await ctx.apply(login(namespace="default"), cluster=east)

        remote = manager.informer(Secret, cluster=east, namespace="default")
        elsewhere = [manager.informer(ClusterRole), remote]
        manager.controller("c", manager.informer(ConfigMap), reconcile, owns_elsewhere=elsewhere)
        await admin.create(ConfigMap, "owner")
        async with manager:
            await eventually(lambda: there.list(Secret))
            await there.delete(await there.get(Secret, Key("default", "login")))
            await eventually(lambda: there.list(Secret))
            assert await role()
            await admin.delete(ConfigMap, "owner")
            await admin.until_gone(ConfigMap, "owner")
        assert (await role(), await there.list(Secret)) == (None, [])


async def test_the_error_for_a_child_out_of_reach_names_the_option():
    def setup(manager):
        parent_of(manager, Secret, applying(login(namespace="other")))

    with pytest.raises(UsageError, match=r"owns_elsewhere=\[manager.informer\(Secret\)\]"):
        await reconcile_once(setup, config_map("default", "c"))


async def test_a_kind_that_is_not_served_holds_up_no_deletion(manager, admin):
    absent = manager.informer(Unstructured.of("absent.example.com/v1", "Monitor"), optional=True)
    manager.controller("c", manager.informer(ConfigMap), nothing, owns_elsewhere=[absent])
    await admin.create(ConfigMap, "owner")
    async with manager:
        await manager.settle()
        await admin.delete(ConfigMap, "owner")
        await admin.until_gone(ConfigMap, "owner")


async def test_reconcile_once_makes_and_deletes_them():
    def setup(manager):
        reconcile = applying(login(namespace="a"), login(namespace="b"))
        copies = [manager.informer(Secret)]
        manager.controller("c", manager.informer(ConfigMap), reconcile, owns_elsewhere=copies)

    first = await reconcile_once(setup, config_map("default", "c"))
    made = [each.object for each in first.writes if each.verb != "patch"]
    assert [to_dict(each)["kind"] for each in made] == ["ControllerRevision", "Secret", "Secret"]
    owner = replace_at(first.object, lambda it: it.metadata.deletion_timestamp, "2030-01-01T00:00Z")
    last = await reconcile_once(setup, owner, *made)
    deleted = [each.object.metadata.namespace for each in last.writes if each.verb == "delete"]
    assert deleted == ["a", "b", "default"]
