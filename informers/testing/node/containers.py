"""One container's status, as a kubelet would write it."""

import hashlib
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from informers.api.core_v1 import Container, Pod
from informers.objects import timestamp
from informers.testing.node.failure import PodFailure

Json = dict[str, Any]
LONGEST_BACKOFF = 300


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
