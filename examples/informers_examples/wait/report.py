"""What a wait tells its caller."""

from dataclasses import dataclass
from typing import Literal

from .targets import Target
from .text import one_line

State = Literal["waiting", "ready", "failed", "deleted", "timeout"]


@dataclass(frozen=True)
class Blocker:
    """One thing that holds a rollout up. `str()` is one line that is safe to print."""

    reason: str
    """One word, Kubernetes' own where it has one: `ImagePullBackOff`, `Unschedulable`."""
    message: str
    """Holds text from the cluster as it came, control characters included."""
    objects: tuple[str, ...]
    """Where it shows, such as `pod/web-0`. Pods with the same trouble share one blocker."""
    container: str | None = None
    exit_code: int | None = None
    routine: bool = False
    """A step that healthy rollouts pass through too, such as a container starting."""

    def __str__(self) -> str:
        others = f" and {len(self.objects) - 1} more" if self.objects[1:] else ""
        return one_line(f"{self.objects[0]}{others}: {self.reason}: {self.message}")


@dataclass(frozen=True)
class Report:
    """Where one wait stands. `str()` is a few lines that are safe to print."""

    target: Target
    state: State
    """Every state but "waiting" is final."""
    summary: str
    """The reason for the state, in a few words."""
    done: int = 0
    """How many of the `wanted` Pods are up to date and available; for a Job, have succeeded."""
    wanted: int = 0
    blockers: tuple[Blocker, ...] = ()
    """What holds up the current revision, errors first."""
    warnings: tuple[str, ...] = ()
    """Why this report may be incomplete or late: a missing permission, a failing watch."""

    @property
    def ready(self) -> bool:
        """Whether the rollout has succeeded."""
        return self.state == "ready"

    def __str__(self) -> str:
        lines = [one_line(f"{self.target}: {self.state}: {self.summary}")]
        lines += [f"  {blocker}" for blocker in self.blockers]
        lines += [f"  warning: {one_line(warning)}" for warning in self.warnings]
        return "\n".join(lines)
