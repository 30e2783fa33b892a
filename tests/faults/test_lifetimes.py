"""However a block is left, nothing stays behind, and nobody is left waiting."""

import asyncio
import itertools

import anyio
import pytest
from prometheus_client import CollectorRegistry, generate_latest

from informers import NotSynced, UsageError, connect
from informers.api.core_v1 import ConfigMap
from tests.faults.scripted import hangs, streams
from tests.faults.support import scripted


async def cancel_after(turns, work, how):
    """Cancel `work` after so many turns of the loop. False if it had finished by then."""
    scope = anyio.CancelScope()

    async def scoped():
        with scope:
            await work

    task = asyncio.create_task(scoped())
    for _ in range(turns):
        await asyncio.sleep(0)
    unfinished = not task.done()
    scope.cancel() if how == "anyio" else task.cancel()
    await asyncio.wait([task])
    assert task.cancelled() or task.result() is None
    return unfinished


@pytest.mark.parametrize("how", ["asyncio", "anyio"])
@pytest.mark.parametrize("mode", ["watch", "stream"])
@scripted
async def test_cancelling_an_informer_at_any_step_leaves_nothing(server, how, mode):
    async def enter_and_leave():
        async with cluster.informer(ConfigMap, resync=5, mode=mode):
            await asyncio.sleep(0)

    async with connect(server.kubeconfig) as cluster:
        tasks = asyncio.all_tasks()
        for turns in itertools.count(1):
            interrupted = await cancel_after(turns, enter_and_leave(), how)
            await asyncio.sleep(0.001)
            assert (asyncio.all_tasks(), server.open) == (tasks, {})
            assert b"informer_" not in generate_latest(cluster.registry)
            if not interrupted:
                break
    assert turns > 10


@pytest.mark.parametrize("how", ["asyncio", "anyio"])
@scripted
async def test_cancelling_a_cluster_at_any_step_of_leaving_leaves_nothing(server, how):
    async def leave(cluster):
        await cluster.__aexit__()

    tasks, registry = asyncio.all_tasks(), CollectorRegistry()
    for turns in itertools.count(1):
        cluster = await connect(server.kubeconfig, registry=registry).__aenter__()
        await cluster.informer(ConfigMap, resync=5).__aenter__()
        interrupted = await cancel_after(turns, leave(cluster), how)
        await asyncio.sleep(0.001)
        assert (asyncio.all_tasks(), server.open, generate_latest(registry)) == (tasks, {}, b"")
        if not interrupted:
            break
    assert turns > 2


@pytest.mark.parametrize("how", ["asyncio", "anyio"])
@scripted
async def test_cancelling_while_connecting_leaves_nothing(server, how):
    async def use():
        async with connect(server.kubeconfig, registry=registry) as cluster:
            await cluster.list(ConfigMap)

    server.always["list"] = hangs
    tasks, registry = asyncio.all_tasks(), CollectorRegistry()
    for turns in range(1, 30):
        assert await cancel_after(turns, use(), how)
        await asyncio.sleep(0.001)
        assert (asyncio.all_tasks(), server.open, generate_latest(registry)) == (tasks, {}, b"")


@pytest.mark.parametrize("where", [{"namespace": "default"}, {"namespaces": ["default"]}])
@scripted
async def test_closing_the_cluster_first_stops_its_informers(server, where):
    async def read(changes):
        return [change.key.name async for change in changes]

    tasks = asyncio.all_tasks()
    async with connect(server.kubeconfig) as cluster:
        maps = await cluster.informer(ConfigMap, resync=100, **where).__aenter__()
        reader = asyncio.create_task(read(maps.changes()))
        waiter = asyncio.create_task(maps.wait_for("default/never"))
        server.always["list"] = hangs
        entering = asyncio.create_task(cluster.informer(ConfigMap, labels="a=b").__aenter__())
        await asyncio.sleep(1)
    assert await reader == ["a"]
    for task in (waiter, entering):
        with pytest.raises(NotSynced):
            await task
    with pytest.raises(NotSynced, match="not running"):
        maps.get("default/a")
    assert maps.problem == "not running"
    await asyncio.sleep(0.001)
    assert asyncio.all_tasks() == tasks

    server.always.clear()
    async with cluster, cluster.informer(ConfigMap, **where) as successor:
        await maps.__aexit__()  # must not release the watch of the same spec
        server.put("b")
        await successor.wait_for("default/b", timeout=1)


@pytest.mark.parametrize("answer", [hangs, streams(b"{", then="hang")])
@scripted
async def test_closing_the_cluster_ends_a_request_in_another_task(server, answer):
    server.always["list"] = answer
    async with connect(server.kubeconfig) as cluster:
        listing = asyncio.create_task(cluster.list(ConfigMap))
        await asyncio.sleep(1)
    with pytest.raises(UsageError, match="is closed"):
        await asyncio.wait_for(listing, 1)
