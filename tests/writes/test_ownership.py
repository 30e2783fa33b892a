"""Nothing is overwritten or deleted that is not ours, whatever the caches show."""

import asyncio
import contextlib
import itertools

import pytest

from informers import (
    Conflict,
    NotOwned,
    ObjectMeta,
    Permission,
    UsageError,
    controller_reference,
    replace,
    to_dict,
)
from informers.api.core_v1 import ConfigMap, Pod, Secret, Service
from informers.api.policy_v1 import Eviction
from informers.testing import reconcile_once
from tests.support import Widget, config_map, eventually
from tests.writes.support import applying, encoded, login, parent_of, run_once


def requests_for(fault_proxy, resource):
    asked = (each for each in fault_proxy.requests if each.resource == resource)
    return [(each.verb, each.status) for each in asked if each.verb not in ("list", "watch")]


async def test_a_guard_costs_no_request(manager, admin, fault_proxy):
    parent_of(manager, Secret, applying(lambda owner: login(owner.data["password"])))
    await admin.create(ConfigMap, "owner", data={"password": "first"})
    async with manager:
        await manager.settle()
        await admin.edit(ConfigMap, "owner", {"data": {"password": "second"}})
        await manager.settle()
    assert requests_for(fault_proxy, "secrets") == [("patch", 201), ("patch", 200)]


@pytest.mark.parametrize("stale", ["configmaps", "secrets"])
async def test_an_orphaning_delete_is_not_undone(admin, fault_proxy, stale):
    """The owners may only be listed and watched, as the generated roles have it."""
    rights = {"configmaps": "list,watch", "secrets": "get,list,watch,create,patch,delete"}
    manager, password, runs = admin.manager(await admin.account(**rights)), ["first"], []

    async def reconcile(owner, ctx):
        try:
            await ctx.apply(login(password[0]))
        finally:
            runs.append(password[0])

    controller = parent_of(manager, Secret, reconcile)
    await admin.create(ConfigMap, "owner")
    async with manager:
        await manager.settle()
        with contextlib.ExitStack() as faults:
            for resource in {"configmaps", stale}:
                faults.enter_context(fault_proxy.stall(verb="watch", resource=resource))
            await admin.delete(ConfigMap, "owner", propagation="Orphan")
            await admin.until_gone(ConfigMap, "owner")
            password[0] = "second"
            controller.enqueue(admin.key("owner"))
            await eventually(lambda: "second" in runs)
    child = await admin.get(Secret, "login")
    assert (child.metadata.owner_references, child.data) == ((), login("first").data)


async def test_a_finalizer_may_apply_an_orphan_and_does_not_adopt_it(manager, admin):
    async def finalize(owner, ctx):
        await admin.until(Secret, "login", lambda child: not child.metadata.controller)
        await ctx.apply(login("retired"))

    parent_of(manager, Secret, applying(login()), finalize=finalize)
    await admin.create(ConfigMap, "owner")
    async with manager:
        await manager.settle()
        await admin.delete(ConfigMap, "owner", propagation="Orphan")
        await admin.until_gone(ConfigMap, "owner")
    child = await admin.get(Secret, "login")
    assert (child.metadata.owner_references, child.data) == ((), login("retired").data)


async def test_a_new_owner_of_the_same_name_adopts_the_orphan(manager, admin):
    parent_of(manager, Secret, applying(login()))
    await admin.create(ConfigMap, "owner")
    async with manager:
        await manager.settle()
        await admin.delete(ConfigMap, "owner", propagation="Orphan")
        await admin.until_gone(ConfigMap, "owner")
        heir = await admin.create(ConfigMap, "owner")
        await manager.settle()
    assert (await admin.get(Secret, "login")).metadata.controller.uid == heir.metadata.uid


@pytest.mark.parametrize("owned", [True, False])
async def test_a_child_that_the_cache_has_not_seen_is_not_taken(manager, admin, fault_proxy, owned):
    refusals = []

    async def reconcile(owner, ctx):
        try:
            await ctx.apply(login(), owned=owned)
        except NotOwned as refusal:
            refusals.append(str(refusal))

    parent_of(manager, Secret, reconcile, owner=Widget)
    async with manager:
        with fault_proxy.stall(verb="watch", resource="secrets"):
            other = to_dict(controller_reference(await admin.create(ConfigMap, "other")))
            theirs = await admin.create(Secret, "login", {"ownerReferences": [other]})
            await admin.create(Widget, "w")
            await eventually(lambda: refusals)
    assert "controlled by ConfigMap other" in refusals[0]
    assert (await admin.get(Secret, "login")).metadata == theirs.metadata


