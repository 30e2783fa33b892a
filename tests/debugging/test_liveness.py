"""`/healthz` fails for what a restart cures, and for nothing else."""

import asyncio
import contextlib

import pytest

from informers import Key
from informers.api.core_v1 import ConfigMap
from tests.faults.scripted import answers, line, streams
from tests.faults.support import manager_on, scripted
from tests.support import debug_state, probe
from tests.workqueue.support import now


async def health(manager, minutes=0):
    """Probe when so many minutes have passed since the test began."""
    await asyncio.sleep(max(0.001, 60 * minutes - now()))
    return await probe(manager, "/healthz")


def hanging(manager, keys, **options):
    async def reconcile(key, ctx):
        await asyncio.Event().wait()

    controller = manager.key_controller("c", reconcile, **options)
    for number in range(keys):
        controller.enqueue(Key("", str(number)))


@scripted
async def test_a_dead_watch(server):
    def end_the_watch_at_b(obj):
        if obj.metadata.name == "b":
            asyncio.current_task().cancel()
        return obj

    manager = manager_on(server)
    manager.informer(ConfigMap, transform=end_the_watch_at_b)
    async with manager:
        assert await health(manager) == "ok"
        (informer,) = (await debug_state(manager))["informers"]
        server.put("b")
        assert await health(manager) == f"the watch of {informer['name']} has died"


@scripted
async def test_a_watch_that_neither_advances_nor_fails(server):
    async def repeats_a_bookmark(request):
        request.begin()
        for _ in range(100):
            await request.send(line("BOOKMARK", {"metadata": {"resourceVersion": "101"}}))
            await asyncio.sleep(30)

    server.always["watch"], manager = repeats_a_bookmark, manager_on(server)
    manager.informer(ConfigMap)
    async with manager:
        assert [await health(manager, minutes) for minutes in (0, 14)] == ["ok", "ok"]
        assert "has neither advanced nor failed" in await health(manager, 16)


@scripted
async def test_a_watch_that_keeps_closing_fails_readyz_and_not_healthz(server):
    manager = manager_on(server)
    manager.informer(ConfigMap)
    async with manager:
        assert await probe(manager, "/readyz") == "ok"
        server.always["watch"] = streams()
        assert await health(manager, 2) == "ok"
        assert "the watch closed at once" in await probe(manager, "/readyz")
        server.always.clear()
        await asyncio.sleep(120)
        assert await probe(manager, "/readyz") == "ok"


@scripted
async def test_a_worker_that_was_cancelled(server):
    async def reconcile(key, ctx):
        asyncio.current_task().cancel()
        await asyncio.sleep(0)

    manager = manager_on(server)
    manager.key_controller("c", reconcile, workers=2).enqueue(Key("", "k"))
    async with manager:
        assert await health(manager) == "1 of the 2 workers of c died"


@pytest.mark.parametrize(
    ("keys", "options", "stuck"),
    [(2, {}, True), (1, {}, False), (2, {"workers": 3}, False), (2, {"timeout": 3600}, False)],
)
@scripted
async def test_workers_that_hang_while_keys_wait(server, keys, options, stuck):
    manager = manager_on(server)
    hanging(manager, keys, **options)
    async with manager:
        assert await health(manager, 14) == "ok"
        assert (await health(manager, 16)).startswith("keys wait while" if stuck else "ok")


@scripted
async def test_a_reconcile_that_ignores_its_timeout(server):
    async def reconcile(key, ctx):
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.Event().wait()
        await asyncio.Event().wait()

    manager = manager_on(server)
    manager.key_controller("c", reconcile, timeout=0.01).enqueue(Key("", "k"))
    async with manager:
        assert await health(manager, 2) == "a reconcile of c ignores its timeout"


@scripted
async def test_never_for_an_api_server_that_is_down(server):
    manager = manager_on(server)
    manager.informer(ConfigMap)
    hanging(manager, 2)
    async with manager:
        server.always["list"] = server.always["watch"] = answers(503)
        await server.cut()
        assert [await health(manager, minutes) for minutes in (0, 20, 40)] == ["ok"] * 3
