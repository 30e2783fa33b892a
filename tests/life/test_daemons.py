"""One task for each object, for as long as it lives and this replica owns it."""

import asyncio
import contextlib
import json
import threading
from collections import Counter

import pytest

from informers import Blocked, Permission, Terminal, UsageError
from informers.api.core_v1 import ConfigMap
from tests.scaling.support import DURATION
from tests.support import Widget, eventually, fetch, total
from tests.writes.support import nothing


def for_ever(events, what=lambda obj: obj.spec.size):
    async def run(obj, ctx):
        events.append(("start", what(obj)))
        try:
            await asyncio.Event().wait()
        finally:
            await asyncio.sleep(0.05)
            events.append(("end", what(obj)))

    return run


async def test_it_follows_the_generation_and_the_object(admin):
    manager, events = admin.manager(listen="127.0.0.1:0"), []
    manager.daemon("d", manager.informer(Widget), for_ever(events))
    await admin.create(Widget, "w", spec={"size": 1})
    async with manager:
        await admin.edit(Widget, "w", {"metadata": {"labels": {"a": "b"}}})
        await manager.settle()
        assert events == [("start", 1)]
        _, text = await fetch(manager, "/debug/explain", controller="d", key=str(admin.key("w")))
        assert json.loads(text)["state"] == "running"
        await admin.edit(Widget, "w", {"spec": {"size": 2}})
        await manager.settle()
        assert events == [("start", 1), ("end", 1), ("start", 2)]
        assert total(manager.registry, "daemon_running") == 1
        await admin.delete(Widget, "w")
        await manager.settle()
        assert events[3:] == [("end", 2)]
        assert total(manager.registry, "daemon_running") == 0


async def test_without_a_generation_it_follows_the_content(manager, admin):
    events = []
    manager.daemon("d", manager.informer(ConfigMap), for_ever(events, lambda obj: obj.data["a"]))
    await admin.create(ConfigMap, "c", data={"a": "1"})
    async with manager:
        for change in ({"metadata": {"labels": {"a": "b"}}}, {"data": {"a": "2"}}):
            await admin.edit(ConfigMap, "c", change)
            await manager.settle()
        assert events == [("start", "1"), ("end", "1"), ("start", "2")]
    assert events[3:] == [("end", "2")]


@pytest.mark.parametrize(
    ("outcome", "runs"),
    [(None, [1, 1, 2]), (Terminal("No"), [1, 1, 2]), (Blocked("No"), [1, 2, 3])],
)
async def test_one_that_has_ended_waits_for_a_change(manager, admin, outcome, runs):
    started, counts = [], []

    async def run(obj, ctx):
        started.append(obj)
        if outcome:
            raise outcome

    manager.daemon("d", manager.informer(Widget), run)
    await admin.create(Widget, "w")
    async with manager:
        for change in ({}, {"metadata": {"labels": {"a": "b"}}}, {"spec": {"size": 2}}):
            await admin.edit(Widget, "w", change)
            await manager.settle()
            counts.append(len(started))
    assert counts == runs


async def test_settle_waits_for_it_to_start(manager, admin):
    sizes = []

    async def run(obj, ctx):
        sizes.append(obj.spec.size)

    # With no watch, each change arrives in the list that `settle` itself asks for.
    manager.daemon("d", manager.informer(Widget, mode="poll", poll_interval=3600), run)
    await admin.create(Widget, "w", spec={"size": 1})
    async with manager:
        for size in range(2, 7):
            await admin.edit(Widget, "w", {"spec": {"size": size}})
            await manager.settle()
            assert sizes[-1] == size


@pytest.mark.parametrize("outcome", [None, Terminal("No"), Blocked("No")])
async def test_settle_waits_for_its_last_status(manager, admin, fault_proxy, outcome):
    async def run(obj, ctx):
        ctx.set_status(note="ended")
        if outcome:
            raise outcome

    manager.daemon("d", manager.informer(Widget), run)
    await admin.create(Widget, "w")
    fault_proxy.at_write(1, lambda: asyncio.sleep(0.5), before=True, resource="widgets")
    async with manager:
        await manager.settle()
        assert (await admin.get(Widget, "w")).status.note == "ended"


async def test_one_that_fails_starts_again_with_backoff(admin):
    manager, delays = admin.manager(listen="127.0.0.1:0"), []

    async def run(obj, ctx):
        ctx.set_status(note=f"try {len(delays)}")  # its own write must not cut the backoff short
        delays.append(asyncio.get_running_loop().time())
        raise ValueError("broken")

    manager.daemon("d", manager.informer(Widget), run)
    await admin.create(Widget, "w")
    async with manager:
        await eventually(lambda: total(manager.registry, "daemon_failures_total") >= 3)
        _, text = await fetch(manager, "/debug/explain", controller="d", key=str(admin.key("w")))
    triggers = [each["triggers"] for each in json.loads(text)["history"]]
    assert triggers[:2] == [["the retry after a failure"]] * 2


