"""The verdict on a DeploymentConfig, and its diagnoses. Pure functions of cached objects."""

import re
from collections.abc import Iterator

from informers import find_condition

from .diagnoses import of_pods
from .objects import DeploymentConfig, Pod, ReplicationController
from .pod_diagnoses import Objects, label
from .report import Blocker
from .verdicts import UNSEEN, Verdict, counted, explained, holding

# Written by OpenShift and `informers-examples deployments` alike; the last two by the latter.
_PHASE = "openshift.io/deployment.phase"
_HOOK_FOR = "openshift.io/deployer-pod-for.name"
_REQUEST = "deployments.informers/request"
_RETRY = "deployments.informers/retry"

_FAILURES = ("ProgressDeadlineExceeded", "RolloutCancelled")
_SUCCESS = "NewReplicationControllerAvailable"


def verdict(config: DeploymentConfig, objects: Objects) -> Verdict:
    spec, status, generation = config.spec, config.status, config.metadata.generation
    wanted = 0 if spec.test else spec.replicas
    counts = counted(wanted, status.replicas, status.updated_replicas, status.available_replicas)

    def waiting(summary: str) -> Verdict:
        return counts._replace(state="waiting", summary=summary)

    valid = find_condition(status.conditions, "Valid")
    if valid and valid.status == "False" and valid.observed_generation >= generation:
        return Verdict("failed", explained(valid.reason, valid.message), 0, wanted)
    if config.metadata.annotations.get(_REQUEST, "") not in ("", status.answer.request):
        return waiting("a request for a new version has not been answered yet")
    if not status.latest_version:
        return waiting("no first version yet: it needs a trigger, or a manual rollout")

    # Conditions are written apart from `latestVersion`, and may tell of the version before.
    progress = find_condition(status.conditions, "Progressing")
    named = progress and re.search(r'replication controller "([^"]+)"', progress.message)
    if progress is None or (named and named[1] != _latest_name(config)):
        return waiting(f"version {status.latest_version} has not started yet")
    if progress.reason != _SUCCESS and progress.reason not in _FAILURES:
        return waiting(f"version {status.latest_version} is rolling out")
    if status.observed_generation < generation:
        return waiting(UNSEEN)
    if progress.reason in _FAILURES:
        if _is_retried(config, objects):
            return waiting(f"version {status.latest_version} is to be retried")
        return Verdict("failed", progress.message or progress.reason, 0, wanted)
    if spec.paused:
        return waiting("it is paused, so its template may not be the one that runs")
    return counts._replace(summary=f"version {status.latest_version}: {counts.summary}")


def blockers(config: DeploymentConfig, objects: Objects) -> Iterator[Blocker]:
    if config.spec.paused:
        yield Blocker("Paused", "no new version starts while it is paused", label(config))
    for condition in config.status.conditions:
        unresolved = (condition.type, condition.status) == ("ImagesResolved", "False")
        if unresolved or condition.reason == "ReplicationControllerCreateError":
            yield Blocker(condition.reason, condition.message, label(config))
    latest = objects.named(ReplicationController, _latest_name(config))
    if latest is None:
        return
    if failure := holding(latest.status.conditions, "ReplicaFailure"):
        yield Blocker(failure.reason, failure.message, label(latest))
    pods = objects.children(Pod, latest)
    yield from of_pods(pods, objects)
    for pod in pods:
        if _HOOK_FOR in pod.metadata.labels and holding(pod.status.conditions, "Ready"):
            yield Blocker("HookRunning", "it has not finished yet", label(pod), routine=True)


def _latest_name(config: DeploymentConfig) -> str:
    return f"{config.metadata.name}-{config.status.latest_version}"


def _is_retried(config: DeploymentConfig, objects: Objects) -> bool:
    """A retry is recorded on the version, a moment before the status can show it."""
    latest = objects.named(ReplicationController, _latest_name(config))
    notes = latest.metadata.annotations if latest else {}
    return _RETRY in notes or notes.get(_PHASE, "Failed") != "Failed"
