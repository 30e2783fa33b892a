import asyncio

import aiohttp
import pytest
from prometheus_client import generate_latest

from informers import Key, Manager, UsageError, connect
from informers.api.core_v1 import ConfigMap
from tests.support import eventually


async def fetch(url):
    async with aiohttp.ClientSession() as session, session.get(url) as response:
        return response.status, await response.text()


async def test_it_is_unready_until_synced_and_leaves_nothing(fault_proxy, namespace):
    tasks = asyncio.all_tasks()
    manager = Manager(connect(fault_proxy.kubeconfig), namespace=namespace, listen="127.0.0.1:0")
    maps = manager.informer(ConfigMap)
    manager.controller("idle", maps, lambda obj, ctx: asyncio.sleep(0))
    fault_proxy.stall(verb="list")
    running = asyncio.create_task(manager.run())
    await eventually(lambda: any(each.verb == "list" for each in fault_proxy.requests))
    assert await fetch(f"{manager.url}/readyz") == (
        503,
        f"ConfigMap in {namespace}: the first list has not arrived\n",
    )
    assert await fetch(f"{manager.url}/healthz") == (200, "ok\n")
    fault_proxy.lift()

    async def is_ready():
        return await fetch(f"{manager.url}/readyz") == (200, "ok\n")

    await eventually(is_ready)
    manager.stop()
    await running
    assert (asyncio.all_tasks(), generate_latest(manager.registry)) == (tasks, b"")


async def test_stopping_lets_work_finish_and_names_what_is_stuck(cluster, caplog):
    manager, started, ended = Manager(cluster, grace_period=0.5), [], []

    async def reconcile(key, ctx):
        started.append(key.name)
        await asyncio.sleep(0.05 if key.name == "quick" else 3600)
        ended.append(key.name)

    controller = manager.key_controller("c", reconcile, workers=2)
    for name in ("stuck", "quick", "queued"):
        controller.enqueue(Key("", name))
    async with manager:
        while len(started) < 2:  # noqa: ASYNC110
            await asyncio.sleep(0)
    assert (started, ended) == (["stuck", "quick"], ["quick"])
    assert [each.key for each in caplog.records if "still running" in each.message] == ["stuck"]


async def test_a_failed_task_stops_the_manager_with_its_error(cluster):
    async def broken():
        raise ZeroDivisionError

    manager = Manager(cluster)
    manager.task("broken", broken)
    with pytest.raises(ZeroDivisionError):
        await manager.run()


async def no_context(obj):
    pass


def blocking(obj, ctx):
    pass


async def fine(obj, ctx):
    pass


@pytest.mark.parametrize(
    ("reconcile", "options", "advice"),
    [
        (blocking, {}, r"write `async def blocking\(obj, ctx\)`"),
        (no_context, {}, "takes the wrong arguments"),
        (fine, {"owns": [ConfigMap]}, r"manager.informer\(ConfigMap\)"),
        (fine, {"condition": "Ready"}, "derives from ResourceStatus"),
        (fine, {"prune": True}, "needs owns="),
        (fine, {"workers": 0}, "workers must be"),
        (fine, {"when": fine}, "plain, quick functions"),
    ],
)
def test_a_mistake_in_a_declaration_says_what_to_change(reconcile, options, advice):
    manager = Manager()
    with pytest.raises(UsageError, match=advice):
        manager.controller("c", manager.informer(ConfigMap), reconcile, **options)


async def test_queue_metrics_exist_only_while_it_runs(cluster, namespace):
    abandoned, manager = Manager(cluster), Manager(cluster, namespace=namespace)
    for each, name in ((abandoned, "abandoned"), (manager, "started")):
        each.key_controller(name, lambda key, ctx: asyncio.sleep(0))
    assert b"workqueue_" not in generate_latest(cluster.registry)
    async with manager:
        scraped = generate_latest(cluster.registry)
    assert b'workqueue_adds_total{controller="started"' in scraped
    assert b"abandoned" not in scraped
    assert b"workqueue_" not in generate_latest(cluster.registry)
