"""Disturbances of the operator itself: kills, failed writes, stale caches and time away."""

import asyncio
import dataclasses
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import get_args

from informers.check.journal import Action
from informers.check.reference import Difference
from informers.check.relay import Exchange, Fault
from informers.check.run import Run
from informers.check.scenario import Inconclusive, Lessons, Scenario, without_new_uids
from informers.check.states import State
from informers.check.symptoms import Symptom, Wrong, of_differences
from informers.check.world import World
from informers.tasks import now

_REPEATS_TRIED = 3
_MOST_REFUSED = 12
_TRIES_OF_THE_FRAMEWORK, _LONGEST_TRYING = 5, 2.0
_QUIET_WHILE_HELD, _LONGEST_HOLD = 0.25, 3.0
_WORDS: dict[Fault, str] = {
    "kill-before": "The operator was killed before",
    "kill-after": "The operator was killed after",
    "lose": "The response was lost to",
    "409": "The server answered 409 to",
    "500": "The server answered 500 to",
}


class _AtWrite:
    """A 409 or 500 is repeated, or a reconcile that comes by chance would hide a swallowed error.

    It ends once the operator shows that it has noticed: a reconcile fails, or keeps trying by
    itself. `Settling` ends it if the operator comes to rest first.
    """

    def __init__(self, run: Run, action: Action, nth: int, fault: Fault) -> None:
        self._run, self._action, self._to_skip, self._fault = run, action, nth - 1, fault
        self.hits: dict[str, list[float]] = {}
        """When each reconcile met the fault."""
        self._setbacks = 0

    def choose(self, exchange: Exchange) -> Fault | None:
        if exchange.is_background or self._run.journal.action(exchange) != self._action:
            return None
        if self._to_skip:
            self._to_skip -= 1
            return None
        if not self.hits:
            self._setbacks = self._run.operator.pulse.setbacks
        elif not self.is_in_force():
            return None
        reconcile = exchange.origin.reconcile if exchange.origin else ""
        self.hits.setdefault(reconcile, []).append(now())
        self._run.is_disturbed = True
        return self._fault

    def is_in_force(self) -> bool:
        is_refusing = self._fault in ("409", "500") and 0 < len(self.hits) < _MOST_REFUSED
        has_failed = self._run.operator.pulse.setbacks != self._setbacks
        keeps_trying = any(
            len(times) > _TRIES_OF_THE_FRAMEWORK or times[-1] - times[0] > _LONGEST_TRYING
            for times in self.hits.values()
        )
        return is_refusing and not (has_failed or keeps_trying)


class WriteFault(Scenario):
    def __init__(
        self, lessons: Lessons, stage: int, action: Action, nth: int, fault: Fault
    ) -> None:
        which = f"`{action}`" + f" (number {nth})" * (nth > 1)
        super().__init__(lessons, f"{_WORDS[fault]} {which}, in {lessons.stages[stage]}.", stage)
        is_kill = fault.startswith("kill")
        self.sort = "killed" if is_kill else "failed write"
        self.problem = "half-done" if is_kill else "swallowed-error"
        self._where = action, nth, fault

    async def disturb(self, run: Run) -> None:
        run.sabotage(saboteur := _AtWrite(run, *self._where))
        await self.go_through(run, self.stage)
        if not saboteur.hits:  # the state may have been right a moment before this write
            await run.operator.ask("catch-up")
            await self.expect(run, self.stage)
        run.sabotage(None)
        if not saboteur.hits:
            raise Inconclusive

    def judge(self, run: Run, stage: int, differences: Sequence[Difference]) -> Symptom:
        """One line of the operator is one cause, whatever it leads to in each step."""
        found = super().judge(run, stage, differences)
        hit = (each.origin for each in run.journal.writes if each.fault and each.origin)
        places = {(found.problem, each.place) for each in hit if each.place}
        return dataclasses.replace(found, causes=found.causes | places)


class _Late(Scenario):
    """The operator hears of something late. If a restart puts that right, it never heard."""

    problem = "stale-cache"

    async def expect_in_the_end(self, run: Run) -> None:
        try:
            await self.expect(run, self.stage)
        except Wrong as wrong:
            if wrong.symptoms[0].problem != self.problem:
                raise
            differences = self.differences(run, self.stage, await run.snapshot())
            run.story_ends = len(run.journal.writes)
            run.operator.take_down()
            await run.settle(lambda state: not self.differences(run, self.stage, state))
            if self.differences(run, self.stage, await run.snapshot()) or not differences:
                raise
            raise Wrong(
                of_differences("missing-watch", self.stage, differences, (), run.secrets.hide)
            ) from None


