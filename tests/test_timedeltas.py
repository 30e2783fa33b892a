"""Every argument in seconds also takes a timedelta."""

import re
from datetime import timedelta

import pytest

from informers import ApiError, ConfigError, Duration, Key, Manager, connect
from informers.api.coordination_v1 import Lease
from informers.api.core_v1 import ConfigMap, Pod
from informers.testing import SimulatedNode, reconcile_once
from informers_examples import deployments
from informers_examples.wait import Waiter
from tests.docs.blocks import ROOT
from tests.support import Widget, config_map, eventually, widget
from tests.workqueue.support import now, take
from workqueue import Exponential, FastSlow, MaxWait, Queue

SECOND, MOMENT, MINUTE = timedelta(seconds=1), timedelta(milliseconds=20), Duration("1m")
NOT_SECONDS = {"qps", "rate", "fraction", "factor", "divisor", "value"}


def test_no_public_argument_takes_seconds_only_as_a_number():
    signatures = re.findall(r"`(?:\w+ )*\w+\((.*)\) -> .*`", (ROOT / "docs/api.md").read_text())
    found = re.findall(r"(\w+): (float\b[^,=]*)", ", ".join(signatures))
    found += re.findall(r"(\w*(?:timeout|period|duration)): (int\b[^,=]*)", ", ".join(signatures))
    assert len(found) > 30
    assert {name for name, types in found if "timedelta" not in types} <= NOT_SECONDS


@pytest.mark.looptime
async def test_the_queue():
    queue = Queue("q", debounce=2 * SECOND, aging=MINUTE, limiter=Exponential(SECOND, MINUTE))
    start = now()
    queue.add("debounced")
    queue.add("delayed", delay=MINUTE)
    assert (await take(queue, 1), now() - start) == (["debounced"], 2)
    assert (await take(queue, 1), now() - start) == (["delayed"], 60)
    limiter = MaxWait(FastSlow(SECOND, MINUTE, 1), 5 * SECOND)
    assert [limiter.delay("a"), limiter.delay("a")] == [1, 5]
    with pytest.raises(ValueError, match="0 seconds or more"):
        Queue("q", max_debounce=-SECOND)


async def test_requeue_after():
    async def reconcile(obj, ctx):
        ctx.requeue_after(MINUTE)

    def setup(manager):
        manager.controller("widgets", manager.informer(Widget), reconcile)

    assert (await reconcile_once(setup, widget("default"))).requeue_after == 60


async def test_a_manager(control_plane, cluster, namespace):
    async def reconcile(obj, ctx):
        runs.append(obj.key)

    runs, key = [], (await cluster.create(config_map(namespace, "a", {"a": "b"}))).key
    manager = Manager(
        connect(control_plane.kubeconfig, timeout=MINUTE),
        namespace=namespace,
        grace_period=MINUTE,
        lease="lease",
        lease_duration=Duration("29.5s"),
    )
    maps = manager.informer(
        ConfigMap, labels="a", resync=MINUTE, sync_timeout=MINUTE, mode="poll", poll_interval=SECOND
    )
    manager.controller("maps", maps, reconcile, every=MOMENT, debounce=MOMENT, timeout=MINUTE)
    async with manager:
        await eventually(lambda: len(runs) >= 3)
        assert (await cluster.get(Lease, Key(namespace, "lease"))).spec.lease_duration_seconds == 30
        for wait in (
            maps.wait_for("absent", timeout=MOMENT),
            maps.wait_for_deletion(key, timeout=MOMENT),
        ):
            with pytest.raises(TimeoutError, match=r"0\.02 s"):
                await wait
        with pytest.raises(TimeoutError, match="not settled after 0 s"):
            await manager.settle(timedelta())


async def test_the_client_and_the_test_kit(fault_proxy, proxied, cluster, namespace):
    spec = {"containers": [{"name": "a", "image": "a"}]}
    metadata = {"namespace": namespace, "name": "a", "finalizers": ["tests.example.com/keep"]}
    async with (
        SimulatedNode(cluster, namespace=namespace, start_delay=MOMENT, run_time=lambda _: MINUTE),
        cluster.informer(Pod, namespace=namespace) as pods,
    ):
        await cluster.create(
            {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
        )
        pod = await pods.wait_for("a", lambda pod: pod.status.phase == "Running", timeout=MINUTE)
    delay = fault_proxy.delay(MOMENT, verb="delete")
    throttle = fault_proxy.throttle(MOMENT, verb="delete", times=1)
    await proxied.delete(pod, grace_period=MINUTE)
    assert (await cluster.get(Pod, pod.key)).metadata.deletion_grace_period_seconds == 60
    assert (delay.hits > 0, throttle.hits) == (True, 1)
    assert ApiError("busy", retry_after=MINUTE).retry_after == 60


async def test_the_bundled_tools(cluster):
    report = await Waiter(cluster, poll=SECOND).wait("deployment/absent", timeout=SECOND)
    assert report.state == "timeout"
    with pytest.raises(ConfigError, match=r"above 0, not 0\.0"):
        deployments.setup(Manager(), import_interval=timedelta())
