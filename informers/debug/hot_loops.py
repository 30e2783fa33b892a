"""Notice a key that never settles, and name the field that keeps changing.

Counting is cheap, and done for every key that writes. Comparing objects is not, so it is done
only for the second half of a round of 20 reconciles, and for a few keys at a time.
"""

import logging
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from informers.cache.spec import Subscriber
from informers.controller.attempt import Attempt
from informers.controller.declaration import Declaration
from informers.controller.observing import Hooks
from informers.debug.describing import Reminders, real_causes, safe_text, was_timer
from informers.debug.evidence import Evidence
from informers.objects import Key
from informers.tasks import now

log = logging.getLogger("informers.controller")

_ROUND = 20
_ONLY_ECHOES = 15
_WITH_ECHOES = 100
_HASTY_REQUEUE = 0.05
_HASTY_REQUEUES = 200
_LONGEST_GAP = 60.0
_SHORTEST_COOLING = 5.0
_KEYS_COUNTED = 1000
_KEYS_EXAMINED = 16


@dataclass(slots=True)
class _Streak:
    last: float
    gap: float = 0.0
    runs: int = 0
    """In this round."""
    only_echoes: int = 0
    """Runs in a row that nothing but their own last writes caused."""
    with_echoes: int = 0
    """Runs in a row whose causes were all changes to objects that they write."""
    hasty_requeues: int = 0
    written: Collection[str] = ()
    """The UIDs of the objects that the last writing run wrote."""
    verdict: str | None = None


class HotLoops(Hooks, Subscriber):
    """It subscribes to the controller's caches only while it examines a key."""

    def __init__(self, declared: Declaration) -> None:
        self._caches = set(declared.caches)
        self._streaks: dict[Key, _Streak] = {}
        self._examined: dict[Key, Evidence] = {}
        self._reminders = Reminders()

    def verdict(self, key: Key, moment: float) -> str | None:
        streak = self._streaks.get(key)
        if streak is None or moment - streak.last > max(_SHORTEST_COOLING, 3 * streak.gap):
            return None
        return streak.verdict

    def keys(self, moment: float) -> list[Key]:
        return [key for key in list(self._streaks) if self.verdict(key, moment)]

    def finished(self, attempt: Attempt) -> None:
        if attempt.writes and not was_timer(attempt.causes):
            if any(w.outcome == "done" for w in attempt.writes) and (s := self._streak(attempt)):
                self._count_writing_run(attempt, s)
        elif attempt.requeue_after is not None and attempt.requeue_after < _HASTY_REQUEUE:
            if streak := self._streak(attempt):
                self._count_hasty_requeue(attempt, streak)
        elif self._streaks and attempt.error is None and (s := self._streaks.get(attempt.key)):
            s.only_echoes = s.with_echoes = s.hasty_requeues = 0  # it has come to rest

    def sweep(self, moment: float) -> None:
        """Forget the keys that have been quiet for long."""
        for key in [k for k, s in self._streaks.items() if moment - s.last > _LONGEST_GAP]:
            del self._streaks[key]
            self._stop_examining(key)

    def close(self) -> None:
        for key in list(self._examined):
            self._stop_examining(key)

    def changed(self, key: Key, old: Any, new: Any, initial: bool) -> None:
        if old is not None and new is not None and old is not new:
            for evidence in self._examined.values():
                if new.metadata.uid in evidence.kinds:
                    evidence.saw(key, old, new)

    def _streak(self, attempt: Attempt) -> _Streak | None:
        ended = attempt.started + attempt.duration
        streak = self._streaks.get(attempt.key)
        if streak is None:
            if len(self._streaks) >= _KEYS_COUNTED:
                return None
            streak = self._streaks[attempt.key] = _Streak(ended)
        streak.last, streak.gap = ended, ended - streak.last
        return streak

    def _count_hasty_requeue(self, attempt: Attempt, streak: _Streak) -> None:
        streak.hasty_requeues += 1
        if streak.hasty_requeues % _HASTY_REQUEUES == 0:
            streak.verdict = (
                f"It keeps asking to run again in {attempt.requeue_after:g} s. "
                "Watch what it waits for, or give ctx.requeue_after a longer time."
            )
            self._warn(attempt, streak.verdict)

    def _count_writing_run(self, attempt: Attempt, streak: _Streak) -> None:
        causes = real_causes(attempt.causes)
        ours = [cause for cause in causes if cause.uid in streak.written]
        echoes = [cause for cause in ours if cause.is_echo]
        streak.only_echoes += bool(echoes) and len(echoes) == len(causes)
        streak.with_echoes += bool(echoes) and len(ours) == len(causes)
        writes = attempt.writes[-_ROUND:]
        streak.written = {w.metadata.uid if w.metadata else w.uid for w in writes} - {""}
        if streak.runs < _ROUND // 2:
            streak.runs += 1
        elif evidence := self._examine(attempt.key):
            streak.runs += 1
            for write in attempt.writes[-_ROUND:]:
                if write.outcome == "done":
                    evidence.wrote(write)
            if streak.runs == _ROUND:
                self._stop_examining(attempt.key)
                streak.runs, streak.verdict = 0, _judge(streak, evidence)
                if streak.verdict:
                    self._warn(attempt, streak.verdict)

    def _examine(self, key: Key) -> Evidence | None:
        if key not in self._examined and len(self._examined) < _KEYS_EXAMINED:
            if not self._examined:
                for cache in self._caches:
                    cache.subscribe(self)
            self._examined[key] = Evidence()
        return self._examined.get(key)

    def _stop_examining(self, key: Key) -> None:
        if self._examined.pop(key, None) and not self._examined:
            for cache in self._caches:
                cache.unsubscribe(self)

    def _warn(self, attempt: Attempt, verdict: str) -> None:
        # One mistake makes every key loop, so keys are left out of what counts as a repeat.
        if self._reminders.due(verdict.partition(" of ")[0], now()):
            log.warning("hot loop: %s", verdict, extra=attempt.log_fields)


def _judge(streak: _Streak, evidence: Evidence) -> str | None:
    if fields := evidence.contested():
        return safe_text(
            f"It and another writer keep undoing each other's changes to {fields}. "
            "Let only one of them set that."
        )
    if streak.only_echoes < _ONLY_ECHOES and streak.with_echoes < _WITH_ECHOES:
        return None
    if fields := evidence.restless():
        return safe_text(
            f"Each reconcile changes {fields}, which triggers the next. "
            "Write only values that stay the same when nothing has changed."
        )
    return (
        f"Each reconcile goes on to {evidence.commonest_write()}, which triggers the next. "
        "Check that it recognises what it did before."
    )
