"""`/healthz` fails for what a restart cures, and for nothing else."""

import asyncio
import contextlib

import pytest

from informers import Key, Manager
from informers.api.core_v1 import ConfigMap
from informers.cache.reflector import Reflector
from informers.cluster import watches_of
from informers.manager import liveness
from informers.tasks import now
from tests.support import eventually


@pytest.fixture
def health(http, monkeypatch):
    """Probe as if so many minutes had passed since the test began."""

    async def probe(manager, minutes=0):
        monkeypatch.setattr(liveness, "now", lambda: now() + 60 * minutes)
        async with http.get(f"{manager.url}/healthz") as response:
            text = await response.text()
        assert response.status == (200 if text == "ok\n" else 503)
        return text.strip()

    return probe


def hanging(manager, keys, **options):
    started = asyncio.Event()

    async def reconcile(key, ctx):
        started.set()
        await asyncio.Event().wait()

    controller = manager.key_controller("c", reconcile, **options)
    for number in range(keys):
        controller.enqueue(Key("", str(number)))
    return started


async def test_a_dead_watch(manager, cluster, health):
    manager.informer(ConfigMap)
    async with manager:
        assert await health(manager) == "ok"
        (watch,) = watches_of(cluster)
        watch.task.cancel()
        await asyncio.wait([watch.task])
        assert await health(manager) == f"the watch of {watch.name} has died"


async def test_a_watch_that_neither_advances_nor_fails(manager, health, monkeypatch):
    async def hang(self, *arguments):
        self.health.attempted = True
        self.progress.fire()
        await asyncio.Event().wait()

    monkeypatch.setattr(Reflector, "_watch", hang)
    manager.informer(ConfigMap)
    async with manager:
        assert [await health(manager, minutes) for minutes in (0, 14)] == ["ok", "ok"]
        assert "has neither advanced nor failed" in await health(manager, 16)


async def test_a_worker_that_was_cancelled(manager, health):
    cancelled = asyncio.Event()

    async def reconcile(key, ctx):
        asyncio.current_task().cancel()
        cancelled.set()
        await asyncio.sleep(0)

    manager.key_controller("c", reconcile, workers=2).enqueue(Key("", "k"))
    async with manager:
        await cancelled.wait()
        assert await health(manager) == "1 of the 2 workers of c died"


@pytest.mark.parametrize(
    ("keys", "options", "stuck"),
    [(2, {}, True), (1, {}, False), (2, {"workers": 3}, False), (2, {"timeout": 3600}, False)],
)
async def test_workers_that_hang_while_keys_wait(manager, health, keys, options, stuck):
    started = hanging(manager, keys, **options)
    async with manager:
        await started.wait()
        assert await health(manager, 14) == "ok"
        assert (await health(manager, 16)).startswith("keys wait while" if stuck else "ok")


async def test_a_reconcile_that_ignores_its_timeout(manager, health):
    ignored = asyncio.Event()

    async def reconcile(key, ctx):
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.Event().wait()
        ignored.set()
        await asyncio.Event().wait()

    manager.key_controller("c", reconcile, timeout=0.01).enqueue(Key("", "k"))
    async with manager:
        await ignored.wait()
        assert await health(manager, 2) == "a reconcile of c ignores its timeout"


async def test_never_for_an_api_server_that_is_down(proxied, fault_proxy, namespace, health):
    manager = Manager(proxied, namespace=namespace, listen="127.0.0.1:0", grace_period=0)
    manager.informer(ConfigMap)
    started = hanging(manager, 2)
    async with manager:
        await started.wait()
        (watch,) = watches_of(proxied)
        fault_proxy.fail(503)
        fault_proxy.drop()
        restarts = watch.reflector.health.restarts
        for minutes in (0, 20, 40):
            seen = restarts.total()
            await eventually(lambda: restarts.total() > seen)  # noqa: B023
            assert await health(manager, minutes) == "ok"
