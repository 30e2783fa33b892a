"""States that the simulated node does not produce."""

from itertools import permutations

import pytest

from informers import from_dict
from informers_examples.wait import diagnoses, objects, verdicts
from informers_examples.wait.pod_diagnoses import of_one_pod
from tests.wait.support import Listed

CREATING = {"waiting": {"reason": "ContainerCreating"}}
PULLING = {"waiting": {"reason": "ErrImagePull", "message": "not found"}}
KILLED = {"terminated": {"reason": "OOMKilled", "exitCode": 137}}


def make(cls, name, owner="", metadata=None, **fields):
    owners = [{"uid": owner, "controller": True}] if owner else []
    metadata = {"name": name, "uid": name, "ownerReferences": owners, **(metadata or {})}
    return from_dict(cls, {"metadata": metadata, **fields})


def pod(name="p", owner="", state=PULLING, last=None, volumes=(), **metadata):
    container = {"name": "main", "image": "main:1", "state": state, "lastState": last}
    spec, status = {"nodeName": "n", "volumes": volumes}, {"containerStatuses": [container]}
    return make(objects.Pod, name, owner, metadata, spec=spec, status=status)


def warning(about, reason, message, at="2026-01-01T00:00:05Z"):
    fields = {"reason": reason, "message": message, "lastTimestamp": at}
    return make(objects.Event, message, involvedObject={"uid": about}, **fields)


@pytest.mark.parametrize(
    ("state", "reason"),
    [({"waiting": {"reason": "CrashLoopBackOff"}}, "CrashLoopBackOff"), ({}, "Restarted")],
)
def test_a_container_that_ran_out_of_memory(state, reason):
    (blocker,) = of_one_pod(pod(state=state, last=KILLED), Listed())
    assert str(blocker) == f'pod/p: {reason}: container "main" exited with code 137 (OOMKilled)'


def test_a_pull_error_always_names_the_image():
    (blocker,) = of_one_pod(pod(), Listed())
    assert blocker.message == 'container "main" with image main:1: not found'


def test_events_explain_only_the_step_that_the_pod_is_at():
    events = Listed(
        warning("p", "FailedMount", "no such ConfigMap"),
        warning("p", "Unhealthy", "probe: refused", at="2026-01-01T00:00:06Z"),
        warning("p", "Unhealthy", "probe: 503", at="2026-01-01T00:00:07Z"),
    )
    assert [b.message for b in of_one_pod(pod(state=CREATING), events)] == ["no such ConfigMap"]
    assert [b.message for b in of_one_pod(pod(state={}), events)] == ["probe: 503"]


def test_a_claim_is_missing_only_if_claims_can_be_read():
    stuck = pod(state=CREATING, volumes=[{"name": "tmp", "ephemeral": {}}])
    assert [b.message for b in of_one_pod(stuck, Listed())] == ['there is no claim "p-tmp"']
    blind = Listed(unknown=[objects.PersistentVolumeClaim])
    assert [blocker.routine for blocker in of_one_pod(stuck, blind)] == [True]


def test_an_unbound_claim_has_its_provisioners_words():
    stuck = pod(state=CREATING, volumes=[{"persistentVolumeClaim": {"claimName": "c"}}])
    world = Listed(
        make(objects.PersistentVolumeClaim, "c"), warning("c", "ProvisioningFailed", "x")
    )
    assert [b.message for b in of_one_pod(stuck, world)] == ['the claim "c" is Pending: x']


def test_only_the_current_revision_counts_in_whatever_order():
    def revision(number):
        return {"annotations": {"deployment.kubernetes.io/revision": number}}

    deployment = make(objects.Deployment, "web", metadata=revision("2"))
    world = [
        make(objects.ReplicaSet, "old", "web", revision("1")),
        make(objects.ReplicaSet, "new", "web", revision("2")),
        pod("a", "old"),
        pod("b", "new"),
        pod("c", "new"),
        pod("d", "new", deletionTimestamp="2026-01-01T00:00:00Z"),
    ]
    (blockers,) = {
        diagnoses.merged(diagnoses.of_deployment(deployment, Listed(*order)))
        for order in permutations(world)
    }
    assert [blocker.objects for blocker in blockers] == [("pod/b", "pod/c")]


@pytest.mark.parametrize(("made", "told"), [("04", ["quota"]), ("05", ["quota"]), ("06", [])])
def test_a_refusal_is_forgotten_once_a_pod_is_made(made, told):
    job = make(objects.Job, "j")
    started = pod("p", "j", CREATING, creationTimestamp=f"2026-01-01T00:00:{made}Z")
    blockers = diagnoses.of_job(job, Listed(started, warning("j", "FailedCreate", "quota")))
    assert [blocker.message for blocker in blockers if not blocker.routine] == told


@pytest.mark.parametrize(("updated", "blamed"), [(1, ("pod/new",)), (2, ("pod/new", "pod/old"))])
def test_a_daemon_sets_older_pods_count_after_a_rollback(updated, blamed):
    status = {"currentNumberScheduled": 2, "updatedNumberScheduled": updated}
    annotations = {"deprecated.daemonset.template.generation": "3"}
    daemons = make(objects.DaemonSet, "d", metadata={"annotations": annotations}, status=status)
    world = Listed(
        pod("old", "d", labels={"pod-template-generation": "1"}),
        pod("new", "d", labels={"pod-template-generation": "3"}),
    )
    assert diagnoses.merged(diagnoses.of_daemon_set(daemons, world))[0].objects == blamed


@pytest.mark.parametrize(
    ("total", "updated", "ready", "state"),
    [(2, 0, 2, "waiting"), (0, 0, 0, "waiting"), (2, 2, 1, "waiting"), (2, 2, 2, "ready")],
)
def test_a_stateful_set_that_is_recreated(total, updated, ready, state):
    spec = {"replicas": 2, "updateStrategy": {"type": "Recreate"}}
    status = {"replicas": total, "updatedReplicas": updated, "readyReplicas": ready}
    status |= {"observedGeneration": 1, "updateRevision": "new"}
    stateful_set = make(objects.StatefulSet, "db", spec=spec, status=status)
    assert verdicts.of_stateful_set(stateful_set).state == state
    old_pod = pod(owner="db", labels={"controller-revision-hash": "old"})
    assert list(diagnoses.of_stateful_set(stateful_set, Listed(old_pod))) == []
