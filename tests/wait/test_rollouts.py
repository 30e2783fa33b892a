"""Real controllers roll out, and a simulated node makes their Pods fail."""

import asyncio

import pytest

from informers import NotFound, UsageError
from informers.api.core_v1 import Pod, ResourceQuota
from informers_examples.wait import Waiter
from tests.support import eventually
from tests.wait.support import manifest, run, watched, workload

pytestmark = pytest.mark.usefixtures("node")
CLAIMING = {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]}


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet", "DaemonSet"])
async def test_a_bad_revision_is_explained_and_its_successor_awaited(
    control_plane, cluster, namespace, waiter, at, kind
):
    kubectl = (control_plane.kubectl, "--kubeconfig", control_plane.kubeconfig, "-n", namespace)
    status = (*kubectl, "rollout", "status", "-w=false", f"{kind}/web")
    await cluster.apply(workload(kind, namespace))
    assert (await waiter.wait(at(f"{kind}/web"))).ready

    await cluster.apply(workload(kind, namespace, fail="crash-loop", message="no database"))
    async with watched(waiter, at(f"{kind}/web")) as wait:
        report = await wait.says("exited with code 7: no database")
        assert [(b.container, b.exit_code) for b in report.blockers] == [("main", 7)]
        assert (await run(*status))[1].startswith("Waiting")

        await cluster.apply(workload(kind, namespace, message="repaired"))
        if kind == "StatefulSet":  # its controller never replaces a Pod that is not ready
            assert "no database" not in str(await wait.says("OldPodNotReady"))
            await cluster.delete(await cluster.get(Pod, "web-0", namespace=namespace))
        report = await wait.task
    assert (report.state, report.done, report.wanted, report.blockers) == ("ready", 1, 1, ())
    assert not (await run(*status))[1].lower().startswith("waiting")


async def test_each_trouble_is_named(cluster, namespace, waiter, at):
    init = {"initContainers": [{"name": "schema", "image": "schema:1"}]}
    troubles = {
        "image-pull": ('ImagePullBackOff: container "main": Back-off pulling image "main:1"', {}),
        "init": ('init container "schema" exited with code 7', init),
        "unschedulable": ("Unschedulable: 0/1 nodes are available", {}),
        "never-ready": ("containers with unready status: [main]", {}),
    }
    for fail, (text, pod) in troubles.items():
        await cluster.apply(workload("Deployment", namespace, fail, fail=fail, pod=pod))
        async with watched(waiter, at(f"deploy/{fail}")) as wait:
            assert len((await wait.says(text)).blockers) == 1


async def test_a_claim_is_missing_then_unbound(cluster, namespace, waiter, at):
    await cluster.apply(workload("Deployment", namespace, fail="unschedulable", pod=CLAIMING))
    async with watched(waiter, at("deploy/web")) as wait:
        await wait.says('ClaimMissing: there is no claim "data"')
        spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
        await cluster.apply(manifest("v1", "PersistentVolumeClaim", namespace, "data", spec=spec))
        await wait.says('ClaimUnbound: the claim "data" is Pending')


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet", "DaemonSet", "Job"])
async def test_a_quota_is_named(cluster, namespace, waiter, at, kind):
    await cluster.apply(manifest("v1", "ResourceQuota", namespace, "q", spec={"hard": {"pods": 0}}))
    async with cluster.informer(ResourceQuota, namespace=namespace) as quotas:
        await quotas.wait_for("q", lambda quota: quota.status.used)
    await cluster.apply(workload(kind, namespace))
    async with watched(waiter, at(f"{kind}/web")) as wait:
        await wait.says("exceeded quota: q")


async def test_a_rollout_that_has_already_failed_is_explained(cluster, namespace, waiter, at):
    late = workload("Deployment", namespace, fail="image-pull", progressDeadlineSeconds=1)
    await cluster.apply(late)
    await waiter.wait(at("deploy/web"))
    async with watched(waiter, at("deploy/web")) as wait:
        report = await wait.task
    assert (report.state, report.summary) == ("failed", "it exceeded its progress deadline")
    assert wait.reports == [report]
    assert report.blockers[0].objects[0].startswith("pod/web-")


async def test_jobs_and_pods(cluster, namespace, waiter, at):
    once = {"restartPolicy": "Never"}
    await cluster.apply(workload("Job", namespace, "good", completions=2, parallelism=2))
    await cluster.apply(workload("Job", namespace, "bad", fail="exit", backoffLimit=0))
    await cluster.apply(workload("Pod", namespace, "serving"))
    await cluster.apply(workload("Pod", namespace, "done", pod=once))
    await cluster.apply(workload("Pod", namespace, "bad", fail="exit", pod=once))
    names = ["job/good", "pod/serving", "pod/done", "job/bad", "pod/bad"]
    reports = await asyncio.gather(*(waiter.wait(at(name)) for name in names))
    assert [report.state for report in reports] == ["ready"] * 3 + ["failed"] * 2
    assert (reports[0].done, reports[0].wanted) == (2, 2)
    assert [report.blockers[0].exit_code for report in reports[3:]] == [7, 7]


async def test_what_was_paused_says_so(cluster, namespace, waiter, at):
    await cluster.apply(workload("Deployment", namespace, paused=True))
    await cluster.apply(workload("Job", namespace, suspend=True))
    for target, text in (("deploy/web", "Paused"), ("job/web", "Suspended")):
        async with watched(waiter, at(target)) as wait:
            assert (await wait.says(text)).state == "waiting"


async def test_a_timeout_keeps_the_last_diagnosis(cluster, namespace, waiter, at):
    await cluster.apply(workload("Pod", namespace, fail="image-pull"))
    async with watched(waiter, at("pod/web")) as wait:
        await wait.says("ImagePullBackOff")

        async def explained():
            report = await waiter.wait(at("pod/web"), timeout=0.3)
            assert report.state == "timeout"
            return report.blockers

        assert [blocker.reason for blocker in await eventually(explained)] == ["ImagePullBackOff"]


async def test_an_object_may_come_later_but_not_go(cluster, namespace, waiter, at):
    async with watched(waiter, at("deploy/web")) as wait:
        await wait.says(f"does not exist in {namespace} yet")
        made = await cluster.apply(workload("Deployment", namespace, fail="never-ready"))
        await wait.says("ContainersNotReady")
        await cluster.delete(made)
        assert (await wait.task).state == "deleted"


async def test_a_terminating_object_is_deleted_though_it_is_ready(cluster, namespace, waiter, at):
    held = workload("Deployment", namespace, replicas=0)
    held["metadata"]["finalizers"] = ["example.com/hold"]
    made = await cluster.apply(held)
    assert (await waiter.wait(at("deploy/web"))).ready
    await cluster.delete(made)
    assert (await waiter.wait(at("deploy/web"))).state == "deleted"


async def test_a_kind_that_is_not_served_is_an_error(fault_proxy, proxied, at):
    fault_proxy.fail(404, resource="deploymentconfigs")
    with pytest.raises(NotFound, match="deploymentconfigs"):
        await Waiter(proxied).wait(at("dc/web"))


@pytest.mark.parametrize("timeout", [0, -1, float("nan")])
async def test_a_senseless_timeout_is_refused(waiter, timeout):
    with pytest.raises(UsageError, match="timeout"):
        await waiter.wait("deploy/web", timeout=timeout)
