"""Inside an operator's process: follow its reconciles, and say what it is doing."""

import contextlib
import logging
import sys
from collections.abc import Iterator
from functools import partial

import msgspec

from informers.check.messages import ORIGIN_HEADER, Failure, Origin, Pulse
from informers.client.call import Call
from informers.client.scope import request_tracer
from informers.controller.attempt import Attempt
from informers.controller.declaration import Declaration
from informers.controller.failures import describe, leaves
from informers.controller.observing import Hooks
from informers.controller.runner import Runner
from informers.controller.stacks import called_from, raised_at
from informers.controller.triggers import Cause
from informers.debug.hot_loops import HotLoops
from informers.errors import InformersError
from informers.objects import Key
from informers.tasks import now

_TIMERS = ("requeue_after", "every", "retry", "conflict")
_FAILURES_IN_A_ROW, _CONFLICTS_IN_A_ROW = 3, 30


def failure_of(who: str, error: BaseException) -> Failure:
    error = next(leaves(error))
    status = getattr(error, "status", 0)
    is_ours = isinstance(error, InformersError)
    return Failure(
        who=who,
        type=type(error).__name__,
        text=describe(error),
        place=str(raised_at(error) or ""),
        is_ours=is_ours,
        status=status if is_ours else 0,
        causes=getattr(error, "causes", ()) if is_ours else (),
    )


class Activity(Hooks):
    """Of one controller or daemon."""

    def __init__(self, declared: Declaration) -> None:
        self._declared, self._loops = declared, HotLoops(declared)
        self._last: dict[Key, Attempt] = {}
        self._failures: dict[Key, int] = {}
        self._made_once: set[tuple[str, str, str]] = set()
        self._setbacks = self._reconciles = 0

    def started(self, attempt: Attempt) -> None:
        attempt.context.run(request_tracer.set, partial(_with_origin, self._declared, attempt.id))

    def finished(self, attempt: Attempt) -> None:
        self._loops.finished(attempt)
        self._last[attempt.key] = attempt
        has_failed = attempt.result in ("error", "conflict")
        self._failures[attempt.key] = self._failures.get(attempt.key, 0) + 1 if has_failed else 0
        self._setbacks += has_failed
        self._reconciles += 1
        self._made_once.update(
            (plural, key.namespace, key.name) for _, plural, key in attempt.made_once
        )

    def forgot(self, key: Key) -> None:
        self._last.pop(key, None)
        self._failures.pop(key, None)

    def add_to(self, pulse: Pulse, runner: Runner) -> None:
        name = self._declared.name
        pulse.work += (f"{name}: {each}" for each in runner.pending_work())
        pulse.setbacks += self._setbacks
        pulse.reconciles += self._reconciles
        pulse.made_once += self._made_once
        for key, attempt in self._last.items():
            status = runner.status(key)
            if status.due_in is not None and status.causes:
                what = status.causes[-1].what
                pulse.timers += what in _TIMERS
                pulse.work += [f"{name}: {key} is queued ({what})"] * (what not in _TIMERS)
                if what == "requeue_after":
                    pulse.next_requeue = min(status.due_in, pulse.next_requeue or status.due_in)
            if verdict := self._loops.verdict(key, now()):
                pulse.hot_loops.append(f"{name}: {verdict}")
            if attempt.error is not None and attempt.result in ("blocked", "terminal"):
                pulse.answers.append(attempt.hide_secrets(f"{name}: {describe(attempt.error)}"))
            is_conflict = attempt.result == "conflict"
            enough = _CONFLICTS_IN_A_ROW if is_conflict else _FAILURES_IN_A_ROW
            is_failing = status.attempt is None and self._failures[key] >= enough
            pulse.conflicts += is_conflict and not is_failing and status.due_in is not None
            if attempt.error is not None and is_failing:
                failure = failure_of(name, attempt.error)
                text = attempt.hide_secrets(failure.text)
                pulse.failing.append(msgspec.structs.replace(failure, text=text))

    def fire_timers(self, runner: Runner) -> None:
        """A reconciler may be woken at any time, so nobody has to wait for its timer."""
        for key in list(self._last):
            if runner.status(key).due_in is not None:
                runner.wake(key, Cause("every"))


class WebhookCrashes(logging.Handler):
    """Handlers and conversions answer their exceptions themselves, and only the log has them."""

    def __init__(self) -> None:
        super().__init__(logging.ERROR)
        self._found: list[tuple[str, Failure]] = []

    def take(self, namespace: str) -> list[Failure]:
        """Those about objects in this namespace, which may be empty for all."""
        taken = [failure for text, failure in self._found if namespace in text]
        self._found = [each for each in self._found if namespace not in each[0]]
        return taken

    def add(self, about: str, failure: Failure) -> None:
        self._found.append((about, failure))

    def emit(self, record: logging.LogRecord) -> None:
        text = record.getMessage()
        who = "a conversion" if text.startswith("cannot convert") else "a webhook"
        if record.exc_info and record.exc_info[1]:
            self.add(text, failure_of(who, record.exc_info[1]))
        elif ": not a valid " in text:
            return  # an apply is converted before the schema has had its say
        elif who == "a conversion" or " failed on " in text:
            self.add(text, Failure(who, "Error", text.strip().rpartition("\n")[2]))


@contextlib.contextmanager
def _with_origin(
    declared: Declaration, reconcile: str, call: Call, host: str
) -> Iterator[dict[str, str]]:
    place = called_from(sys._getframe()) or ""
    origin = Origin(declared.name, str(place), declared.is_daemon, reconcile)
    yield {ORIGIN_HEADER: msgspec.json.encode(origin).hex()}
