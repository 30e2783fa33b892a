"""Children that are never rewritten, and children that must be made again."""

import itertools

import pytest

from informers import InvalidRequest, Resource, UsageError
from informers.api.batch_v1 import Job
from informers.api.core_v1 import ConfigMap, Secret
from informers.testing import reconcile_once
from tests.support import Widget, config_map, eventually
from tests.writes.support import applying, encoded, login, parent_of, run_once


class SecretName(Resource, api="v1", kind="Secret"):
    pass


def generating(seen, numbers=None, **options):
    numbers = numbers or itertools.count()

    async def reconcile(owner, ctx):
        for _ in range(2):
            secret = await ctx.apply(login(f"random-{next(numbers)}"), once=True, **options)
            seen.add(secret.text["password"])

    return reconcile


@pytest.mark.parametrize("cached", [Secret, SecretName])
async def test_a_password_is_made_once(admin, fault_proxy, cached):
    seen, numbers = set(), itertools.count()
    await admin.create(ConfigMap, "owner")
    fault_proxy.lose_response(resource="secrets")
    for _ in range(2):
        parent_of(manager := admin.manager(), cached, generating(seen, numbers), prune=True)
        await run_once(manager)
    assert seen == {"random-0"} == {(await admin.get(Secret, "login")).text["password"]}
    assert len(fault_proxy.writes) == 1


async def test_a_stale_cache_does_not_rewrite_it(manager, admin, fault_proxy):
    seen, first = set(), admin.manager(admin._plane.kubeconfig)
    parent_of(manager, Secret, generating(seen, itertools.count(100)))
    parent_of(first, Secret, generating(set()))
    async with manager:
        fault_proxy.stall(verb="watch", resource="secrets")
        with fault_proxy.stall(verb="watch", resource="configmaps"):
            await admin.create(ConfigMap, "owner")
            await run_once(first)
        await eventually(lambda: seen)
    assert seen == {"random-0"}


async def test_a_users_password_is_adopted_as_it_is(manager, admin):
    seen = set()
    parent_of(manager, Secret, generating(seen, adopt=True))
    await admin.create(Secret, "login", data={"password": encoded("theirs")})
    owner = await admin.create(ConfigMap, "owner")
    await run_once(manager)
    assert seen == {"theirs"}
    assert (await admin.get(Secret, "login")).metadata.controller.uid == owner.metadata.uid


async def test_once_cannot_go_with_recreate():
    def setup(manager):
        parent_of(manager, Secret, applying(login(), once=True, recreate=True))

    with pytest.raises(UsageError, match="cannot go with"):
        await reconcile_once(setup, config_map("default", "c"))


def job(image, name="migrate"):
    pod = {"restartPolicy": "Never", "containers": [{"name": name, "image": image}]}
    body = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "migrate"}}
    return {**body, "spec": {"template": {"spec": pod}}}


def frozen(password):
    body = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "migrate"}}
    return {**body, "immutable": True, "stringData": {"password": password}}


@pytest.mark.parametrize(("cls", "child"), [(Job, job), (Secret, frozen)])
async def test_only_an_immutable_change_makes_it_again(manager, admin, cls, child):
    def wanted(owner):
        metadata = {"name": "migrate", "labels": {"note": owner.data["note"]}}
        return child(owner.data["version"]) | {"metadata": metadata}

    parent_of(manager, cls, applying(wanted, recreate=True))
    await admin.create(ConfigMap, "owner", data={"version": "v1", "note": "a"})
    async with manager:
        first = (await admin.until(cls, "migrate")).metadata.uid
        await admin.edit(ConfigMap, "owner", {"data": {"note": "b"}})
        await manager.settle()
        assert (await admin.get(cls, "migrate")).metadata.uid == first
        await admin.edit(ConfigMap, "owner", {"data": {"version": "v2"}})
        await admin.until(cls, "migrate", lambda it: it.metadata.uid != first)


@pytest.mark.parametrize(
    ("second", "options"),
    [(job("v2"), {}), (job("v2", name="Not A Name"), {"recreate": True})],
    ids=["not asked", "the new one is invalid"],
)
async def test_the_old_child_stays(manager, admin, second, options):
    refusals = []

    async def reconcile(owner, ctx):
        if not refusals:
            first = await ctx.apply(job("v1"))
            with pytest.raises(InvalidRequest):
                await ctx.apply(second, **options)
            refusals.append(first.metadata.uid)

    parent_of(manager, Job, reconcile)
    await admin.create(ConfigMap, "owner")
    await run_once(manager)
    kept = (await admin.get(Job, "migrate")).metadata
    assert ([kept.uid], kept.deletion_timestamp) == (refusals, None)


async def test_a_users_object_is_never_made_again(manager, admin):
    theirs = await admin.create(
        Secret, "migrate", immutable=True, stringData={"password": "theirs"}
    )
    parent_of(manager, Secret, applying(frozen("ours"), owned=False, recreate=True))
    await admin.create(ConfigMap, "owner")
    await run_once(manager)
    assert (await admin.get(Secret, "migrate")).metadata.uid == theirs.metadata.uid


async def test_a_slow_deletion_holds_no_worker(manager, admin):
    child = applying(lambda owner: frozen(str(owner.spec.size)), recreate=True)
    parent_of(manager, Secret, child, owner=Widget, condition="Ready")
    await admin.create(Widget, "w", spec={"size": 1})
    async with manager:
        await manager.settle()
        await admin.edit(Secret, "migrate", {"metadata": {"finalizers": ["example.com/slow"]}})
        await admin.edit(Widget, "w", {"spec": {"size": 2}})
        await admin.condition(Widget, "w", lambda ready: ready.reason == "Recreating")
        await admin.edit(Secret, "migrate", {"metadata": {"finalizers": None}})
        await admin.until(Secret, "migrate", lambda it: it.text["password"] == "2")


async def test_what_once_has_adopted_is_pruned_like_any_child(manager, admin):
    async def reconcile(owner, ctx):
        if not owner.data:
            await ctx.apply(login(), once=True, adopt=True)

    parent_of(manager, Secret, reconcile, prune=True)
    theirs = await admin.cluster.create(login("theirs", namespace=admin.namespace))
    await admin.create(ConfigMap, "owner")
    async with manager:
        await manager.settle()
        assert (await admin.get(Secret, "login")).data == theirs.data
        await admin.edit(ConfigMap, "owner", {"data": {"wanted": "no"}})
        await manager.settle()
    assert await admin.get(Secret, "login") is None
