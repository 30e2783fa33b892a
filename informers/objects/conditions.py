"""Conditions: how an object's status tells people and tools what state it is in."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Protocol, TypeVar

from informers.objects.struct import Struct, replace


class Condition(Struct):
    """One aspect of an object's state. `status` is "True", "False" or "Unknown"."""

    type: str
    status: str
    reason: str = ""
    message: str = ""
    last_transition_time: str | None = None
    observed_generation: int = 0


class ResourceStatus(Struct):
    """A base for the status of your own kinds, with the two fields that tools look for."""

    conditions: Sequence[Condition] = ()
    observed_generation: int = 0


class _Typed(Protocol):
    @property
    def type(self) -> str | None: ...


C = TypeVar("C", bound=_Typed)


def find_condition(conditions: Iterable[C], type: str) -> C | None:
    """The condition of this type, or None, among `Condition`s or those of a built-in kind."""
    return next((condition for condition in conditions if condition.type == type), None)


def with_condition(conditions: Sequence[Condition], condition: Condition) -> tuple[Condition, ...]:
    """`conditions` with `condition` added, or in place of the one of its type.

    `last_transition_time` moves only when `status` does, so the result equals the input
    if there is nothing new to say.
    """
    old = find_condition(conditions, condition.type)
    if old is not None and old.status == condition.status and old.last_transition_time:
        condition = replace(condition, last_transition_time=old.last_transition_time)
    elif condition.last_transition_time is None:
        condition = replace(condition, last_transition_time=timestamp())
    if old is None:
        return (*conditions, condition)
    return tuple(condition if each is old else each for each in conditions)


def timestamp(moment: datetime | None = None) -> str:
    """A moment, by default now, as Kubernetes writes times: `2026-01-31T12:00:00Z`.

    That is in UTC and whole seconds. A `moment` with no time zone is taken as local time.
    """
    return (moment or datetime.now(UTC)).astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
