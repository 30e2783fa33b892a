"""Why one Pod is not ready. Pure functions of cached objects."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Protocol, TypeVar

from informers import Resource, find_condition

from .objects import ContainerStatus, Event, PersistentVolumeClaim, Pod, Terminated
from .report import Blocker
from .verdicts import explained, of_pod

R = TypeVar("R", bound=Resource)

_STARTING = ("ContainerCreating", "PodInitializing")
_SETUP_FAILURES = ("FailedMount", "FailedAttachVolume", "FailedCreatePodSandBox")


class Objects(Protocol):
    """The objects of one namespace. A kind that is not `known` reads as having none."""

    def known(self, cls: type[Resource]) -> bool: ...

    def named(self, cls: type[R], name: str) -> R | None: ...

    def children(self, cls: type[R], parent: Resource) -> Sequence[R]:
        """Those that `parent` owns; of Events, the warnings about it."""


def label(obj: Resource) -> tuple[str]:
    return (f"{type(obj).__name__.lower()}/{obj.metadata.name}",)


def latest_warning(obj: Resource, objects: Objects, *reasons: str) -> Event | None:
    events = [event for event in objects.children(Event, obj) if event.reason in reasons]
    return max(events, key=lambda event: (event.last_timestamp, event.key), default=None)


def of_one_pod(pod: Pod, objects: Objects) -> list[Blocker]:
    if of_pod(pod).state == "ready":
        return []
    found = [*_of_claims(pod, objects), *_of_placement(pod)]
    for container in pod.status.init_container_statuses:
        found += _of_container(pod, container, "init container")
    for container in pod.status.container_statuses:
        found += _of_container(pod, container, "container")
    return found or [_of_slow_start(pod, objects)]


def _of_claims(pod: Pod, objects: Objects) -> Iterator[Blocker]:
    for volume in pod.spec.volumes:
        if source := volume.persistent_volume_claim:
            name = source.claim_name
        elif volume.ephemeral is not None:
            name = f"{pod.metadata.name}-{volume.name}"
        else:
            continue
        claim = objects.named(PersistentVolumeClaim, name)
        if claim is None:
            if objects.known(PersistentVolumeClaim):
                yield Blocker("ClaimMissing", f'there is no claim "{name}"', label(pod))
        elif claim.status.phase != "Bound":
            event = latest_warning(claim, objects, "ProvisioningFailed", "VolumeMismatch")
            state = f'the claim "{name}" is {claim.status.phase}'
            yield Blocker(
                "ClaimUnbound", explained(state, event.message if event else ""), label(pod)
            )


def _of_placement(pod: Pod) -> Iterator[Blocker]:
    scheduled = find_condition(pod.status.conditions, "PodScheduled")
    if scheduled and scheduled.status == "False":
        yield Blocker(scheduled.reason or "NotScheduled", scheduled.message, label(pod))
    if pod.status.reason:  # as when it was evicted, or its node turned it away
        yield Blocker(pod.status.reason, pod.status.message, label(pod))


def _of_container(pod: Pod, container: ContainerStatus, role: str) -> Iterator[Blocker]:
    waiting, ended = container.state.waiting, container.state.terminated
    if container.ready or (waiting and waiting.reason in _STARTING):
        return
    who, last = f'{role} "{container.name}"', container.last_state.terminated
    blocker = Blocker(waiting.reason if waiting else "", "", label(pod), container.name)
    if waiting and not (last and waiting.reason == "CrashLoopBackOff"):
        if "Image" in waiting.reason and container.image not in waiting.message:
            who += f" with image {container.image}"
        yield replace(blocker, message=explained(who, waiting.message))
    elif waiting and last:  # the kubelet's own message only tells how long it backs off
        yield _exited(blocker, who, last)
    elif ended and ended.exit_code:
        yield _exited(replace(blocker, reason=ended.reason or "Error"), who, ended)
    elif last and not ended:
        yield _exited(replace(blocker, reason="Restarted"), who, last)


def _exited(blocker: Blocker, who: str, ended: Terminated) -> Blocker:
    telling = ended.reason not in ("", "Error", "Completed", blocker.reason)
    what = f"{who} exited with code {ended.exit_code}" + (f" ({ended.reason})" if telling else "")
    message = explained(what, ended.message.strip())
    return replace(blocker, message=message, exit_code=ended.exit_code)


def _of_slow_start(pod: Pod, objects: Objects) -> Blocker:
    """No status shows an error. An Event may; otherwise this is the step it has reached."""
    status = pod.status

    def step(reason: str, message: str) -> Blocker:
        return Blocker(reason, message, label(pod), routine=True)

    if not pod.spec.node_name:
        return step("NotScheduled", "it has no node yet")
    containers = (*status.init_container_statuses, *status.container_statuses)
    started = any(container.state.waiting is None for container in containers)
    reasons = ("Unhealthy",) if started else _SETUP_FAILURES
    if event := latest_warning(pod, objects, *reasons):
        return Blocker(event.reason, event.message, label(pod))
    if not containers:
        return step("NotInitialized", "its node has not reported on it yet")
    for stage in ("Initialized", "Ready"):
        condition = find_condition(status.conditions, stage)
        if condition and condition.status != "True" and condition.reason:
            return step(condition.reason, condition.message)
    return step("NotReady", "it is not ready, and gives no reason")