@pytest.mark.parametrize("own_watch", [False, True])
async def test_it_has_ended_with_its_threads_before_finalize(manager, admin, own_watch):
    events, may_end = [], threading.Event()

    def blocking():
        events.append("start")
        may_end.wait(60)
        events.append("end")

    async def finalize(obj, ctx):
        events.append("finalize")

    source = manager.informer(Widget)
    manager.controller("c", source, nothing, finalize=finalize)
    polled = manager.informer(Widget, mode="poll", poll_interval=3600) if own_watch else source
    manager.daemon("d", polled, lambda obj, ctx: asyncio.to_thread(blocking))
    await admin.create(Widget, "w")
    async with manager:
        await admin.until(Widget, "w", lambda obj: obj.metadata.finalizers and events)
        await admin.delete(Widget, "w")
        await asyncio.sleep(0.5)
        may_end.set()
        await admin.until_gone(Widget, "w")
        await manager.settle()
    assert events == ["start", "end", "finalize"]


class Flat(Widget, api="flat.daemons.example.com/v1"):
    """Its CRD has no status subresource, so each status write raises the generation."""


@pytest.mark.parametrize("cls", [Widget, Flat])
async def test_it_shares_the_status_with_a_controller(manager, admin, cls):
    await admin.define(Flat, subresource=False)
    starts = []

    async def run(obj, ctx):
        starts.append(obj)
        for size in range(1, 21):
            ctx.set_status(size=size)
            await ctx.flush_status()
            await asyncio.sleep(0.01)
        await asyncio.Event().wait()

    async def reconcile(obj, ctx):
        ctx.set_status(note=f"saw {obj.status.size}")

    source, permissions = manager.informer(cls), [Permission(cls, "patch")]
    manager.daemon("d", source, run, permissions=permissions)
    manager.controller("c", source, reconcile, condition="Ready", permissions=permissions)
    await admin.create(cls, "w")
    async with manager:
        await admin.until(cls, "w", lambda obj: obj.status.note == "saw 20")
    assert len(starts) == 1


@pytest.mark.parametrize("shards", [None, 4])
async def test_no_object_has_two_at_once_across_replicas(admin, shards):
    running, most, by_replica = Counter(), Counter(), Counter()

    def replica(name):
        async def run(obj, ctx):
            running[obj.key] += 1
            by_replica[name] += 1
            most[obj.key] = max(most[obj.key], running[obj.key])
            try:
                await asyncio.Event().wait()
            finally:
                await asyncio.sleep(0.2)
                running[obj.key] -= 1
                by_replica[name] -= 1

        manager = admin.manager(lease="group", shards=shards, lease_duration=DURATION)
        manager.daemon("d", manager.informer(ConfigMap), run)
        return manager

    for number in range(24):
        await admin.create(ConfigMap, f"c{number}")
    first = replica("first")
    running_first = asyncio.create_task(first.run())
    await eventually(lambda: by_replica["first"] == 24)
    async with replica("second"):
        if shards:
            await eventually(lambda: by_replica["second"] and by_replica.total() == 24)
        first.stop()
        await running_first
        await eventually(lambda: by_replica["second"] == 24)
    assert set(most.values()) == {1} and running.total() == 0


def test_a_plain_function_is_told_about_threads(manager):
    source = manager.informer(ConfigMap)
    for declare in (manager.daemon, manager.controller):

        def blocking(obj, ctx):
            pass

        with pytest.raises(UsageError, match=r"asyncio\.to_thread"):
            declare("d", source, blocking)


async def test_a_change_just_before_it_is_blocked_starts_it_again(manager, admin):
    seen, source = [], manager.informer(Widget)

    async def run(obj, ctx):
        seen.append(dict(obj.metadata.labels))
        await source.wait_for(obj.key, lambda it: it.metadata.labels)
        if not obj.metadata.labels:
            raise Blocked("NoLabel")

    manager.daemon("d", source, run)
    await admin.create(Widget, "w")
    async with manager:
        await eventually(lambda: seen)
        await admin.edit(Widget, "w", {"metadata": {"labels": {"a": "b"}}})
        await eventually(lambda: len(seen) == 2)
    assert seen == [{}, {"a": "b"}]


async def test_one_whose_cancellation_is_swallowed_ends_at_its_next_flush(manager, admin):
    waiting = asyncio.Event()

    async def run(obj, ctx):
        try:
            while True:
                with contextlib.suppress(asyncio.CancelledError):
                    waiting.set()
                    await asyncio.Event().wait()
                await ctx.flush_status()
        finally:
            ctx.set_status(note="stopped")
            await ctx.flush_status()

    manager.daemon("d", manager.informer(Widget), run)
    await admin.create(Widget, "w", spec={"size": 1})
    async with manager:
        await waiting.wait()
    assert (await admin.get(Widget, "w")).status.note == "stopped"
