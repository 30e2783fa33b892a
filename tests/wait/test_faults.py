"""Sharing, bad connections and missing permissions."""

import asyncio
from collections import Counter

import pytest

from informers import Forbidden, connect
from informers_examples.wait import Waiter, source
from tests.support import eventually
from tests.wait.support import account, watched, workload

pytestmark = pytest.mark.usefixtures("node")


def watches(proxy):
    return Counter(request.resource for request in proxy.requests if request.verb == "watch")


async def crowd(cluster, namespace, waiter, at):
    """200 waits on two stuck Deployments, once every one has been told why."""
    for name in "ab":
        await cluster.apply(workload("Deployment", namespace, name, fail="never-ready"))
    told = set()

    def wait(number):
        def note(report):
            if "ContainersNotReady" in str(report):
                told.add(number)

        return waiter.wait(at(f"deploy/{'ab'[number % 2]}"), timeout=150, on_progress=note)

    waits = [asyncio.create_task(wait(number)) for number in range(200)]
    await eventually(lambda: len(told) == 200)
    return waits


def running_watches():
    return [task for task in asyncio.all_tasks() if task.get_name().startswith(("watch ", "wait:"))]


async def test_200_waits_share_one_watch_per_kind(cluster, proxied, fault_proxy, namespace, at):
    waits = await crowd(cluster, namespace, Waiter(proxied), at)
    await eventually(lambda: len(watches(fault_proxy)) == 4)
    await cluster.apply(workload("Deployment", namespace, "a"))
    assert all(report.ready for report in await asyncio.gather(*waits[::2]))
    assert running_watches()

    await cluster.apply(workload("Deployment", namespace, "b"))
    assert all(report.ready for report in await asyncio.gather(*waits))
    assert watches(fault_proxy) == {"deployments": 1, "replicasets": 1, "pods": 1, "events": 1}
    assert len(fault_proxy.requests) < 20
    assert running_watches() == []


async def test_cancelling_leaves_nothing(cluster, namespace, waiter, at):
    waits = await crowd(cluster, namespace, waiter, at)
    for wait in waits:
        wait.cancel()
    await asyncio.wait(waits)
    assert running_watches() == []


async def test_a_finished_rollout_costs_one_request(
    cluster, proxied, fault_proxy, namespace, waiter, at
):
    await cluster.apply(workload("Deployment", namespace))
    await waiter.wait(at("deploy/web"))
    assert (await Waiter(proxied).wait(at("deploy/web"))).ready
    assert [request.verb for request in fault_proxy.requests] == ["list"]


async def test_throttled_waits_ask_little_and_finish(cluster, proxied, fault_proxy, namespace, at):
    waits = await crowd(cluster, namespace, Waiter(proxied), at)
    with fault_proxy.throttle() as throttle:
        fault_proxy.drop()
        for name in "ab":
            await cluster.apply(workload("Deployment", namespace, name))
        await eventually(lambda: throttle.hits >= 8)
    refused = [request.time for request in fault_proxy.requests if request.status == 429]
    assert len(refused) <= 5 * (max(refused) - min(refused) + 1.1)  # 4 watches and a read, each 1/s
    assert all(report.ready for report in await asyncio.gather(*waits))


async def test_it_finishes_though_no_watch_ever_works(
    cluster, proxied, fault_proxy, namespace, at, monkeypatch
):
    monkeypatch.setattr(source, "_RECHECK_SECONDS", 0.2)
    fault_proxy.throttle(verb="watch")
    await cluster.apply(workload("Deployment", namespace, fail="never-ready"))
    async with watched(Waiter(proxied), at("deploy/web")) as wait:
        await wait.says("the watch is failing, so it polls")
        await cluster.apply(workload("Deployment", namespace))
        assert (await wait.task).ready


async def test_a_shared_cache_that_lags_cannot_pass_off_the_last_rollout(
    cluster, proxied, fault_proxy, namespace, waiter, at
):
    await cluster.apply(workload("Deployment", namespace))
    await waiter.wait(at("deploy/web"))
    shared = Waiter(proxied)
    async with watched(shared, at("deploy/other")):
        await eventually(lambda: watches(fault_proxy))
        with fault_proxy.stall(verb="watch", resource="deployments"):
            await cluster.apply(workload("Deployment", namespace, fail="image-pull"))
            async with watched(shared, at("deploy/web")) as wait:
                assert (await wait.says("ImagePullBackOff")).state == "waiting"


async def test_a_recreated_object_counts_as_deleted_though_the_events_were_lost(
    cluster, proxied, fault_proxy, namespace, at
):
    first = await cluster.apply(workload("Deployment", namespace, fail="never-ready"))
    async with watched(Waiter(proxied), at("deploy/web")) as wait:
        await wait.says("ContainersNotReady")
        with fault_proxy.stall(resource="deployments"):
            await cluster.delete(first)
            await cluster.apply(workload("Deployment", namespace))
            fault_proxy.expire(resource="deployments")
        assert (await wait.task).state == "deleted"


async def test_polling_needs_no_permission_to_watch(cluster, control_plane, namespace, at):
    kinds = ["deployments", "replicasets", "pods", "events"]
    kubeconfig = await account(cluster, control_plane, namespace, ["list"], kinds)
    await cluster.apply(workload("Deployment", namespace, fail="image-pull"))
    async with connect(kubeconfig) as limited:
        with pytest.raises(Forbidden, match="cannot watch deployments"):
            await Waiter(limited).wait(at("deploy/web"))
        async with watched(Waiter(limited, poll=1), at("deploy/web")) as wait:
            assert (await wait.says("ImagePullBackOff")).warnings == ()
            await cluster.apply(workload("Deployment", namespace))
            assert (await wait.task).ready


async def test_the_verdict_needs_no_permission_for_diagnoses(cluster, control_plane, namespace):
    rights = ["list", "watch"], ["deployments", "jobs"]
    kubeconfig = await account(cluster, control_plane, namespace, *rights)
    await cluster.apply(workload("Deployment", namespace, fail="image-pull"))
    await cluster.apply(workload("Job", namespace, fail="exit", backoffLimit=0))
    async with connect(kubeconfig) as limited, watched(Waiter(limited), "deploy/web") as wait:
        await wait.says("diagnoses are incomplete: cannot list replicasets")
        await cluster.apply(workload("Deployment", namespace))
        assert (await wait.task).ready
        report = await Waiter(limited).wait("job/web")
    assert (report.state, report.target.namespace) == ("failed", namespace)
    assert any("cannot list pods" in warning for warning in report.warnings)
