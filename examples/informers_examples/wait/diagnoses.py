"""What blocks a workload's current revision. Pure functions of cached objects."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from informers import Resource

from .objects import (
    DaemonSet,
    Deployment,
    Job,
    Pod,
    ReplicaSet,
    StatefulSet,
)
from .pod_diagnoses import Objects, label, latest_warning, of_one_pod
from .report import Blocker
from .verdicts import holding, of_pod

_REVISION = "deployment.kubernetes.io/revision"
_HASH = "controller-revision-hash"


def merged(blockers: Iterable[Blocker]) -> tuple[Blocker, ...]:
    """One blocker for each distinct trouble, in an order that the cache's own does not affect."""
    places: dict[Blocker, set[str]] = {}
    for blocker in blockers:
        places.setdefault(replace(blocker, objects=()), set()).update(blocker.objects)
    joined = (replace(blocker, objects=tuple(sorted(at))) for blocker, at in places.items())
    return tuple(sorted(joined, key=lambda each: (each.routine, each.objects, each.reason)))


def of_deployment(deployment: Deployment, objects: Objects) -> Iterator[Blocker]:
    if deployment.spec.paused:
        yield Blocker("Paused", "the rollout is paused", label(deployment))
    if deployment.status.observed_generation < deployment.metadata.generation:
        return  # the revision and the conditions may still be those of the last rollout
    if failure := holding(deployment.status.conditions, "ReplicaFailure"):
        yield Blocker(failure.reason, failure.message, label(deployment))
    revision = deployment.metadata.annotations.get(_REVISION)
    for replica_set in objects.children(ReplicaSet, deployment):
        if replica_set.metadata.annotations.get(_REVISION) == revision:
            yield from of_pods(objects.children(Pod, replica_set), objects)


def of_stateful_set(stateful_set: StatefulSet, objects: Objects) -> Iterator[Blocker]:
    status = stateful_set.status
    if status.observed_generation < stateful_set.metadata.generation:
        return
    pods = objects.children(Pod, stateful_set)
    if status.replicas < stateful_set.spec.replicas:
        yield from _of_refusal(stateful_set, pods, objects)
    for pod in pods:
        if pod.metadata.labels.get(_HASH) == status.update_revision:
            yield from of_pods([pod], objects)
        elif stateful_set.spec.update_strategy.type == "Recreate":
            continue  # its controller deletes every old Pod, ready or not
        elif of_pod(pod).state != "ready" and not pod.metadata.deletion_timestamp:
            message = "it is of an earlier revision; if it cannot become ready, delete it"
            yield Blocker("OldPodNotReady", message, label(pod))


def of_daemon_set(daemon_set: DaemonSet, objects: Objects) -> Iterator[Blocker]:
    status = daemon_set.status
    if status.observed_generation < daemon_set.metadata.generation:
        return
    pods = objects.children(Pod, daemon_set)
    if status.updated_number_scheduled < status.desired_number_scheduled:
        yield from _of_refusal(daemon_set, pods, objects)
    # After a rollback, Pods with an older number can be current. The counts then say so.
    if status.updated_number_scheduled < status.current_number_scheduled:
        current = daemon_set.metadata.annotations.get("deprecated.daemonset.template.generation")
        pods = [p for p in pods if p.metadata.labels.get("pod-template-generation") == current]
    yield from of_pods(pods, objects)


def of_job(job: Job, objects: Objects) -> Iterator[Blocker]:
    pods = objects.children(Pod, job)
    if job.spec.suspend:
        yield Blocker("Suspended", "the Job is suspended", label(job))
    elif job.status.active < job.spec.parallelism:
        yield from _of_refusal(job, pods, objects)
    yield from of_pods(pods, objects)


def of_pods(pods: Iterable[Pod], objects: Objects) -> Iterator[Blocker]:
    for pod in pods:
        if not pod.metadata.deletion_timestamp:
            yield from of_one_pod(pod, objects)


def _of_refusal(owner: Resource, pods: Sequence[Pod], objects: Objects) -> Iterator[Blocker]:
    """These controllers tell of a quota only in an Event. A newer Pod makes it out of date."""
    event = latest_warning(owner, objects, "FailedCreate")
    last_made = max((pod.metadata.creation_timestamp or "" for pod in pods), default="")
    if event and event.last_timestamp >= last_made:
        yield Blocker(event.reason, event.message, label(owner))
