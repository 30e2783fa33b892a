"""Writes whose outcome is unknown, the rate limit, and the gate's deadlines."""

import asyncio
import contextlib

import pytest

from informers import ApiError, Key, Manager, ObjectMeta, OutcomeUnknown, Permission, connect
from informers.api.core_v1 import ConfigMap
from tests.faults.scripted import answers, hangs, hangs_up, status, streams
from tests.faults.support import gaps, scripted
from tests.support import config_map
from tests.workqueue.support import now

LOST = {
    "hang-up": hangs_up,
    "silence": hangs,
    "half an answer": streams(b'{"metadata":{"na'),
    "a proxy's page": answers(200, b"<html>"),
    "500": answers(500, status(500)),
    "504": answers(504, status(504), retry_after=1),
}


@pytest.mark.parametrize("fault", LOST)
@scripted
async def test_a_write_that_may_have_landed_is_not_resent(server, fault):
    server.next["write"] = [LOST[fault]]
    async with connect(server.kubeconfig) as cluster:
        with pytest.raises(ApiError if fault.isdecimal() else OutcomeUnknown):
            await cluster.create(config_map("default", "b"))
    assert (len(server.requests), now() < 57) == (1, True)


@scripted
async def test_a_throttled_write_is_resent_after_the_wait_asked_for(server):
    server.next["write"] = [answers(429, b"busy", retry_after=3)] * 2
    async with connect(server.kubeconfig) as cluster:
        await cluster.create(config_map("default", "b"))
    assert [3 < gap < 4 for gap in gaps(server.times())] == [True, True]


@scripted
async def test_the_rate_limit_allows_a_burst_and_then_spaces_requests(server):
    async with connect(server.kubeconfig, qps=2, burst=3) as cluster:
        await asyncio.gather(*(cluster.list(ConfigMap) for _ in range(6)))
    assert gaps(server.times()) == pytest.approx([0, 0, 0.5, 0.5, 0.5], abs=0.01)


@contextlib.asynccontextmanager
async def making_one_child(server):
    """Creates a `generateName` object when it sees none. Yields the times of its reconciles."""
    manager, runs = Manager(connect(server.kubeconfig), namespace="default"), []
    maps = manager.informer(ConfigMap)

    async def reconcile(key, ctx):
        runs.append(now())
        if not any(each.metadata.name.startswith("generated-") for each in maps):
            await manager.cluster.create(ConfigMap(metadata=ObjectMeta(generate_name="generated-")))
            ctx.requeue_after(0.01)

    rights = [Permission(ConfigMap, "create")]
    controller = manager.key_controller("child", reconcile, permissions=rights)
    async with manager:
        await asyncio.sleep(2)
        controller.enqueue(Key("default", "parent"))
        yield runs


@pytest.mark.parametrize("fault", LOST)
@scripted
async def test_a_reconciler_learns_the_outcome_before_it_runs_again(server, fault):
    async def lands(request):
        late = 0.5 if fault in ("hang-up", "504") else 0  # still on its way to etcd
        asyncio.get_running_loop().call_later(late, server.put, "generated-1")
        await LOST[fault](request)

    server.next["write"], server.always["watch"] = [lands], streams(after=45)  # no event tells
    async with making_one_child(server) as runs:
        await asyncio.sleep(120)
    assert (len(runs), len(server.times("write"))) == (2, 1)


@scripted
async def test_a_write_that_the_watch_never_shows_brings_a_list_after_ten_seconds(server):
    server.always["watch"] = streams(after=45)
    async with making_one_child(server) as runs:
        await asyncio.sleep(120)
    assert (gaps(runs), len(server.times("write"))) == (pytest.approx([10], abs=0.5), 1)


@scripted
async def test_a_key_waits_for_its_write_for_a_minute_at_most(server, caplog):
    server.always["watch"] = streams(after=45)
    async with making_one_child(server) as runs:
        server.always["list"] = answers(500)
        await asyncio.sleep(90)
    assert gaps(runs) == pytest.approx([60], abs=0.5)
    assert "has not shown our create configmaps" in caplog.text


@scripted
async def test_a_reconcile_that_was_told_to_wait_is_not_retried_sooner(server):
    server.always["write"] = answers(429, retry_after=100)
    async with making_one_child(server):
        await asyncio.sleep(400)
    assert [100 <= gap <= 125 for gap in gaps(server.times("write"))] == [True] * 3


@scripted
async def test_writes_that_keep_failing_neither_spin_nor_flood_the_server_with_lists(server):
    server.always["write"] = answers(500, status(500))
    async with making_one_child(server):
        await asyncio.sleep(120)
    assert 5 < len(server.times("write")) < 20
    assert server.full_lists() < 20


@scripted
async def test_a_fresh_edit_goes_before_a_thousand_initial_keys(server):
    manager, order = Manager(connect(server.kubeconfig), namespace="default"), []

    async def reconcile(obj, ctx):
        order.append(obj.metadata.name)
        if len(order) == 3:
            server.put("m999", edited="yes")
        await asyncio.sleep(1)

    for number in range(1000):
        server.put(f"m{number}")
    manager.controller("slow", manager.informer(ConfigMap), reconcile)
    async with manager:
        await asyncio.sleep(5)
    assert order[:5] == ["a", "m0", "m1", "m999", "m2"]
