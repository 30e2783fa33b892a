"""The ways in which a simulated Pod can fail, and one container's status under them."""

import hashlib
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from datetime import UTC, datetime
from typing import Any, Literal, cast, get_args

from informers.api.core_v1 import Container, Pod
from informers.errors import UsageError
from informers.objects import timestamp

Json = dict[str, Any]
LONGEST_BACKOFF = 300
FailureKind = Literal["never-ready", "image-pull", "crash-loop", "init", "unschedulable", "exit"]
ANNOTATION_PREFIX = "simulated-node/"


@dataclass(frozen=True)
class PodFailure:
    """How a Pod on a `SimulatedNode` fails. It strikes the first container.

    - "never-ready": it runs, and never turns Ready or finishes.
    - "image-pull": it waits in ImagePullBackOff.
    - "crash-loop": it keeps exiting, and waits in CrashLoopBackOff.
    - "exit": it keeps exiting, and shows as terminated.
    - "init": the first init container crash-loops. A Pod with none is not affected.
    - "unschedulable": it stays unbound. A Pod that is already bound is not affected.

    With `restartPolicy: Never`, a container that exits fails the whole Pod. `message` is the
    termination message, or replaces the scheduler's or the image puller's.
    """

    kind: FailureKind
    _: KW_ONLY
    exit_code: int = 1
    message: str = ""

    def __post_init__(self) -> None:
        if self.kind not in get_args(FailureKind):
            kinds = ", ".join(get_args(FailureKind))
            raise UsageError(f"{self.kind!r} is not a way to fail: use one of {kinds}")
        if not 1 <= self.exit_code <= 255:
            raise UsageError(f"a failure's exit code is from 1 to 255, not {self.exit_code}")


def failure_from(annotations: Mapping[str, str]) -> PodFailure | None:
    kind = annotations.get(ANNOTATION_PREFIX + "fail")
    if not kind:
        return None
    code = annotations.get(ANNOTATION_PREFIX + "exit-code", "1")
    if not (code.isdecimal() and len(code) <= 3):
        raise UsageError(f"{ANNOTATION_PREFIX}exit-code is {code!r}: give a number from 1 to 255")
    message = annotations.get(ANNOTATION_PREFIX + "message", "")
    return PodFailure(cast(FailureKind, kind), exit_code=int(code), message=message)


def stamp_of(seconds: float) -> str:
    return timestamp(datetime.fromtimestamp(seconds, UTC))


def seconds_of(stamp: str) -> float:
    return datetime.fromisoformat(stamp).timestamp()


@dataclass
class SimulatedContainer:
    """Each method returns the next status. With that as `previous`, it returns the same one."""

    pod: Pod
    spec: Container
    previous: Json
    now: float
    restarts_in: float | None = None

    def waiting(self, reason: str, message: str = "") -> Json:
        state = {"reason": reason, **({"message": message} if message else {})}
        return self._status({"waiting": state}, imageID="")

    def pulling(self, failure: PodFailure) -> Json:
        message = failure.message or f'Back-off pulling image "{self.spec.image}"'
        return self.waiting("ImagePullBackOff", message)

    def running(self, ready: bool) -> Json:
        state = self._state("running") or {"startedAt": stamp_of(self.now)}
        return self._status({"running": state}, ready=ready, started=True)

    def exited(self, code: int, message: str = "") -> Json:
        state = self._state("terminated")
        if state.get("exitCode") != code:
            state = self._termination(code, message)
        return self._status({"terminated": state})

    def crashing(self, failure: PodFailure) -> Json:
        """Restart after 1, 2, 4... seconds: a kubelet's back-off, but starting lower."""
        if self.pod.spec.restart_policy == "Never":
            return self.exited(failure.exit_code, failure.message)
        restarts = self.previous.get("restartCount", 0)
        last = self.previous.get("lastState", {}).get("terminated")
        if last is None or self.now >= _next_restart(last, restarts):
            restarts, last = restarts + 1, self._termination(failure.exit_code, failure.message)
        self.restarts_in = _next_restart(last, restarts) - self.now
        message = (
            f"back-off {_backoff(restarts)}s restarting failed container={self.spec.name} "
            f"pod={self.pod.metadata.name}_{self.pod.metadata.namespace}({self.pod.metadata.uid})"
        )
        state = {"waiting": {"reason": "CrashLoopBackOff", "message": message}}
        if failure.kind == "exit":
            state = {"terminated": last}
        return self._status(state, restartCount=restarts, lastState={"terminated": last})

    def _state(self, name: str) -> Json:
        state: Json = self.previous.get("state", {}).get(name, {})
        return state

    def _termination(self, code: int, message: str) -> Json:
        return {
            "exitCode": code,
            "reason": "Error" if code else "Completed",
            "startedAt": self._state("running").get("startedAt", stamp_of(self.now)),
            "finishedAt": stamp_of(self.now),
            **({"message": message} if message else {}),
        }

    def _status(self, state: Json, **changes: object) -> Json:
        image = self.spec.image
        digest = f"{image}@sha256:{hashlib.sha256(image.encode()).hexdigest()}"
        return {
            "name": self.spec.name,
            "image": image,
            "imageID": image if "@" in image else digest,
            "state": state,
            "lastState": self.previous.get("lastState", {}),
            "restartCount": self.previous.get("restartCount", 0),
            "ready": False,
            "started": False,
            **changes,
        }


def _backoff(restarts: int) -> int:
    return min(1 << min(max(restarts - 1, 0), 16), LONGEST_BACKOFF)


def _next_restart(last: Json, restarts: int) -> float:
    return seconds_of(last["finishedAt"]) + _backoff(restarts)
