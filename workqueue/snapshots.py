"""What a queue tells about itself."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class KeyStatus:
    """Where one key stood when `Queue.inspect` was called."""

    state: Literal["idle", "delayed", "ready", "held"]
    """A key that is held and also due to run again is "held". An unknown key is "idle"."""
    priority: int
    """As `Queue.priority`; 0 for an idle key."""
    failures: int
    """As `Queue.failures`."""
    due_in: float | None
    """Seconds until the next run is due: 0 if it is due already, None if there is none."""
    held_for: float | None
    """Seconds since `get` returned the key, or None if it is not held."""


@dataclass(frozen=True, slots=True)
class Statistics:
    """A queue's numbers when `Queue.statistics` was called."""

    ready: int
    """Keys that `get` could return now."""
    delayed: int
    """Keys waiting out a delay, a retry or a debounce, whether or not they are also held."""
    held: int
    """Keys between `get` and `done`."""
    adds: int
    """Runs that have come due so far; merged duplicates count once."""
    retries: int
    """Calls so far of `retry`, and of `add` with a delay."""
    longest_held: float
    """Seconds for which the oldest held key has been held; 0 if none is."""
    closed: bool
    """Whether `close` or `drain` has been called."""
