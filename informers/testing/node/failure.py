"""The ways in which a simulated Pod can be told to fail."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Literal, cast, get_args

from informers.errors import UsageError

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
