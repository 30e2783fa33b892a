"""Put into words why a key was queued."""

from collections.abc import Sequence

from informers.controller.triggers import Cause

_TIMERS = {
    "retry": "the retry after a failure",
    "conflict": "the retry after a conflict",
    "requeue_after": "the time given to ctx.requeue_after",
    "every": "the period given as every=",
    "stray": "the wait for another manager to claim it",
}
_WITHOUT_OBJECT = {
    **_TIMERS,
    "initial": "the first pass over the cache",
    "resync": "a periodic resync",
    "enqueued": "a call of enqueue()",
}


def real_causes(causes: Sequence[Cause]) -> Sequence[Cause]:
    """A timer is noted when it is set, so with any other cause it never got to fire."""
    return [cause for cause in causes if cause.what not in _TIMERS] or causes[-1:]


def was_timer(causes: Sequence[Cause]) -> bool:
    return all(cause.what in _TIMERS for cause in causes)


def describe_causes(causes: Sequence[Cause]) -> list[str]:
    return list(dict.fromkeys(map(_describe, real_causes(causes))))


def _describe(cause: Cause) -> str:
    if cause.key is None:
        return _WITHOUT_OBJECT.get(cause.what, cause.what)
    echo = cause.is_echo and cause.what != "deleted"
    return f"{cause.kind} {cause.key} was {cause.what}{' by its own write' if echo else ''}"
