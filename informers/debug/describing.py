"""Word our warnings and pages, without quoting an object or a Secret, or filling the log."""

import re
from collections.abc import Sequence

from informers.controller.attempt import Attempt
from informers.controller.failures import describe_chain
from informers.controller.triggers import Cause
from informers.text import printable, shorten

_TIMERS = {
    "retry": "the retry after a failure",
    "conflict": "the retry after a conflict",
    "requeue_after": "the time given to ctx.requeue_after",
    "every": "the period given as every=",
    "daemon": "the wait for its daemon to end",
    "stray": "the wait for another manager to claim it",
}
_WITHOUT_OBJECT = {
    **_TIMERS,
    "initial": "the first pass over the cache",
    "resync": "a periodic resync",
    "kind": "a kind that it watches came or went",
    "enqueued": "a call of enqueue()",
}
_LONGEST = 500
_LONGEST_READ = 20_000
_BODY = re.compile(
    r"""\b[A-Z]\w{0,63}\(metadata=.*"""  # one of our objects
    r"""|\{\\*["'](?:apiVersion|api_version|kind|metadata|data|spec)\\*["']:.*"""
    r"""|map\[(?:apiVersion|data|kind|metadata):.*""",  # as the API server prints one
    re.DOTALL,
)
_KEY = r"""\\*["']: ?"""
_OF_KUBERNETES = re.compile(
    rf"""[^{{]"""  # It is not JSON, or it has the keys of an object and not of another service.
    rf"""|(?=.*(?:apiVersion|api_version){_KEY})(?=.*kind{_KEY})"""
    rf"""|.*metadata{_KEY}\{{[^{{}}]{{0,500}}["'](?:namespace|uid|resourceVersion){_KEY}""",
    re.DOTALL,
)
_INTERVAL = 60.0
_MOST_PER_INTERVAL = 10


def real_causes(causes: Sequence[Cause]) -> Sequence[Cause]:
    """A timer is noted when it is set. If there is another cause too, the timer never fired."""
    return [cause for cause in causes if cause.what not in _TIMERS] or causes[-1:]


def was_timer(causes: Sequence[Cause]) -> bool:
    return all(cause.what in _TIMERS for cause in causes)


def describe_causes(causes: Sequence[Cause]) -> list[str]:
    return list(dict.fromkeys(map(_describe_cause, real_causes(causes))))


def _describe_cause(cause: Cause) -> str:
    if cause.key is None:
        return _WITHOUT_OBJECT.get(cause.what, cause.what)
    echo = cause.is_echo and cause.what != "deleted"
    return f"{cause.kind} {cause.key} was {cause.what}{' by its own write' if echo else ''}"


def safe_description(attempt: Attempt, error: BaseException) -> str:
    """The error and what led to it, without the values of the Secrets that the reconcile saw."""
    return ", after ".join(safe_text(attempt.hide_secrets(text)) for text in describe_chain(error))


def safe_text(text: str) -> str:
    text = shorten(text, _LONGEST_READ)
    body = _BODY.search(text)
    if body and (len(text) >= _LONGEST_READ or _OF_KUBERNETES.match(body[0])):
        end = max(map(body[0].rfind, ")}]")) + 1
        rest = body[0][end:] if end and len(text) < _LONGEST_READ else ""
        text = f"{text[: body.start()]}[object hidden]{rest}"
    return shorten(printable(shorten(text, _LONGEST)), _LONGEST)


def duration(seconds: float) -> str:
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 100:
        return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


class Reminders:
    def __init__(self) -> None:
        self._said: dict[str, float] = {}

    def due(self, subject: str, moment: float) -> bool:
        """True once a minute for each subject, and for ten subjects in a minute at most."""
        self._said = {each: at for each, at in self._said.items() if moment - at < _INTERVAL}
        if subject in self._said or len(self._said) >= _MOST_PER_INTERVAL:
            return False
        self._said[subject] = moment
        return True
