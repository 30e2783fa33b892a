"""A lifespan is open for as long as any work runs."""

import asyncio
import contextlib

import pytest

from informers import Permission, UsageError
from informers.api.core_v1 import ConfigMap, Secret
from informers.testing import reconcile_once
from tests.support import config_map, eventually, fetch, probe
from tests.writes.support import nothing


def recording(events, name):
    @contextlib.asynccontextmanager
    async def opened():
        async with asyncio.TaskGroup():  # it must be left by the task that entered it
            events.append(f"open {name}")
            yield name
            await asyncio.sleep(0.01)
            events.append(f"close {name}")

    return opened


@pytest.mark.parametrize("options", [{}, {"lease": "l"}, {"shards": 2}])
async def test_it_surrounds_all_work(admin, options):
    manager, events = admin.manager(grace_period=0, **options), []
    first, _ = (manager.lifespan(recording(events, name)) for name in "ab")
    source = manager.informer(ConfigMap)

    async def work(*given):
        try:
            events.append(f"start with {first.value}")
            await asyncio.Event().wait()
        finally:
            await asyncio.sleep(0.05)
            events.append(f"end with {first.value}")

    manager.controller("c", source, work)
    manager.daemon("d", source, work)
    manager.task("t", work)
    await admin.create(ConfigMap, "c")
    async with manager:
        await eventually(lambda: len(events) == 5)
    working = ["start with a"] * 3 + ["end with a"] * 3
    assert events == ["open a", "open b", *working, "close b", "close a"]
    with pytest.raises(UsageError, match="'opened' is not open"):
        _ = first.value


async def test_one_that_cannot_open_closes_the_earlier_and_starts_nothing(manager):
    events = []

    def refuse():
        raise ConnectionError("no database")

    manager.lifespan(recording(events, "a"))
    manager.lifespan(refuse)
    manager.task("t", lambda: events.append("task"))
    with pytest.raises(ConnectionError):
        await manager.run()
    assert events == ["open a", "close a"]


async def test_one_that_fails_later_stops_the_manager(manager):
    @contextlib.asynccontextmanager
    async def fragile():
        async with asyncio.timeout(1):
            yield

    manager.lifespan(fragile)
    with pytest.raises(TimeoutError):
        await manager.run()


async def test_one_that_hangs_is_named_and_does_not_hold_up_a_stop(admin):
    manager, events = admin.manager(listen="127.0.0.1:0"), []

    @contextlib.asynccontextmanager
    async def pool():
        try:
            await asyncio.Event().wait()
            yield
        finally:
            events.append("gave up")

    manager.lifespan(pool)
    manager.controller("c", manager.informer(ConfigMap), nothing)
    running = asyncio.create_task(manager.run())
    await eventually(lambda: manager.url)
    assert await probe(manager, "/readyz") == "the lifespan 'pool' is opening"
    assert (
        "lifespan 'pool'" in (await fetch(manager, "/debug/explain", controller="c", key="a/b"))[1]
    )
    manager.stop()
    await running
    assert events == ["gave up"]


async def test_a_test_replaces_its_value(manager, admin):
    events, seen = [], []

    def setup(manager):
        pool = manager.lifespan(recording(events, "real"))

        async def reconcile(obj, ctx):
            seen.append(pool.value)

        manager.controller("c", manager.informer(ConfigMap), reconcile)

    await reconcile_once(setup, config_map("default", "c"), lifespans=["first"])
    with pytest.raises(UsageError, match="lifespans="):
        await reconcile_once(setup, config_map("default", "c"))
    setup(manager)
    manager.lifespans[0].replace("second")
    await admin.create(ConfigMap, "c")
    async with manager:
        await manager.settle()
    assert (events, set(seen)) == ([], {"first", "second"})


async def test_its_permissions_are_checked(admin):
    manager = admin.manager(await admin.account(configmaps="list"))
    manager.lifespan(contextlib.nullcontext, permissions=[Permission(Secret, "get")])
    with pytest.raises(Exception, match="not allowed to get secrets"):
        await manager.run()


async def test_what_is_no_context_manager_is_refused(manager):
    with pytest.raises(UsageError, match="pass a function"):
        manager.lifespan(contextlib.nullcontext())
    manager.lifespan(lambda: asyncio.sleep(0))
    with pytest.raises(UsageError, match="not a coroutine"):
        await manager.run()
