"""One key has one worker, also with threads, and a Lease outlasts the work that it covers."""

import asyncio
import contextlib
import contextvars
import itertools
import os
import sys
import threading

import anyio
import pytest

from informers import Fenced, Key, StuckWork
from informers.api.coordination_v1 import Lease
from informers.api.core_v1 import ConfigMap, Secret
from tests.docs.blocks import ROOT
from tests.faults.support import manager_on, scripted
from tests.scaling.support import shard_of
from tests.support import eventually, total
from tests.writes.support import login, run_once

WAYS = {
    "asyncio": asyncio.to_thread,
    "anyio": anyio.to_thread.run_sync,
    "anyio-abandoned": lambda call: anyio.to_thread.run_sync(call, abandon_on_cancel=True),
    "anyio-in-a-task": lambda call: asyncio.gather(anyio.to_thread.run_sync(call)),
}


@pytest.fixture
def may_end():
    event = threading.Event()
    yield event
    event.set()


@pytest.mark.parametrize("to_thread", WAYS.values(), ids=WAYS)
async def test_a_key_is_held_until_its_thread_ends_and_others_go_on(manager, may_end, to_thread):
    calls = []

    async def reconcile(key, ctx):
        calls.append(key.name)
        if key.name == "slow":
            await to_thread(may_end.wait)
        elif len(calls) < 20:
            ctx.requeue_after(0.01)

    controller = manager.key_controller("c", reconcile, timeout=0.2)
    for name in ("slow", "other"):
        controller.enqueue(Key("", name))
    async with manager:
        await eventually(lambda: len(calls) == 20)
        at_once = calls.count("slow")
        may_end.set()
        await eventually(lambda: calls.count("slow") == 2)
        await eventually(lambda: sum("c worker" in t.get_name() for t in asyncio.all_tasks()) == 1)
    assert at_once == 1


async def test_an_embedded_manager_raises_and_keeps_its_lease(admin, may_end):
    started = threading.Event()

    def call_the_cloud():
        started.set()
        may_end.wait()

    manager = admin.manager(lease="cloud", grace_period=0)
    source = manager.informer(ConfigMap)
    manager.controller("c", source, lambda obj, ctx: asyncio.to_thread(call_the_cloud))
    await admin.create(ConfigMap, "bucket")
    with pytest.raises(StuckWork, match=r"/bucket, which has left a thread .* in call_the_cloud"):
        async with manager:
            await eventually(started.is_set)
    may_end.set()
    assert (await admin.get(Lease, "cloud")).spec.holder_identity


async def test_a_shard_is_handed_over_only_after_its_threads(admin, may_end):
    calls = []

    async def reconcile(obj, ctx):
        calls.append(obj.metadata.name)
        await asyncio.to_thread(may_end.wait)

    managers = [admin.manager(lease="cloud", shards=2, grace_period=0) for _ in range(2)]
    for manager in managers:
        manager.controller("c", manager.informer(ConfigMap), reconcile, workers=8)
    candidates = [f"bucket-{number}" for number in range(60)]
    names = [next(n for n in candidates if shard_of(admin.key(n), 2) == s) for s in (0, 1)]
    for name in names:
        await admin.create(ConfigMap, name)
    async with managers[0]:
        await eventually(lambda: len(calls) == 2)
        async with managers[1]:
            await asyncio.sleep(4)  # longer than work that ignores its cancellation is waited for
            during = list(calls)
            may_end.set()
            await eventually(lambda: len(calls) == 3)
    assert sorted(during) == sorted(names)


@contextlib.asynccontextmanager
async def running(admin, fault_proxy, setup, *flags):
    await admin.create(ConfigMap, "bucket")
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "informers", "run", f"tests.writes.stuck:{setup}", *flags),
        *("--kubeconfig", fault_proxy.kubeconfig, "-n", admin.namespace, "--lease=cloud"),
        cwd=admin.folder,
        env={**os.environ, "PYTHONPATH": str(ROOT)},
        stderr=asyncio.subprocess.PIPE,
    )
    try:
        await eventually((admin.folder / "beats").exists)
        yield process
    finally:
        if process.returncode is None:
            process.kill()
        await process.wait()


