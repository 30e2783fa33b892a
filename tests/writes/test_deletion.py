"""A deletion always finishes, or says why not."""

import asyncio
import logging

import pytest

from informers import Blocked, Permission, replace
from informers.api.core_v1 import ConfigMap, Pod
from tests.support import Widget, eventually
from tests.writes.support import nothing, run_once

FINALIZER = "finalizers.informers/backup"


def team(admin, name, finalized, **options):
    async def finalize(obj, ctx):
        finalized.append((name, obj.metadata.name))

    manager = admin.manager(**options)
    source = manager.informer(ConfigMap, labels={"team": name})
    manager.controller("backup", source, nothing, finalize=finalize)
    return manager


async def relabel(admin, name, value):
    await admin.edit(ConfigMap, name, {"metadata": {"labels": {"team": value}}})


@pytest.mark.parametrize(
    ("label", "options"), [(None, {}), ("nobody", {}), (None, {"shards": 2, "lease": "backup"})]
)
async def test_an_object_that_left_the_selector_is_finalized(admin, label, options):
    finalized = []
    for name in ("early", "late"):
        await admin.create(ConfigMap, name, {"labels": {"team": "a"}})
    async with team(admin, "a", finalized, **options) as manager:
        for name in ("early", "late"):
            await admin.until(ConfigMap, name, lambda obj: obj.metadata.finalizers)
            await relabel(admin, name, label)
        await manager.settle()
        assert finalized == []
        await admin.delete(ConfigMap, "early")
        await admin.until_gone(ConfigMap, "early")
    await admin.delete(ConfigMap, "late")
    async with team(admin, "a", finalized, **options):
        await admin.until_gone(ConfigMap, "late")
    assert finalized == [("a", "early"), ("a", "late")]


async def test_an_object_that_left_a_field_selector_is_finalized(manager, admin):
    finalized = []

    async def finalize(pod, ctx):
        finalized.append(pod.status.phase)

    waiting = manager.informer(Pod, fields={"status.phase": "Pending"})
    manager.controller("backup", waiting, nothing, finalize=finalize)
    pod = await admin.create(Pod, "web", spec={"containers": [{"name": "c", "image": "i"}]})
    async with manager:
        await manager.settle()
        done = {"status": {"phase": "Succeeded"}}
        await admin.cluster.patch(pod, done, subresource="status", if_unchanged=False)
        await admin.delete(Pod, "web")
        await admin.until_gone(Pod, "web")
    assert finalized == ["Succeeded"]


async def test_each_manager_finalizes_only_its_own(admin):
    finalized = []
    for name, label in {"moved": "a", "a-stray": "a", "b-stray": "b"}.items():
        await admin.create(ConfigMap, name, {"labels": {"team": label}})
    async with team(admin, "a", finalized) as a, team(admin, "b", finalized) as b:
        await a.settle()
        await b.settle()
        for name, label in {"moved": "b", "a-stray": None, "b-stray": None}.items():
            await relabel(admin, name, label)
            await admin.delete(ConfigMap, name)
        await a.settle()
        await b.settle()
    assert sorted(finalized) == [("a", "a-stray"), ("b", "b-stray"), ("b", "moved")]


async def test_an_object_that_moves_to_a_stopped_manager_waits_for_it(admin):
    finalized = []
    for name, label in {"moved": "a", "theirs": "b"}.items():
        await admin.create(ConfigMap, name, {"labels": {"team": label}})
    await run_once(team(admin, "b", finalized))
    async with team(admin, "a", finalized) as manager:
        await manager.settle()
        await relabel(admin, "moved", "b")
        await admin.delete(ConfigMap, "moved")
        await manager.settle()
    assert finalized == []
    await run_once(team(admin, "b", finalized))
    assert finalized == [("b", "moved")]


async def test_a_finalizer_of_format_1_is_claimed_once_or_else_explained(
    admin, fault_proxy, caplog
):
    finalized = []
    await admin.create(ConfigMap, "seen", {"labels": {"team": "a"}, "finalizers": [FINALIZER]})
    await admin.create(ConfigMap, "unknown", {"finalizers": [FINALIZER]})
    for _ in range(2):
        await run_once(team(admin, "a", finalized))
    assert len(fault_proxy.writes) == 1
    annotations = (await admin.get(ConfigMap, "seen")).metadata.annotations
    assert annotations == {"selected.informers/backup": "team=a"}
    await admin.delete(ConfigMap, "unknown")
    await run_once(team(admin, "a", finalized))
    assert finalized == [] and "make it match, and it will be finalized" in caplog.text


