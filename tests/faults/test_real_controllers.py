"""Read-your-writes and retries, on the real API server."""

import asyncio
import itertools

import pytest

from informers import Key, Manager, ObjectMeta, Permission
from informers.api.core_v1 import ConfigMap, Container, Pod, PodSpec, ServiceAccount
from tests.support import Widget, config_map, eventually, install, widget

OURS = {"test": "yes"}


@pytest.fixture
def manager(proxied, namespace):
    return Manager(proxied, namespace=namespace, listen="127.0.0.1:0")


@pytest.mark.parametrize("answer", ["arrives", "is lost"])
async def test_late_events_never_cause_a_second_pod(
    manager, cluster, fault_proxy, namespace, answer
):
    pods, seen = manager.informer(Pod), []

    async def reconcile(key, ctx):
        seen.append(len(pods))
        if not pods:
            ctx.requeue_after(0.01)
            metadata = ObjectMeta(namespace=namespace, generate_name="only-")
            spec = PodSpec(containers=[Container(name="main", image="app")])
            await ctx.cluster.create(Pod(metadata=metadata, spec=spec))

    controller = manager.key_controller("one", reconcile, permissions=[Permission(Pod, "create")])
    await eventually(lambda: cluster.list(ServiceAccount, namespace=namespace))
    async with manager:
        fault_proxy.delay(2, verb="watch", resource="pods")
        if answer == "is lost":
            fault_proxy.lose_response(resource="pods")
        controller.enqueue(Key(namespace, "parent"))
        await eventually(lambda: len(seen) > 1)
    assert (seen, len(await cluster.list(Pod, namespace=namespace))) == ([0, 1], 1)


class TwoTriesThenAnHour:
    def __init__(self):
        self.count = 0

    def delay(self, key):
        self.count += 1
        return 0.01 if self.count < 3 else 3600

    def forget(self, key):
        self.count = 0

    def failures(self, key):
        return self.count


async def test_its_own_status_does_not_cut_a_backoff_short_but_an_edit_does(
    manager, cluster, namespace
):
    sizes, numbers = [], itertools.count()

    async def reconcile(obj, ctx):
        sizes.append(obj.spec.size)
        ctx.set_status(note=f"attempt {next(numbers)}")
        raise OSError("broken")

    await install(cluster, Widget)
    manager.controller("w", manager.informer(Widget), reconcile, limiter=TwoTriesThenAnHour())
    obj = await cluster.create(widget(namespace))
    async with manager:
        await manager.settle()
        assert sizes == [1, 1, 1]
        await cluster.patch(obj, {"spec": {"size": 2}}, if_unchanged=False)
        await manager.settle()
        assert sizes == [1, 1, 1, 2]


async def test_repeated_conflicts_replace_a_watch_that_has_gone_deaf(
    manager, cluster, fault_proxy, namespace
):
    async def reconcile(obj, ctx):
        await armed.wait()
        await ctx.cluster.patch(obj, {"data": {"done": "yes"}})

    maps, armed = manager.informer(ConfigMap, labels=OURS), asyncio.Event()
    manager.controller("c", maps, reconcile, permissions=[Permission(ConfigMap, "patch")])
    obj = await cluster.create(config_map(namespace, "a", OURS))
    async with manager:
        fault_proxy.stall(verb="watch", times=0)
        await cluster.patch(obj, {"data": {"missed": "yes"}})
        armed.set()
        await maps.wait_for("a", lambda each: "done" in each.data, timeout=45)
    assert [write.status for write in fault_proxy.writes][:5] == [409] * 4 + [200]