@pytest.mark.parametrize(
    ("setup", "named", "keeps_the_lease"),
    [
        ("thread", "bucket, which has left a thread at work at writes/stuck.py", True),
        ("swallowing", "bucket, which now awaits at writes/stuck.py", True),
        ("task", "the task 'poller'", True),
        ("leaving", "swallow", False),
        ("pooled", "own-pool", False),
    ],
)
async def test_sigterm_ends_the_process_and_names_what_is_stuck(
    admin, fault_proxy, setup, named, keeps_the_lease
):
    async with running(admin, fault_proxy, setup, "--grace-period=0") as process:
        process.terminate()
        _, log = await asyncio.wait_for(process.communicate(), 30)  # the work takes a minute
    assert process.returncode == 1 and named in log.decode()
    assert bool((await admin.get(Lease, "cloud")).spec.holder_identity) == keeps_the_lease


async def test_a_lost_lease_ends_the_process_without_a_grace_period(admin, fault_proxy):
    flags = "--lease-duration=3", "--grace-period=100"
    async with running(admin, fault_proxy, "thread", *flags) as process:
        fault_proxy.fail(503, resource="leases")
        _, log = await asyncio.wait_for(process.communicate(), 30)
    assert process.returncode == 1 and "has ended, but we cannot stop cloud's" in log.decode()


async def test_a_task_that_is_left_behind_cannot_write(manager, admin):
    left, may_write = [], asyncio.Event()

    async def write_later():
        await may_write.wait()
        await manager.cluster.create(login(namespace=admin.namespace))

    async def reconcile(key, ctx):
        left.append(asyncio.create_task(write_later()))

    manager.key_controller("c", reconcile).enqueue(Key("", "k"))
    async with manager:
        await manager.settle()
        may_write.set()
        with pytest.raises(Fenced, match="the reconcile of k has ended"):
            await left[0]
    assert await admin.get(Secret, "login") is None


async def test_a_context_variable_lasts_for_just_its_reconcile(manager):
    tenant, seen = contextvars.ContextVar("tenant", default=None), []

    async def reconcile(key, ctx):
        seen.append(tenant.get())
        tenant.set(key.name)
        await asyncio.sleep(0)
        seen.append(await asyncio.to_thread(tenant.get))

    controller = manager.key_controller("c", reconcile)
    for name in "ab":
        controller.enqueue(Key("", name))
    await run_once(manager)
    assert seen == [None, "a", None, "b"]


@scripted
async def test_a_hung_reconcile_is_reported_within_a_minute(server, caplog):
    async def wait_for_the_database():
        await asyncio.Event().wait()

    manager = manager_on(server)
    manager.key_controller("c", lambda key, ctx: wait_for_the_database()).enqueue(Key("", "hung"))
    async with manager:
        await asyncio.sleep(60)
        (warning,) = [each.getMessage() for each in caplog.records]
    assert "of hung has not ended" in warning and "in wait_for_the_database" in warning


async def test_dead_keys_leave_the_queue_but_a_key_controller_keeps_them(manager, admin):
    may_end, keys = asyncio.Event(), set()

    async def hang(obj, ctx):
        await may_end.wait()

    async def note(key, ctx):
        await may_end.wait()
        keys.add(key.name)

    source, children = manager.informer(ConfigMap), manager.informer(Secret)
    manager.controller("objects", source, hang, watches={children: lambda obj: [obj.key]})
    manager.key_controller("keys", note, source=source)
    await admin.create(ConfigMap, "hung")
    async with manager:
        for number in range(20):
            await admin.cluster.delete(await admin.create(ConfigMap, f"brief-{number}"))
        await admin.create(Secret, "of-nobody")
        await admin.create(ConfigMap, "alive")
        await source.wait_for("alive")
        await children.wait_for("of-nobody")
        queued = total(manager.registry, "workqueue_depth")
        may_end.set()
        await manager.settle()
    assert (queued, len(keys)) == (1 + 21, 22)


@scripted
async def test_every_repeats_with_jitter_for_as_long_as_the_object_lives(server):
    times = []

    async def reconcile(key, ctx):
        times.append(asyncio.get_running_loop().time())

    manager = manager_on(server)
    manager.key_controller("c", reconcile, source=manager.informer(ConfigMap), every=10)
    async with manager:
        await asyncio.sleep(100)
        gaps = [later - earlier for earlier, later in itertools.pairwise(times)]
        server.delete("a")
        await asyncio.sleep(100)
    assert 9 <= min(gaps) < max(gaps) <= 11 and len(times) == len(gaps) + 2