async def test_managers_whose_selectors_overlap_come_to_rest(admin, fault_proxy):
    await admin.create(ConfigMap, "both", {"labels": {"team": "a", "tier": "web"}})
    other = admin.manager()
    source = other.informer(ConfigMap, labels={"tier": "web"})
    other.controller("backup", source, nothing, finalize=nothing)
    async with team(admin, "a", []) as one, other:
        await one.settle()
        await other.settle()
    assert sum(each.status == 200 for each in fault_proxy.writes) <= 3


class Loose(Widget, api="loose.example.com/v1"):
    """Its CRD takes sizes that the class does not."""


async def loose(admin, finalized, **options):
    async def finalize(obj, ctx):
        finalized.append((obj.spec.size, bool(obj.metadata.deletion_timestamp)))

    await admin.define(Loose)
    manager = admin.manager()
    manager.controller("backup", manager.informer(Loose), nothing, finalize=finalize, **options)
    return manager


async def test_an_object_that_stops_fitting_says_so_and_recovers(admin, fault_proxy):
    async with await loose(admin, [], condition="Ready") as manager:
        await admin.create(Loose, "w", spec={"size": 3})
        await manager.settle()
        await admin.edit(Loose, "w", {"spec": {"size": "large"}})
        await manager.settle()
    ready = await admin.condition(Loose, "w")
    assert (ready.status, ready.reason, ready.observed_generation) == ("False", "InvalidObject", 2)
    assert "spec.size" in ready.message and "spec.size" in await admin.warnings()
    fault_proxy.writes.clear()
    async with await loose(admin, [], condition="Ready") as manager:
        await manager.settle()
        assert fault_proxy.writes == []
        await admin.edit(Loose, "w", {"spec": {"size": 4}})
        await admin.condition(Loose, "w", lambda ready: ready.status == "True")


@pytest.mark.parametrize("options", [{}, {"condition": "Ready"}])
async def test_finalize_gets_the_last_good_version_or_waits_for_a_repair(admin, options):
    finalized = []
    async with await loose(admin, finalized, **options) as manager:
        for name in ("now", "later"):
            await admin.create(Loose, name, spec={"size": 3})
            await manager.settle()
            await admin.edit(Loose, name, {"spec": {"size": "large"}})
        await admin.delete(Loose, "now")
        await admin.until_gone(Loose, "now")
    await admin.delete(Loose, "later")
    async with await loose(admin, finalized, **options) as manager:
        await manager.settle()
        said = (
            (await admin.condition(Loose, "later")).message if options else await admin.warnings()
        )
        assert "spec.size" in said and "deletion goes on once that is repaired" in said
        await admin.edit(Loose, "later", {"spec": {"size": 4}})
        await admin.until_gone(Loose, "later")
    assert finalized == [(3, True), (4, True)]


async def test_the_condition_follows_a_deletion(manager, admin, fault_proxy):
    steps, seen = asyncio.Queue(), []

    async def reconcile(obj, ctx):
        raise Blocked("Earlier")

    async def finalize(obj, ctx):
        seen.append(obj.status.conditions[0].reason)
        if isinstance(step := await steps.get(), Exception):
            raise step
        if step:
            ctx.requeue_after(step)

    async def after(*outcomes):
        runs = len(seen)
        for outcome in outcomes:
            steps.put_nowait(outcome)
        await eventually(lambda: len(seen) == runs + len(outcomes))
        return await admin.condition(Widget, "w")

    manager.controller(
        "c", manager.informer(Widget), reconcile, finalize=finalize, condition="Ready"
    )
    await admin.create(Widget, "w")
    async with manager:
        await manager.settle()
        await admin.delete(Widget, "w")
        await eventually(lambda: seen)
        failing = await after(OSError("first"))
        assert (failing.status, failing.message[:7]) == ("False", "OSError")
        fault_proxy.writes.clear()
        assert await after(OSError("second"), OSError("third")) == failing
        assert [each for each in fault_proxy.writes if each.resource == "widgets"] == []
        assert (await after(0.01)).message == ""
        steps.put_nowait(None)
        await admin.until_gone(Widget, "w")
    assert set(seen) == {"Deleting"} and "OSError" in await admin.warnings()


async def test_a_status_that_cannot_be_written_holds_up_no_deletion(manager, admin, fault_proxy):
    manager.controller("c", manager.informer(Widget), nothing, finalize=nothing, condition="Ready")
    await admin.create(Widget, "w")
    async with manager:
        await manager.settle()
        fault_proxy.fail(403, verb="patch", resource="widgets", times=1)
        await admin.delete(Widget, "w")
        await manager.settle()
    patches = [each.subresource for each in fault_proxy.writes if each.resource == "widgets"]
    assert patches[-2:] == ["status", ""] and await admin.get(Widget, "w") is None