async def test_of_owners_made_together_one_keeps_the_child(manager, admin):
    winners = set()

    async def reconcile(owner, ctx):
        with contextlib.suppress(NotOwned):
            await ctx.apply(login(owner.metadata.name))
            winners.add(owner.metadata.name)

    parent_of(manager, Secret, reconcile, workers=8)
    for number in range(8):
        await admin.create(ConfigMap, f"owner-{number}")
    await run_once(manager)
    child = await admin.get(Secret, "login")
    (winner,) = winners
    assert (child.metadata.controller.name, child.data) == (winner, login(winner).data)


@pytest.mark.parametrize("selected", [True, False])
async def test_a_users_own_object_is_left_alone_until_it_goes(manager, admin, selected):
    """It is a copy of a child, with our annotation."""
    caught = []

    async def reconcile(owner, ctx):
        try:
            await ctx.apply(login(labels={"by": "us"}))
        except NotOwned:
            caught.append(owner.key)  # so no retry is due

    children = {} if selected else {"labels": {"by": "us"}}
    parent_of(manager, Secret, reconcile, children=children)
    theirs = await admin.create(
        Secret, "login", {"annotations": {"applied.informers/parent": "no-values-1"}}
    )
    await admin.create(ConfigMap, "owner")
    async with manager:
        await manager.settle()
        assert caught and (await admin.get(Secret, "login")).metadata == theirs.metadata
        await admin.delete(Secret, "login")
        assert (await admin.until(Secret, "login")).data == login().data


async def test_the_condition_names_the_object_in_the_way(manager, admin):
    parent_of(manager, Secret, applying(login()), owner=Widget, condition="Ready")
    await admin.create(Secret, "login")
    await admin.create(Widget, "w")
    async with manager:
        ready = await admin.condition(Widget, "w")
    assert (ready.status, ready.reason) == ("False", "NotOwned")
    assert f"Secret {admin.key('login')} already exists" in ready.message


@pytest.mark.parametrize(("options", "owners"), [({"adopt": True}, 1), ({"owned": False}, 0)])
async def test_an_ownerless_object_is_written_when_asked(manager, admin, options, owners):
    parent_of(manager, Secret, applying(login(), **options))
    await admin.create(Secret, "login", data={"password": encoded("theirs")})
    await admin.create(ConfigMap, "owner")
    await run_once(manager)
    child = await admin.get(Secret, "login")
    assert (child.data, len(child.metadata.owner_references)) == (login().data, owners)


@pytest.mark.parametrize("by_hand", [False, True], ids=["prune", "delete"])
@pytest.mark.parametrize(
    ("change", "kept"), [({"ownerReferences": None}, True), ({"labels": {"a": "b"}}, False)]
)
async def test_a_stale_delete_spares_only_a_child_that_was_set_free(
    manager, admin, fault_proxy, by_hand, change, kept
):
    secrets = manager.informer(Secret)

    async def reconcile(owner, ctx):
        if not owner.data:
            await ctx.apply(login())
        elif by_hand and (child := secrets.get("login")) and child.metadata.controller:
            await ctx.cluster.delete(child)

    parent_of(manager, Secret, reconcile, prune=not by_hand)
    await admin.create(ConfigMap, "owner")
    async with manager:
        await manager.settle()
        with fault_proxy.stall(verb="watch", resource="secrets"):
            await admin.edit(Secret, "login", {"metadata": change})
            await admin.edit(ConfigMap, "owner", {"data": {"child": "no"}})
            await eventually(lambda: ("get", 200) in requests_for(fault_proxy, "secrets"))
            await asyncio.sleep(0.1)
        await manager.settle()
    assert bool(await admin.get(Secret, "login")) == kept


async def test_an_eviction_spares_a_newer_pod_of_the_name(admin):
    spec = {"containers": [{"name": "c", "image": "i"}]}
    old = await admin.create(Pod, "web", spec=spec)
    await admin.delete(Pod, "web")
    new = await admin.create(Pod, "web", spec=spec)
    with pytest.raises(Conflict):
        await admin.cluster.create_subresource(old, "eviction", Eviction())
    assert (await admin.get(Pod, "web")).metadata.uid == new.metadata.uid


async def asks_to_continue(ctx):
    ctx.requeue_after(60)


async def swallows_its_timeout(ctx):
    with contextlib.suppress(asyncio.CancelledError):
        await asyncio.Event().wait()


