"""A long step shows its progress, and timers are on time."""

import asyncio

import pytest

from informers import Key, Permission
from informers.api.core_v1 import ConfigMap
from tests.life.test_daemons import Flat
from tests.support import Widget, eventually


@pytest.mark.parametrize(("cls", "steps"), [(Widget, 1), (Widget, 80), (Flat, 2)])
async def test_progress_shows_at_once_and_wakes_nobody(manager, admin, cls, steps):
    await admin.define(Flat, subresource=False)
    shown = []

    async def reconcile(obj, ctx):
        for step in range(steps):
            ctx.set_condition("Ready", False, "Migrating", f"step {step}")
            await ctx.flush_status()
        shown.append((await admin.condition(cls, "w")).message)

    permissions = [Permission(cls, "patch")]
    source = manager.informer(cls)
    manager.controller("c", source, reconcile, condition="Ready", permissions=permissions)
    await admin.create(cls, "w")
    async with manager:
        await manager.settle()
    ready, stored = await admin.condition(cls, "w"), await admin.get(cls, "w")
    assert shown == [f"step {steps - 1}"]
    assert (ready.status, ready.observed_generation) == ("True", stored.metadata.generation)


async def test_a_change_does_not_end_the_step_and_is_not_lost(manager, admin, fault_proxy):
    finished = []

    async def reconcile(obj, ctx):
        if obj.spec.size == 1:
            with fault_proxy.stall(verb="watch", resource="widgets"):
                await admin.edit(Widget, "w", {"spec": {"size": 2}})
                ctx.set_condition("Copied", True, "Half")
                await ctx.flush_status()
            finished.append((await admin.condition(Widget, "w")).observed_generation)
        finished.append(f"size {obj.spec.size}")

    manager.controller("c", manager.informer(Widget), reconcile)
    await admin.create(Widget, "w")
    async with manager:
        await manager.settle()
    assert finished == [1, "size 1", "size 2"]


@pytest.mark.parametrize("options", [{}, {"every": 0.01}])
async def test_a_timer_from_the_first_pass_goes_before_later_changes(manager, admin, options):
    order = []

    async def reconcile(key, ctx):
        order.append(key.name)
        if key.name == "timed" and not options:
            ctx.requeue_after(0.01)
        elif key.name != "timed":
            await asyncio.sleep(0.02)
        controller.enqueue(Key(key.namespace, "busy"))

    source = manager.informer(ConfigMap)
    controller = manager.key_controller("c", reconcile, source=source, **options)
    await admin.create(ConfigMap, "timed")
    async with manager:
        await eventually(lambda: len(order) >= 20)
    assert order[:20].count("timed") >= 5


async def test_what_is_staged_during_a_flush_is_kept(manager, admin):
    async def reconcile(obj, ctx):
        async def first():
            ctx.set_status(size=1)
            ctx.set_condition("First", True, "Done")
            await ctx.flush_status()

        async def second():
            ctx.set_status(note="second")
            ctx.set_condition("Second", True, "Done")

        await asyncio.gather(first(), second())

    manager.controller("c", manager.informer(Widget), reconcile)
    await admin.create(Widget, "w")
    async with manager:
        await manager.settle()
    status = (await admin.get(Widget, "w")).status
    assert (status.size, status.note, len(status.conditions)) == (1, "second", 2)
