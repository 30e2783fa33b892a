import asyncio
import math

import pytest

from informers import connect
from informers.api.apps_v1 import DaemonSet, Deployment
from informers.api.batch_v1 import Job
from informers.api.core_v1 import Node, Pod
from informers.testing import PodFailure, SimulatedNode
from tests.support import cancel_until_done
from tests.testing.raw import eventually

CONTAINERS = [{"name": "app", "image": "app:1"}]


@pytest.fixture
async def cluster(control_plane):
    async with connect(control_plane.kubeconfig) as cluster:
        yield cluster


def pod(namespace, name, annotations=None, **spec):
    metadata = {"name": name, "namespace": namespace, "annotations": annotations}
    spec = {"containers": CONTAINERS, **spec}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def workload(api, kind, namespace, restart="Always", **spec):
    labels = {"app": kind}
    if kind != "Job":
        spec["selector"] = {"matchLabels": labels}
    spec["template"] = {
        "metadata": {"labels": labels},
        "spec": {"containers": CONTAINERS, "restartPolicy": restart},
    }
    metadata = {"name": kind.lower(), "namespace": namespace}
    return {"apiVersion": api, "kind": kind, "metadata": metadata, "spec": spec}


async def until(cluster, cls, namespace, name, holds):
    async with asyncio.timeout(60):
        while not holds(found := await cluster.get(cls, name, namespace=namespace)):  # noqa: ASYNC110
            await asyncio.sleep(0.05)
    return found


def is_ready(pod):
    return ("Ready", "True") in [(c.type, c.status) for c in pod.status.conditions]


async def test_runs_a_deployment_and_removes_its_pods(cluster, namespace, node):
    await cluster.create(workload("apps/v1", "Deployment", namespace, replicas=3))
    deployment = await until(
        cluster, Deployment, namespace, "deployment", lambda d: d.status.available_replicas == 3
    )
    async with cluster.informer(Pod, namespace=namespace) as pods:
        assert len({pod.status.pod_ip for pod in pods}) == 3
        assert {pod.spec.node_name for pod in pods} == {node.name}
        await cluster.patch(deployment, {"spec": {"replicas": 1}}, if_unchanged=False)
        await eventually(lambda: len(pods) == 1)


async def test_a_job_completes_when_released(cluster, namespace, node):
    node.run_time = math.inf
    await cluster.create(workload("batch/v1", "Job", namespace, restart="Never"))
    await until(cluster, Job, namespace, "job", lambda job: job.status.ready == 1)
    node.run_time = 0
    node.refresh()
    await until(cluster, Job, namespace, "job", lambda job: job.status.succeeded == 1)


async def test_pods_fail_as_annotated(cluster, namespace, node):
    async def failed(kind, **spec):
        annotations = {"fail": kind, "exit-code": "3", "message": "boom"}
        annotations = {f"simulated-node/{key}": value for key, value in annotations.items()}
        await cluster.create(pod(namespace, kind, annotations, **spec))
        found = await until(
            cluster,
            Pod,
            namespace,
            kind,
            lambda pod: any(c.status == "False" for c in pod.status.conditions),
        )
        assert not is_ready(found)
        return found.status

    assert (await failed("never-ready")).container_statuses[0].state.running
    waiting = (await failed("image-pull")).container_statuses[0].state.waiting
    assert (waiting.reason, waiting.message) == ("ImagePullBackOff", "boom")
    crashing = (await failed("crash-loop")).container_statuses[0]
    assert crashing.state.waiting.reason == "CrashLoopBackOff"
    assert crashing.last_state.terminated.exit_code == 3
    init = await failed("init", initContainers=[{"name": "migrate", "image": "migrate:1"}])
    assert init.init_container_statuses[0].last_state.terminated.message == "boom"
    assert init.container_statuses[0].state.waiting.reason == "PodInitializing"
    exited = await failed("exit", restartPolicy="Never")
    assert (exited.phase, exited.container_statuses[0].state.terminated.exit_code) == ("Failed", 3)
    assert (await failed("unschedulable")).conditions[0].reason == "Unschedulable"
    assert "use one of never-ready" in (await failed("typo")).conditions[0].message