@pytest.mark.parametrize("stop_early", [asks_to_continue, swallows_its_timeout])
async def test_an_unfinished_pass_prunes_nothing(admin, stop_early):
    passes = []

    async def reconcile(owner, ctx):
        passes.append(owner.key)
        await stop_early(ctx)

    await admin.create(ConfigMap, "owner")
    parent_of(first := admin.manager(), Secret, applying(login()), prune=True)
    await run_once(first)
    controller = parent_of(second := admin.manager(), Secret, reconcile, prune=True, timeout=0.05)
    async with second:
        await eventually(lambda: passes)
        controller.enqueue(admin.key("owner"))
        await eventually(lambda: len(passes) > 1)
    assert await admin.get(Secret, "login")


async def test_a_key_controller_prunes_nothing_of_an_owner_that_is_being_deleted(manager, admin):
    owners = manager.informer(ConfigMap)

    async def reconcile(key, ctx):
        if not owners.get(key).metadata.deletion_timestamp:
            await ctx.apply(login())

    owns = [manager.informer(Secret)]
    manager.key_controller("parent", reconcile, source=owners, owns=owns, prune=True)
    await admin.create(ConfigMap, "owner", {"finalizers": ["example.com/slow"]})
    async with manager:
        await manager.settle()
        await admin.delete(ConfigMap, "owner")
        await manager.settle()
    assert await admin.get(Secret, "login")


async def test_a_periodic_pass_prunes(manager, admin):
    children = [login(name="kept"), login(name="dropped")]
    parent_of(manager, Secret, lambda *given: applying(*children)(*given), prune=True, every=0.3)
    await admin.create(ConfigMap, "owner")
    async with manager:
        await manager.settle()
        assert await admin.get(Secret, children.pop().metadata.name)
        await admin.until_gone(Secret, "dropped")
    assert await admin.get(Secret, "kept")


@pytest.mark.parametrize(
    ("children", "missing"),
    [
        ({"labels": "by=us,tier in (a,b)"}, r"labels that match by=us,tier in \(a,b\)"),
        ({"fields": {"type": "kubernetes.io/tls"}}, "selects only type=kubernetes.io/tls"),
        ({"namespace": "elsewhere"}, "does not watch the namespace shop"),
    ],
)
async def test_a_child_that_would_never_be_cached_is_refused(children, missing):
    def setup(manager):
        parent_of(manager, Secret, applying(login()), children=children)

    with pytest.raises(UsageError, match=missing):
        await reconcile_once(setup, config_map("shop", "owner"))


async def test_any_informer_of_the_kind_may_select_the_child():
    def setup(manager):
        owns = [manager.informer(Secret, labels={"by": each}) for each in ("them", "us")]
        reconcile = applying(login(labels={"by": "us"}))
        manager.controller("parent", manager.informer(ConfigMap), reconcile, owns=owns)

    outcome = await reconcile_once(setup, config_map("shop", "owner"))
    assert [each.metadata.name for each in outcome.applied(Secret)] == ["login"]


async def test_every_write_names_its_controller(manager, admin, fault_proxy):
    async def reconcile(owner, ctx):
        made = await ctx.cluster.create(login(namespace=admin.namespace))
        await ctx.cluster.patch(made, {"metadata": {"labels": {"a": "b"}}})

    permissions = [Permission(Secret, "create", "patch")]
    manager.controller("maker", manager.informer(ConfigMap), reconcile, permissions=permissions)
    await admin.create(ConfigMap, "owner")
    await run_once(manager)
    assert [each.query["fieldManager"] for each in fault_proxy.writes] == ["maker", "maker"]


async def test_a_users_copy_of_a_child_is_not_pruned(manager, admin):
    """As by `kubectl get -o yaml | sed s/login/login-backup/ | kubectl create -f -`."""
    parent_of(manager, Secret, applying(login()), prune=True)
    await admin.create(ConfigMap, "owner")
    async with manager:
        await manager.settle()
        child = to_dict(await admin.get(Secret, "login"))
        kept = {name: child["metadata"][name] for name in ("annotations", "ownerReferences")}
        await admin.create(Secret, "login-backup", kept, data=child["data"])
        await manager.settle()
    assert await admin.get(Secret, "login-backup")


async def test_owned_false_removes_nothing_from_a_users_object(manager, admin):
    ports = [{"name": "http", "port": 9090}]
    ours = {
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {"name": "web"},
        "spec": {"ports": ports},
    }
    parent_of(manager, Service, applying(ours, owned=False))
    await admin.create(Service, "web", spec={"ports": [{"name": "http", "port": 80}]})
    await admin.create(ConfigMap, "owner")
    async with manager:
        await manager.settle()
    assert 80 in [each.port for each in (await admin.get(Service, "web")).spec.ports]


