"""Wait until a run has come to rest.

A right state ends the wait at once. Any other counts only when the operator is idle, Kubernetes
has no work left, every timer has been fired, and nothing has changed for a while. So a slow machine
makes a check slow, and not wrong.
"""

import asyncio
from collections.abc import Callable
from typing import Protocol

from informers.check.readiness import is_in_motion
from informers.check.reference import Reference
from informers.check.relay import Line
from informers.check.states import OUTSIDE, Namer, State
from informers.check.supervision import Operator
from informers.check.symptoms import Wrong, symptom
from informers.tasks import now

_LIMIT = 40.0
_WAIT_FOR_WORKLOADS, _WAIT_FOR_GARBAGE = 8.0, 35.0
_LONGEST_REAL_TIMER = 5.0
_BEFORE_TIMERS = 0.1
_CHANGES_UNTIL_PERIODIC = 12
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.03, 0.2


class Subject(Protocol):
    operator: Operator
    reference: Reference
    namer: Namer
    line: Line
    is_disturbed: bool

    async def snapshot(self) -> State: ...

    def is_fault_in_force(self) -> bool: ...

    def sabotage(self, saboteur: None) -> None: ...


class Settling:
    def __init__(self, run: Subject, patience: float, *, is_brief: bool = False) -> None:
        """A brief wait is for the operator alone, as its children may never be ready."""
        self._run, self._patience, self._is_brief = run, patience, is_brief
        self._started = self._changed = now()
        self._last: State | None = None
        self._changes = 0
        self._has_fired = False
        self._timer_due: float | None = None

    async def until(self, is_right: Callable[[State], bool] = lambda state: False) -> State:
        run, pause, question = self._run, _SHORTEST_PAUSE, "pulse"
        while True:
            pulse = await run.operator.ask(question)
            has_caught_up, question = question == "catch-up", "pulse"
            self._check_progress()
            if pulse.work or pulse.conflicts:
                question = "timers" if pulse.conflicts else question
                continue
            state, is_writing = await run.snapshot(), run.line.writes_in_flight
            if not (pulse.failing or is_writing or run.is_fault_in_force()) and is_right(state):
                return state
            is_moving = self._is_moving(state)
            if self._has_changed(state, is_moving) or is_writing:
                self._changed, self._has_fired = now(), False
            elif not is_moving and now() - self._changed >= _BEFORE_TIMERS:
                if run.is_fault_in_force():
                    if has_caught_up:
                        run.sabotage(None)
                        self._changed = now()
                    question = "catch-up"
                    continue
                if pulse.timers and not self._has_fired:
                    question, self._has_fired = "timers", True
                    continue
                if self._has_waited_enough():
                    if has_caught_up:
                        return state
                    question = "catch-up"
                    continue
            await asyncio.sleep(pause)
            pause = min(pause * 1.4, _LONGEST_PAUSE)

    def _check_progress(self) -> None:
        pulse = self._run.operator.pulse
        if pulse.hot_loops:
            raise Wrong(symptom("hot-loop", pulse.hot_loops[0]))
        if now() - self._started > _LIMIT + _WAIT_FOR_GARBAGE * (not pulse.work):
            why = "; ".join(pulse.work[:3]) or "the state keeps changing"
            line = f"still at work after {now() - self._started:.0f} s: {why}"
            raise Wrong(symptom("hot-loop", line, is_hint=self._is_brief))

    def _has_changed(self, state: State, is_moving: bool) -> bool:
        run, last, self._last = self._run, self._last, state
        changes = [] if last is None else run.reference.changes(last, state)
        if last is not None and changes and not is_moving:
            self._changes += 1
            is_periodic = run.operator.pulse.timers or all(e.spot[0] == OUTSIDE for e in changes)
            if is_periodic and self._changes > _CHANGES_UNTIL_PERIODIC:
                if not run.is_disturbed:
                    run.reference.learn_restless(last, state)
                return False
        return last is None or bool(changes)

    def _is_moving(self, state: State) -> bool:
        quiet, is_gone = now() - self._changed, self._run.namer.is_gone
        if any(
            each.owners and all(map(is_gone, each.owners))
            for each in state
            if _is_garbage(each.raw)
        ):
            return quiet < _WAIT_FOR_GARBAGE
        wait = (
            1.0 if self._is_brief and not self._run.operator.pulse.failing else _WAIT_FOR_WORKLOADS
        )
        return quiet < wait and any(is_in_motion(each.raw) for each in state if each.raw)

    def _has_waited_enough(self) -> bool:
        """A reconciler that waits for the clock gains nothing from being woken early."""
        due = self._run.operator.pulse.next_requeue
        if self._timer_due is None and due and due <= _LONGEST_REAL_TIMER and not self._is_brief:
            self._timer_due = now() + due + _BEFORE_TIMERS
        return now() >= max(self._changed + self._patience, self._timer_due or 0)


def _is_garbage(obj: dict[str, dict[str, object]]) -> bool:
    """Whether the garbage collector has yet to act on it, once its owners are gone."""
    metadata = obj.get("metadata", {})
    return bool(metadata.get("ownerReferences")) and not metadata.get("deletionTimestamp")
