"""The last few reconciles of a controller's keys, as summaries that hold no object."""

from collections import OrderedDict
from collections.abc import Iterator

import msgspec

from informers.client.scope import Write
from informers.controller.attempt import Attempt, Result
from informers.controller.failures import chain_of, describe
from informers.controller.observing import Hooks
from informers.controller.outcomes import explanation_of
from informers.controller.stacks import Frame, raised_at
from informers.controller.triggers import Cause
from informers.debug.changes import describe_change
from informers.debug.describing import safe_description, safe_text
from informers.debug.shapes import Raised
from informers.objects import Key

RUNS_KEPT = 8
HEALTHY_KEYS_KEPT = 1000
TROUBLED_KEYS_KEPT = 2000
GONE_KEYS_KEPT = 20
_WRITES_KEPT = 10
_CHAIN_KEPT = 6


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
    has_written: bool = False
    changed: tuple[str, ...] = ()
    chain: tuple[Raised, ...] = ()
    cause: str = ""
    """What its error has in common with those of other keys that fail alike."""
    repeats: int = 1
    """How many idle reconciles in a row it stands for."""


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

    def failing(self) -> Iterator[tuple[Key, Run]]:
        """The keys whose last reconcile raised, also while they are tried again."""
        for key, runs in (*self.troubled.items(), *self._running.items()):
            if runs and runs[-1].error is not None:
                yield key, runs[-1]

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
        elif earlier and (last := earlier[-1]).id is None and last.result == run.result:
            run.repeats += last.repeats
            earlier = earlier[:-1]
        runs = (*earlier, run)
        if len(runs) > RUNS_KEPT:
            runs = _without_the_oldest(runs)
        if attempt.error is None:
            healthy[key] = runs
            if len(healthy) > HEALTHY_KEYS_KEPT:
                healthy.popitem(last=False)
        else:
            self.troubled[key] = runs
            if len(self.troubled) > TROUBLED_KEYS_KEPT:
                self.troubled.popitem(last=False)


def _without_the_oldest(runs: Runs) -> Runs:
    """But for the last write and the last failure, which are what people ask about."""
    newest_first = runs[::-1]
    kept = (
        next((run for run in newest_first if run.has_written), None),
        next((run for run in newest_first if run.error and run.result != "blocked"), None),
    )
    oldest = next(run for run in runs if run is not kept[0] and run is not kept[1])
    return tuple(run for run in runs if run is not oldest)


def run_so_far(attempt: Attempt, moment: float) -> Run:
    run = Run(0, attempt.started, moment - attempt.started, attempt.causes, attempt.result)
    _add_details(run, attempt, ())
    return run


def _add_details(run: Run, attempt: Attempt, earlier: Runs) -> None:
    run.id, run.writes = attempt.id, _describe_writes(attempt)
    run.has_written = any(write.outcome != "rejected" for write in attempt.writes)
    changes = (describe_change(attempt, write) for write in attempt.writes[-_WRITES_KEPT:])
    run.changed = tuple(filter(None, changes))
    if attempt.error is not None:
        _add_error(run, attempt, attempt.error)
        if attempt.result != "blocked":
            run.failures_in_a_row = 1 + (earlier[-1].failures_in_a_row if earlier else 0)


def _add_error(run: Run, attempt: Attempt, error: BaseException) -> None:
    chain = chain_of(error)[:_CHAIN_KEPT]
    places = [raised_at(each) for each in chain]
    run.error = safe_description(attempt, error)
    run.raised_at = attempt.hung_at if attempt.timed_out else places[0] or raised_at(error)
    if len(chain) > 1:
        texts = (safe_text(attempt.hide_secrets(describe(each))) for each in chain)
        run.chain = tuple(map(Raised, texts, places))
    if explained := explanation_of(error):
        run.cause = safe_text(attempt.hide_secrets(explained.reason))
    else:
        place = f" at {run.raised_at}" if run.raised_at else ""
        run.cause = f"{type(chain[0]).__name__}{place}"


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