async def test_an_apply_to_the_reconciled_object_does_not_revive_it(manager, admin, fault_proxy):
    label, ran = ["a"], []

    async def reconcile(obj, ctx):
        metadata = ObjectMeta(name=obj.metadata.name, labels={"tier": label[0]})
        try:
            await ctx.apply(ConfigMap(metadata=metadata), owned=False)
        finally:
            ran.append(metadata.labels["tier"])

    permissions = [Permission(ConfigMap, "get", "create", "patch")]
    controller = manager.controller(
        "c", manager.informer(ConfigMap), reconcile, permissions=permissions
    )
    await admin.create(ConfigMap, "mine")
    async with manager:
        await manager.settle()
        with fault_proxy.stall(verb="watch", resource="configmaps"):
            await admin.delete(ConfigMap, "mine")
            label[0] = "b"
            controller.enqueue(admin.key("mine"))
            await eventually(lambda: "b" in ran)
    assert await admin.get(ConfigMap, "mine") is None


async def test_a_delete_needs_no_right_to_read(admin):
    """An object that cannot be listed did not come from a cache."""
    manager = admin.manager(await admin.account(configmaps="list,watch", secrets="create,delete"))
    outcomes = []

    async def reconcile(obj, ctx):
        if not outcomes:
            made = await ctx.cluster.create(login(namespace=admin.namespace))
            await admin.edit(Secret, "login", {"metadata": {"labels": {"as": "changed"}}})
            try:
                outcomes.append(await ctx.cluster.delete(made))
            except Exception as error:
                outcomes.append(error)

    permissions = [Permission(Secret, "create", "delete")]
    manager.controller("c", manager.informer(ConfigMap), reconcile, permissions=permissions)
    await admin.create(ConfigMap, "owner")
    async with manager:
        await eventually(lambda: outcomes)
    assert outcomes == [True]


async def test_a_transform_that_drops_annotations_still_prunes(manager, admin):
    def slim(obj):
        return replace(obj, metadata=replace(obj.metadata, annotations=None))

    async def reconcile(owner, ctx):
        if not owner.data:
            await ctx.apply(login())

    parent_of(manager, Secret, reconcile, children={"transform": slim}, prune=True)
    await admin.create(ConfigMap, "owner")
    async with manager:
        await admin.until(Secret, "login")
        await admin.edit(ConfigMap, "owner", {"data": {"child": "no"}})
        await admin.until_gone(Secret, "login")


async def test_not_owned_in_a_task_group_keeps_its_reason(manager, admin):
    async def reconcile(owner, ctx):
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(ctx.apply(login()))

    parent_of(manager, Secret, reconcile, owner=Widget, condition="Ready")
    await admin.create(Secret, "login")
    await admin.create(Widget, "w")
    async with manager:
        assert (await admin.condition(Widget, "w")).reason == "NotOwned"


async def test_a_password_survives_the_loss_of_its_label(manager, admin):
    secrets, numbers = manager.informer(Secret, labels={"by": "us"}), itertools.count()

    async def reconcile(owner, ctx):
        if secrets.get("login") is None:
            await ctx.apply(login(f"random-{next(numbers)}", labels={"by": "us"}))

    manager.controller("parent", manager.informer(ConfigMap), reconcile, owns=[secrets])
    await admin.create(ConfigMap, "owner")
    async with manager:
        await manager.settle()
        await admin.edit(Secret, "login", {"metadata": {"labels": None}})
        await manager.settle()
    assert (await admin.get(Secret, "login")).data == login("random-0").data


async def test_a_users_object_that_we_only_annotated_is_not_adopted(manager, admin):
    """One owner marks the user's Secret that it uses; another has a child of that name."""

    async def reconcile(owner, ctx):
        if owner.metadata.name == "user":
            mark = Secret(metadata=ObjectMeta(name="login", labels={"in-use": "yes"}))
            await ctx.apply(mark, owned=False)
        else:
            await ctx.apply(login())

    parent_of(manager, Secret, reconcile)
    await admin.create(Secret, "login", data=login("theirs").data)
    await admin.create(ConfigMap, "user")
    async with manager:
        await manager.settle()
        await admin.create(ConfigMap, "login")
        await manager.settle()
    found = await admin.get(Secret, "login")
    assert (found.data, found.metadata.controller) == (login("theirs").data, None)
