"""DeploymentConfigs, rolled out by the bundled controllers."""

import math

import pytest

from informers import Key, Manager, connect, from_dict
from informers_examples.deployments import names, operations, setup
from informers_examples.wait import configs, objects
from tests.wait.support import Listed, watched, workload


@pytest.fixture
async def controllers(control_plane, namespace, node):
    manager = Manager(connect(control_plane.kubeconfig), namespace=namespace, install_crds=True)
    setup(manager, allow_namespaces=())
    async with manager:
        yield


def config(namespace, **options):
    return workload("DeploymentConfig", namespace, replicas=1, **options)


@pytest.mark.usefixtures("controllers")
async def test_a_version_is_stuck_cancelled_and_retried(cluster, namespace, node, waiter, at):
    key = Key(namespace, "web")
    await cluster.apply(config(namespace))
    assert (await waiter.wait(at("dc/web"))).summary.startswith("version 1: 1 of 1")

    node.fail = lambda pod: "image-pull" if pod.metadata.name.startswith("web-2") else None
    await cluster.apply(config(namespace, message="changed"))
    async with watched(waiter, at("dc/web")) as wait:
        await wait.says("ImagePullBackOff")
        await operations.cancel(cluster, key)
        report = await wait.task
    assert (report.state, report.blockers[0].reason) == ("failed", "ImagePullBackOff")
    assert "cancelled" in report.summary

    node.fail = None
    await operations.retry(cluster, key)
    node.refresh()
    report = await waiter.wait(at("dc/web"))
    assert (report.state, report.summary[:9]) == ("ready", "version 2")


@pytest.mark.usefixtures("controllers")
async def test_hooks_triggers_and_invalid_configs(cluster, namespace, node, waiter, at):
    hook = {"failurePolicy": "Abort", "execNewPod": {"command": ["x"], "containerName": "main"}}
    source = {"kind": "ImageStreamTag", "name": "absent:latest"}
    image = {"automatic": True, "containerNames": ["main"], "from": source}
    node.run_time = math.inf
    for each in (
        config(namespace, name="hooked", strategy={"rollingParams": {"pre": hook}}),
        config(
            namespace, name="image", triggers=[{"type": "ImageChange", "imageChangeParams": image}]
        ),
        config(namespace, name="custom", strategy={"type": "Custom"}),
    ):
        await cluster.apply(each)
    assert "Custom" in (await waiter.wait(at("dc/custom"))).summary
    async with watched(waiter, at("dc/image")) as wait:
        assert "no first version" in (await wait.says("absent")).summary
    async with watched(waiter, at("dc/hooked")) as wait:
        await wait.says("pod/hooked-1-hook-pre: HookRunning")
        node.run_time, node.fail = 0, lambda pod: "exit"
        node.refresh()
        report = await wait.task
    assert report.state == "failed" and "pre hook" in report.summary


def verdict(reason, *, metadata=None, spec=None, version=None, **status):
    message = 'replication controller "web-2" ended'
    progress = {"type": "Progressing", "status": "True", "reason": reason, "message": message}
    counts = dict.fromkeys(("replicas", "updatedReplicas", "availableReplicas"), 1)
    fields = {
        "metadata": {"name": "web", "generation": 1, **(metadata or {})},
        "spec": {"replicas": 1, **(spec or {})},
        "status": {"latestVersion": 2, "observedGeneration": 1, "conditions": [progress]}
        | counts
        | status,
    }
    latest = {"metadata": {"name": "web-2", "annotations": version}}
    world = Listed(from_dict(objects.ReplicationController, latest)) if version else Listed()
    return configs.verdict(from_dict(objects.DeploymentConfig, fields), world).state


@pytest.mark.parametrize(
    ("reason", "state"),
    [("NewReplicationControllerAvailable", "ready"), ("ProgressDeadlineExceeded", "failed")],
)
def test_the_last_versions_end_is_never_taken_for_the_next_ones(reason, state):
    asked = {"annotations": {"deployments.informers/request": "latest 1"}}
    assert verdict(reason) == state
    assert verdict(reason, metadata=asked, answer={"request": "latest 1"}) == state
    assert verdict(reason, metadata=asked) == "waiting"
    assert verdict(reason, metadata={"generation": 2}) == "waiting"
    assert verdict(reason, latestVersion=3) == "waiting"


def test_a_recorded_retry_lifts_a_failure():
    failed = {"openshift.io/deployment.phase": "Failed"}
    assert verdict("RolloutCancelled", version=failed) == "failed"
    for notes in (
        {"deployments.informers/retry": "true"},
        {"openshift.io/deployment.phase": "New"},
    ):
        assert verdict("RolloutCancelled", version=failed | notes) == "waiting"


def test_a_complete_version_must_also_have_its_pods():
    complete, empty = "NewReplicationControllerAvailable", {"updatedReplicas": 0, "replicas": 0}
    assert verdict(complete, spec={"replicas": 2}) == "waiting"
    assert verdict(complete, spec={"paused": True}) == "waiting"
    assert verdict(complete, spec={"test": True}, **empty) == "ready"


def test_it_reads_the_names_that_the_controllers_write():
    """They are spelled twice, so that either example can be copied without the other."""
    read = (configs._PHASE, configs._HOOK_FOR, configs._REQUEST, configs._RETRY)
    assert read == (names.PHASE, names.HOOK_FOR, names.REQUEST, names.RETRY)
