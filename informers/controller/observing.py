"""How others watch a controller: it calls their `Hooks`, and answers with snapshots."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from informers.cache.visibility import Expectation
from informers.controller.attempt import Attempt
from informers.controller.events import Note
from informers.controller.triggers import Cause
from informers.objects import Key


class Hooks:
    """They are called on the path of every reconcile, so they must be quick and must not raise."""

    def started(self, attempt: Attempt) -> None: ...

    def finished(self, attempt: Attempt) -> None: ...

    def forgot(self, key: Key) -> None:
        """The key's object has been deleted, or the key is now another replica's."""


@dataclass(frozen=True, kw_only=True)
class KeyStatus:
    is_owned: bool
    attempt: Attempt | None
    """The reconcile that is running, or whose threads are."""
    causes: tuple[Cause, ...]
    """Why it is to run next."""
    is_ready: bool
    """Whether it waits only for a worker."""
    due_in: float | None
    is_failing: bool
    awaited_write: Expectation | None
    awaited_cache: str | None
    """The cache of its namespace that has yet to be filled, and why."""
    awaited_daemon: str | None
    """The daemon that must end before the object is finalized."""
    watches: tuple[str, ...]
    """What it has asked for with `ctx.watch`."""
    metadata: Any
    """Of its object, or None if no cache has one."""
    is_wanted: bool
    misfit: str | None
    """Why its object does not fit the class."""


@dataclass(frozen=True, kw_only=True)
class ControllerStatus:
    has_started: bool
    workers_lost: int
    attempts: tuple[Attempt, ...]
    """The reconciles that are running, or whose threads are."""
    running: int
    ready: int
    delayed: int
    awaiting_writes: Mapping[Key, float]
    """Since when each of these keys has waited for the caches to show its writes."""
    waits_expired: int
    writes: int
    events_sent: int
    events_dropped: Mapping[str, int]
    events_unsent: tuple[Note, ...]
