"""The last few reconciles of a controller's keys, as summaries that hold no object."""

from collections import OrderedDict

import msgspec

from informers.client.scope import Write
from informers.controller.attempt import Attempt, Result
from informers.controller.observing import Hooks
from informers.controller.stacks import Frame, raised_at
from informers.controller.triggers import Cause
from informers.debug.describing import safe_description
from informers.objects import Key

RUNS_KEPT = 8
HEALTHY_KEYS_KEPT = 1000
TROUBLED_KEYS_KEPT = 2000
GONE_KEYS_KEPT = 20
_WRITES_KEPT = 10


class Run(msgspec.Struct, gc=False):
    number: int
    started: float
    duration: float
    causes: tuple[Cause, ...]
    result: Result
    writes: tuple[str, ...] = ()
    error: str | None = None
    raised_at: Frame | None = None
    id: str | None = None
    failures_in_a_row: int = 0


Runs = tuple[Run, ...]


class History(Hooks):
    """Failing keys are kept apart from healthy ones, which therefore cannot evict them."""

    def __init__(self) -> None:
        self.healthy: OrderedDict[Key, Runs] = OrderedDict()
        self.troubled: OrderedDict[Key, Runs] = OrderedDict()
        self.gone: OrderedDict[Key, Runs] = OrderedDict()
        self._running: dict[Key, Runs] = {}

    def of(self, key: Key) -> Runs:
        """The oldest first."""
        pools = (self._running, self.troubled, self.healthy, self.gone)
        return next((pool[key] for pool in pools if pool.get(key)), ())

    def started(self, attempt: Attempt) -> None:
        """A running key is taken out of both pools, so that it cannot be evicted."""
        key = attempt.key
        self._running[key] = self.healthy.pop(key, ()) or self.troubled.pop(key, ())

    def forgot(self, key: Key) -> None:
        """Keep only the last run, and only of the few keys that went most recently."""
        if runs := self.healthy.pop(key, None) or self.troubled.pop(key, None):
            self.gone[key] = runs[-1:]
            if len(self.gone) > GONE_KEYS_KEPT:
                self.gone.popitem(last=False)

    def finished(self, attempt: Attempt) -> None:
        key, healthy = attempt.key, self.healthy
        earlier = self._running.pop(key)
        number = earlier[-1].number + 1 if earlier else 1
        run = Run(number, attempt.started, attempt.duration, attempt.causes, attempt.result)
        if attempt.writes or attempt.error is not None:
            _add_details(run, attempt, earlier)
        runs = (*earlier[1 - RUNS_KEPT :], run) if earlier else (run,)
        if attempt.error is None:
            healthy[key] = runs
            if len(healthy) > HEALTHY_KEYS_KEPT:
                healthy.popitem(last=False)
        else:
            self.troubled[key] = runs
            if len(self.troubled) > TROUBLED_KEYS_KEPT:
                self.troubled.popitem(last=False)


def run_so_far(attempt: Attempt, moment: float) -> Run:
    run = Run(0, attempt.started, moment - attempt.started, attempt.causes, attempt.result)
    _add_details(run, attempt, ())
    return run


def _add_details(run: Run, attempt: Attempt, earlier: Runs) -> None:
    run.id, run.writes = attempt.id, _describe_writes(attempt)
    if attempt.error is not None:
        run.error = safe_description(attempt, attempt.error)
        run.raised_at = raised_at(attempt.error)
        if attempt.result != "blocked":
            run.failures_in_a_row = 1 + (earlier[-1].failures_in_a_row if earlier else 0)


def _describe_writes(attempt: Attempt) -> tuple[str, ...]:
    shown = tuple(map(_describe_write, attempt.writes[-_WRITES_KEPT:]))
    return ("earlier writes, not kept", *shown) if len(attempt.writes) > _WRITES_KEPT else shown


def action_of(write: Write) -> str:
    call = write.call
    verb = "apply" if "apply-patch" in call.content_type else call.verb
    part = f"{call.subresource} of " if call.subresource else ""
    return f"{verb} {part}{write.kind.kind}"


def _describe_write(write: Write) -> str:
    text = f"{action_of(write)} {write.key}"
    if write.outcome == "done":
        return text
    return f"{text} (rejected: {write.status})" if write.outcome == "rejected" else f"{text} (lost)"