@pytest.mark.parametrize("now", ["none", "by-key", "renamed"])
async def test_a_finalizer_that_is_no_longer_declared_is_released(manager, admin, now):
    source = manager.informer(ConfigMap)
    if now == "by-key":
        manager.key_controller("backup", nothing, source=source)
    else:
        renamed = {"finalize": nothing, "finalizer": "example.com/new"} if now == "renamed" else {}
        manager.controller("backup", source, nothing, **renamed)
    for name in ("before", "after"):
        await admin.create(ConfigMap, name, {"finalizers": [FINALIZER, "example.com/theirs"]})
    await admin.delete(ConfigMap, "before")
    async with manager:
        await manager.settle()
        await admin.delete(ConfigMap, "after")
        await manager.settle()
    for name in ("before", "after"):
        assert (await admin.get(ConfigMap, name)).metadata.finalizers == ("example.com/theirs",)


async def test_the_right_to_release_it_is_named_and_work_goes_on(admin, caplog):
    caplog.set_level(logging.WARNING)
    reconciled = []

    async def reconcile(obj, ctx):
        reconciled.append(obj.metadata.name)

    await admin.create(ConfigMap, "old", {"finalizers": [FINALIZER]})
    manager = admin.manager(await admin.account(configmaps="list,watch"))
    manager.controller("backup", manager.informer(ConfigMap), reconcile)
    await run_once(manager)
    assert reconciled == ["old"]
    assert "holds up deletions: cannot patch configmaps" in caplog.text


async def test_a_transform_is_always_applied_and_loses_no_finalizer(manager, admin):
    seen = []

    def slim(obj):
        ours = [each for each in obj.metadata.finalizers if each == FINALIZER]
        metadata = replace(obj.metadata, finalizers=ours, annotations=None)
        return replace(obj, metadata=metadata, data={"cuts": obj.data.get("cuts", "") + "x"})

    async def note(obj, ctx):
        seen.append(obj.data["cuts"])

    source = manager.informer(ConfigMap, labels={"team": "a"}, transform=slim)
    manager.controller("backup", source, note, finalize=note)
    metadata = {"labels": {"team": "a"}, "finalizers": ["example.com/theirs"]}
    await admin.create(ConfigMap, "c", metadata)
    async with manager:
        await manager.settle()
        await admin.delete(ConfigMap, "c")
        await manager.settle()
    assert set(seen) == {"x"} and len(seen) > 1
    assert (await admin.get(ConfigMap, "c")).metadata.finalizers == ("example.com/theirs",)


async def test_a_finalizer_no_longer_declared_is_released_outside_the_selector(admin):
    def version(**options):
        manager = admin.manager()
        source = manager.informer(ConfigMap, labels={"team": "a"})
        permissions = [Permission(ConfigMap, "patch")]
        manager.controller("backup", source, nothing, permissions=permissions, **options)
        return manager

    await admin.create(ConfigMap, "c", {"labels": {"team": "a"}})
    await run_once(version(finalize=nothing))
    await admin.edit(ConfigMap, "c", {"metadata": {"labels": None}})
    async with version():
        await admin.delete(ConfigMap, "c")
        await admin.until_gone(ConfigMap, "c")


async def test_an_object_is_finalized_after_the_selector_was_widened(admin):
    def version(labels):
        manager = admin.manager()
        source = manager.informer(ConfigMap, labels=labels)
        manager.controller("backup", source, nothing, finalize=nothing)
        return manager

    await admin.create(ConfigMap, "c", {"labels": {"team": "a"}})
    await run_once(version("team in (a,b)"))
    await admin.edit(ConfigMap, "c", {"metadata": {"labels": None}})
    async with version("team in (a,b,c)"):
        await admin.delete(ConfigMap, "c")
        await admin.until_gone(ConfigMap, "c")


async def test_a_transform_that_drops_finalizers_holds_up_no_deletion(manager, admin):
    def slim(obj):
        return replace(obj, metadata=replace(obj.metadata, finalizers=None, annotations=None))

    manager.controller(
        "backup", manager.informer(ConfigMap, transform=slim), nothing, finalize=nothing
    )
    await admin.create(ConfigMap, "c")
    async with manager:
        await admin.until(ConfigMap, "c", lambda obj: obj.metadata.finalizers)
        await admin.delete(ConfigMap, "c")
        await admin.until_gone(ConfigMap, "c")