class StaleCache(_Late):
    sort = "stale cache"

    def __init__(self, lessons: Lessons, stage: int, resource: str) -> None:
        text = f"The informer of {resource} was held back, in {lessons.stages[stage]}."
        super().__init__(lessons, text, stage)
        self._resource = resource

    async def disturb(self, run: Run) -> None:
        await run.operator.start()
        run.is_disturbed = True
        with run.line.holding(self._resource):
            await run.advance(self.stage, in_turn=False)
            started = changed = now()
            progress = None
            while now() - changed < _QUIET_WHILE_HELD and now() - started < _LONGEST_HOLD:
                await asyncio.sleep(0.05)
                pulse = await run.operator.ask()
                is_running = any(each.endswith("is running") for each in pulse.work)
                if progress != (progress := len(run.journal.writes)) or is_running:
                    changed = now()
        await run.operator.ask("catch-up")
        await self.expect_in_the_end(run)


class OtherOrder(_Late):
    sort = "reordered"

    def __init__(self, lessons: Lessons, stage: int) -> None:
        text = f"What the controllers only read came last, in {lessons.stages[stage]}."
        super().__init__(lessons, text, stage)

    async def disturb(self, run: Run) -> None:
        samples, run.is_disturbed = run.world.steps[self.stage].samples, True
        await run.apply(self.stage, [each for each in samples if each.is_reconciled])
        await run.settle(is_brief=True)
        await run.apply(self.stage, [each for each in samples if not each.is_reconciled])
        await self.expect_in_the_end(run)


class Down(Scenario):
    sort, problem = "down", "missed-change"

    def __init__(self, lessons: Lessons, stage: int) -> None:
        super().__init__(lessons, f"The operator was down through {lessons.stages[stage]}.", stage)

    async def disturb(self, run: Run) -> None:
        run.is_disturbed = True
        run.operator.take_down()
        await run.advance(self.stage)
        await run.operator.ask("catch-up")
        await self.expect(run, self.stage)


class Recreated(Scenario):
    sort, problem = "re-created", "old-uid"

    def __init__(self, lessons: Lessons, stage: int, *, is_down: bool) -> None:
        text = f"After {lessons.stages[stage]}, the samples were deleted and created again"
        super().__init__(lessons, text + " while the operator was down" * is_down + ".", stage)
        self._is_down = is_down

    async def disturb(self, run: Run) -> None:
        await self.go_through(run, self.stage)
        samples, run.is_disturbed = run.samples(reconciled=True), True
        if self._is_down:
            run.operator.take_down()
        await run.delete(self.stage, samples)
        # A finalizer keeps the name taken until the operator is back.
        if not (
            run.is_deleted(await run.snapshot()) or run.is_deleted(await run.settle(run.is_deleted))
        ):
            raise Inconclusive
        await run.apply(self.stage, samples)
        await run.operator.ask("catch-up")
        await self.expect(run, self.stage)

    def differences(self, run: Run, stage: int, state: State) -> list[Difference]:
        return without_new_uids(super().differences(run, stage, state))


def interruptions(lessons: Lessons, world: World, watched: list[str]) -> Iterator[Scenario]:
    steps = world.steps
    stages = range(len(steps) + lessons.can_delete)
    first = next(n for n, step in enumerate(steps) if any(s.is_reconciled for s in step.samples))
    for stage in (each for each in stages if each not in lessons.answered):
        if stage > 0:  # every run's operator starts after the first step
            yield Down(lessons, stage)
        if stage < len(steps) and len({each.is_reconciled for each in steps[stage].samples}) == 2:
            yield OtherOrder(lessons, stage)
        yield from (StaleCache(lessons, stage, each) for each in watched if stage >= first)
    if lessons.can_delete:
        yield from (Recreated(lessons, first, is_down=each) for each in (True, False))
    for stage in stages:
        seen: Counter[Action] = Counter()
        for action in lessons.actions[stage]:
            seen[action] += 1
            for fault in get_args(Fault) if seen[action] <= _REPEATS_TRIED else ():
                yield WriteFault(lessons, stage, action, seen[action], fault)
