"""What a scheduler or kubelet would report for a Pod. No I/O, and time is an argument."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from informers.api.core_v1 import Container, Pod
from informers.objects import to_dict
from informers.testing.node.containers import Json, PodFailure, SimulatedContainer, stamp_of

HOST_IP = "198.18.0.1"
KILLED = 137


@dataclass(frozen=True)
class PodTimeline:
    """When one Pod starts and finishes, and how it fails. Times are seconds since the epoch."""

    ip: str
    admitted: float
    starts: float
    finishes: float
    failure: PodFailure | None


def unschedulable(pod: Pod, failure: PodFailure, now: float) -> Json:
    message = failure.message or "0/1 nodes are available: 1 Insufficient cpu."
    condition = _condition("PodScheduled", False, "Unschedulable", message)
    return {"conditions": _merged(pod, [condition], now)}


class KubeletStatus:
    """`status` holds the fields that a kubelet owns. They next change in `changes_in` seconds."""

    def __init__(self, pod: Pod, timeline: PodTimeline, now: float) -> None:
        self._pod, self._timeline, self._now = pod, timeline, now
        previous = to_dict(pod.status)
        self._inits = self._simulate(pod.spec.init_containers, previous, "initContainerStatuses")
        self._mains = self._simulate(pod.spec.containers, previous, "containerStatuses")
        self._deadline = timeline.admitted + (pod.spec.active_deadline_seconds or math.inf)

        phase, inits, mains = self._progress()
        self.status: Json = {
            "startTime": pod.status.start_time or stamp_of(timeline.admitted),
            "hostIP": HOST_IP,
            "hostIPs": [{"ip": HOST_IP}],
            "podIP": timeline.ip,
            "podIPs": [{"ip": timeline.ip}],
            "phase": phase,
            "initContainerStatuses": inits or None,
            "containerStatuses": mains,
        }
        if phase in ("Pending", "Running"):
            self._stop_if_due()
        self.status["conditions"] = _merged(pod, self._conditions(), now)

    @property
    def changes_in(self) -> float | None:
        moments = (self._timeline.starts, self._timeline.finishes, self._deadline)
        waits = [moment - self._now for moment in moments if self._now < moment < math.inf]
        waits += [c.restarts_in for c in (*self._inits, *self._mains) if c.restarts_in]
        return min(waits, default=None)

    def _simulate(
        self, specs: Sequence[Container], status: Json, field: str
    ) -> list[SimulatedContainer]:
        known = {entry["name"]: entry for entry in status.get(field, ())}
        return [SimulatedContainer(self._pod, s, known.get(s.name, {}), self._now) for s in specs]

    def _progress(self) -> tuple[str, list[Json], list[Json]]:
        inits, mains, failure = self._inits, self._mains, self._timeline.failure
        final = self._pod.spec.restart_policy == "Never"
        reason = "PodInitializing" if inits else "ContainerCreating"
        init_statuses = [container.waiting(reason) for container in inits]
        statuses = [container.waiting(reason) for container in mains]
        if self._now < self._timeline.starts:
            return "Pending", init_statuses, statuses
        if failure and failure.kind == "init" and inits:
            init_statuses[0] = inits[0].crashing(failure)
            return "Failed" if final else "Pending", init_statuses, statuses

        healthy = failure is None or failure.kind in ("init", "unschedulable")
        if healthy and self._pod.spec.restart_policy != "Always" and self._finished():
            return "Succeeded", [_done(c) for c in inits], [c.exited(0) for c in mains]
        init_statuses = [c.running(ready=True) if _is_sidecar(c) else _done(c) for c in inits]
        statuses = [container.running(ready=True) for container in mains]
        if failure is None or healthy:
            return "Running", init_statuses, statuses
        if failure.kind == "never-ready":
            return "Running", init_statuses, [mains[0].running(ready=False), *statuses[1:]]
        if failure.kind == "image-pull":
            return "Pending", init_statuses, [mains[0].pulling(failure), *statuses[1:]]
        if final and self._finished():
            others = [container.exited(0) for container in mains[1:]]
            return "Failed", [_done(c) for c in inits], [mains[0].crashing(failure), *others]
        if not final:
            statuses[0] = mains[0].crashing(failure)
        return "Running", init_statuses, statuses

    def _finished(self) -> bool:
        return self._now >= self._timeline.finishes

    def _stop_if_due(self) -> None:
        if self._now >= self._deadline:
            self.status["reason"] = "DeadlineExceeded"
            self.status["message"] = "Pod was active on the node longer than the specified deadline"
        elif not self._pod.metadata.deletion_timestamp:
            return
        self.status["phase"] = "Failed"
        self.status["containerStatuses"] = [container.exited(KILLED) for container in self._mains]

    def _conditions(self) -> list[Json]:
        status = self.status
        unready = [c["name"] for c in status["containerStatuses"] if not c["ready"]]
        incomplete = [c["name"] for c in status["initContainerStatuses"] or () if not c["ready"]]
        reason = {"Succeeded": "PodCompleted", "Failed": "PodFailed"}.get(status["phase"])
        why = (reason, "") if reason else ("ContainersNotReady", _listed("unready", unready))
        ready = _condition("Ready", not unready, *why)
        met = {c.type for c in self._pod.status.conditions if c.status == "True"}
        gates = [gate.condition_type for gate in self._pod.spec.readiness_gates]
        if not unready and (shut := [gate for gate in gates if gate not in met]):
            message = f'the status of pod readiness gate "{shut[0]}" is not "True"'
            ready = _condition("Ready", False, "ReadinessGatesNotReady", message)
        why_not_initialized = "ContainersNotInitialized", _listed("incomplete", incomplete)
        return [
            _condition("PodScheduled", True),
            _condition("Initialized", not incomplete, *why_not_initialized),
            _condition("ContainersReady", not unready, *why),
            ready,
        ]


def _is_sidecar(container: SimulatedContainer) -> bool:
    return container.spec.restart_policy == "Always"


def _done(init_container: SimulatedContainer) -> Json:
    return {**init_container.exited(0), "ready": True}


def _listed(adjective: str, names: list[str]) -> str:
    return f"containers with {adjective} status: [{' '.join(names)}]"


def _condition(kind: str, holds: bool, reason: str = "", message: str = "") -> Json:
    why = {} if holds else {"reason": reason, "message": message}
    return {"type": kind, "status": str(holds), **{k: v for k, v in why.items() if v}}


def _merged(pod: Pod, ours: list[Json], now: float) -> list[Json]:
    """The Pod's conditions with ours in place. Others', such as readiness gates, stay."""
    conditions = {condition.type: to_dict(condition) for condition in pod.status.conditions}
    for condition in ours:
        old = conditions.get(condition["type"], {})
        since = old.get("lastTransitionTime") if old.get("status") == condition["status"] else None
        conditions[condition["type"]] = {**condition, "lastTransitionTime": since or stamp_of(now)}
    return list(conditions.values())