async def test_a_function_fails_a_pod_until_it_is_removed(cluster, namespace, node):
    node.fail = lambda pod: PodFailure("unschedulable") if pod.metadata.name == "bad" else None
    await cluster.create(pod(namespace, "bad"))
    await cluster.create(pod(namespace, "good"))
    await until(cluster, Pod, namespace, "good", is_ready)
    bad = await until(cluster, Pod, namespace, "bad", lambda pod: pod.status.conditions)
    assert not bad.spec.node_name
    node.fail = None
    node.refresh()
    await until(cluster, Pod, namespace, "bad", is_ready)


async def test_nodes_of_two_namespaces_coexist(cluster, namespace, node):
    other = f"{namespace}-2"
    await cluster.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": other}})
    await cluster.create(pod(other, "a"))
    async with SimulatedNode(cluster, namespace=other, pod_ip=lambda pod: "192.0.2.7") as second:
        running = await until(cluster, Pod, other, "a", is_ready)
        assert (running.spec.node_name, running.status.pod_ip) == (second.name, "192.0.2.7")
        await cluster.create(workload("apps/v1", "DaemonSet", namespace))
        daemons = await until(
            cluster, DaemonSet, namespace, "daemonset", lambda d: d.status.number_ready >= 2
        )
        await cluster.delete(daemons)
    assert second.name not in [found.metadata.name for found in await cluster.list(Node)]


async def test_a_pod_costs_two_writes_and_a_restart_none(cluster, namespace, fault_proxy):
    await cluster.create(pod(namespace, "a", initContainers=[{"name": "init", "image": "init:1"}]))
    async with connect(fault_proxy.kubeconfig) as proxied:
        async with SimulatedNode(proxied, namespace=namespace):
            await until(cluster, Pod, namespace, "a", is_ready)
        async with SimulatedNode(proxied, namespace=namespace):
            await cluster.create(pod(namespace, "b"))
            await until(cluster, Pod, namespace, "b", is_ready)
    assert [w.subresource for w in fault_proxy.writes if w.name == "a"] == ["binding", "status"]


async def test_a_binding_seen_before_its_answer_needs_no_relist(cluster, namespace, fault_proxy):
    async with (
        connect(fault_proxy.kubeconfig) as proxied,
        SimulatedNode(proxied, namespace=namespace),
    ):
        fault_proxy.requests.clear()
        fault_proxy.delay(0.2, resource="pods/binding")
        await cluster.create(pod(namespace, "a"))
        await until(cluster, Pod, namespace, "a", is_ready)
    assert "list" not in [request.verb for request in fault_proxy.requests]


async def test_a_node_serves_a_namespace_with_the_longest_name(cluster, namespace):
    longest = namespace.ljust(63, "x")
    await cluster.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": longest}})
    await cluster.create(pod(longest, "p"))
    async with (
        SimulatedNode(cluster, namespace=longest),
        cluster.informer(Pod, namespace=longest) as pods,
    ):
        running = await pods.wait_for("p", lambda p: p.status.phase == "Running", timeout=60)
    assert running.spec.node_name == f"simulated-{longest}"


@pytest.mark.parametrize("while_registering", [False, True])
async def test_repeated_cancellation_leaves_no_node(
    cluster, proxied, fault_proxy, namespace, while_registering
):
    async def run():
        async with SimulatedNode(proxied, namespace=namespace):
            reached.set()
            await asyncio.Event().wait()

    reached = asyncio.Event()
    if while_registering:
        fault_proxy.at_write(1, reached.set, resource="nodes")
        fault_proxy.delay(0.2, resource="nodes", verb="patch")
    task = asyncio.create_task(run())
    await reached.wait()
    await cancel_until_done(task)
    assert task.cancelled()
    assert not await cluster.list(Node, fields=f"metadata.name=simulated-{namespace}")
