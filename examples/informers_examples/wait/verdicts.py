"""Has a rollout ended? Each answer is a pure function of the object's latest state.

The rules for Deployments, StatefulSets and DaemonSets are those of `kubectl rollout status`.
"""

from collections.abc import Iterable
from typing import NamedTuple

from informers import Condition, find_condition

from .objects import DaemonSet, Deployment, Job, Pod, StatefulSet
from .report import State

UNSEEN = "its controller has not seen the latest change yet"
_NO_ROLLOUT = "the %s strategy has no rollout to wait for"


class Verdict(NamedTuple):
    state: State
    summary: str
    done: int = 0
    wanted: int = 0


def holding(conditions: Iterable[Condition], type: str) -> Condition | None:
    found = find_condition(conditions, type)
    return found if found and found.status == "True" else None


def explained(reason: str, message: str) -> str:
    return ": ".join(filter(None, (reason, message)))


def of_deployment(deployment: Deployment) -> Verdict:
    status, wanted = deployment.status, deployment.spec.replicas
    if status.observed_generation < deployment.metadata.generation:
        return Verdict("waiting", UNSEEN, 0, wanted)
    verdict = counted(wanted, status.replicas, status.updated_replicas, status.available_replicas)
    progressing = find_condition(status.conditions, "Progressing")
    if progressing and progressing.reason == "ProgressDeadlineExceeded":
        return verdict._replace(state="failed", summary="it exceeded its progress deadline")
    return verdict


def counted(wanted: int, total: int, updated: int, available: int) -> Verdict:
    old = max(0, total - updated)
    done = min(wanted, max(0, available - old))  # status does not say which ones are available
    if updated < wanted:
        return Verdict("waiting", f"{updated} of {wanted} Pods are updated", done, wanted)
    if old:
        return Verdict("waiting", f"{old} of the old Pods still to be replaced", done, wanted)
    state: State = "waiting" if available < updated else "ready"
    return Verdict(state, f"{available} of {updated} updated Pods are available", done, wanted)


def of_stateful_set(stateful_set: StatefulSet) -> Verdict:
    status, wanted = stateful_set.status, stateful_set.spec.replicas
    strategy = stateful_set.spec.update_strategy
    if strategy.type not in ("RollingUpdate", "Recreate"):
        return Verdict("failed", _NO_ROLLOUT % strategy.type)
    if status.observed_generation < max(1, stateful_set.metadata.generation):
        return Verdict("waiting", UNSEEN, 0, wanted)
    if strategy.type == "Recreate":
        return counted(wanted, status.replicas, status.updated_replicas, status.ready_replicas)
    rolling, ready, updated = (
        strategy.rolling_update,
        status.ready_replicas,
        status.updated_replicas,
    )
    kept = min(wanted, rolling.partition or 0) if rolling else 0
    done = min(wanted, max(0, ready - max(0, status.replicas - updated - kept)))
    if ready < wanted:
        return Verdict("waiting", f"{ready} of {wanted} Pods are ready", done, wanted)
    if rolling is None:
        behind = status.update_revision != status.current_revision
    else:
        behind = rolling.partition is not None and updated < wanted - kept
    if behind:
        return Verdict("waiting", f"{updated} of {wanted - kept} Pods are updated", done, wanted)
    partition = f"; the partition holds back {kept}" if kept else ""
    return Verdict("ready", f"{ready} of {wanted} Pods are ready{partition}", wanted, wanted)


def of_daemon_set(daemon_set: DaemonSet) -> Verdict:
    status = daemon_set.status
    wanted, updated = status.desired_number_scheduled, status.updated_number_scheduled
    if daemon_set.spec.update_strategy.type != "RollingUpdate":
        return Verdict("failed", _NO_ROLLOUT % daemon_set.spec.update_strategy.type)
    if status.observed_generation < daemon_set.metadata.generation:
        return Verdict("waiting", UNSEEN, 0, wanted)
    if updated < wanted:
        return counted(wanted, status.current_number_scheduled, updated, status.number_available)
    return counted(wanted, wanted, wanted, status.number_available)


def of_job(job: Job) -> Verdict:
    status, wanted = job.status, job.spec.completions
    done = min(status.succeeded, wanted)
    if failed := holding(status.conditions, "Failed"):
        return Verdict("failed", explained(failed.reason, failed.message), done, wanted)
    counts = f"{done} of {wanted} Pods succeeded"
    counts += f", {status.failed} failed" if status.failed else ""
    state: State = "ready" if holding(status.conditions, "Complete") else "waiting"
    return Verdict(state, counts, done, wanted)


def of_pod(pod: Pod) -> Verdict:
    status = pod.status
    if status.phase == "Succeeded":
        return Verdict("ready", "it ran to completion", 1, 1)
    if status.phase == "Failed":
        return Verdict("failed", explained(status.reason, status.message) or "it ended badly", 0, 1)
    if holding(status.conditions, "Ready"):
        return Verdict("ready", "it is running", 1, 1)
    return Verdict("waiting", f"it is {status.phase or 'Pending'}, and not ready", 0, 1)
