"""What every disturbance shares: going through the stages, and comparing after each."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field

from informers.check.journal import Action
from informers.check.outside import is_a_second
from informers.check.reference import Difference
from informers.check.run import Run
from informers.check.states import MADE_ANEW, Item, State
from informers.check.symptoms import Symptom, Wrong, of_differences, of_failure


class Inconclusive(Exception):
    """The disturbance could not be brought about in this run."""


@dataclass
class Lessons:
    """What the first undisturbed run tells, besides the right states."""

    stages: list[str]
    """The name of each."""
    actions: dict[int, list[Action]] = field(default_factory=dict)
    denied: set[tuple[int, str]] = field(default_factory=set)
    answered: set[int] = field(default_factory=set)
    """The stages that end in `Blocked` or `Terminal`, where children may stay as they were."""
    can_delete: bool = True


class Scenario:
    sort = "undisturbed"
    problem = "exception"
    """What a wrong state means after this disturbance."""
    reads_are_hints = False

    def __init__(self, lessons: Lessons, text: str, stage: int = -1) -> None:
        self.lessons, self.text, self.stage = lessons, text, stage

    @property
    def id(self) -> str:
        return f"{self.sort.split()[0]}-{hashlib.sha256(self.text.encode()).hexdigest()[:6]}"

    async def play(self, run: Run) -> None:
        """Raises `Wrong` at the first stage that ends in a wrong state."""
        for stage in range(run.deletion + self.lessons.can_delete):
            if stage == self.stage:
                await self.disturb(run)
                if not run.is_observed:  # all else is in the state, which has just been right
                    return
            else:
                await self.go_through(run, stage)

    async def disturb(self, run: Run) -> None:
        """Take the run through `self.stage`."""
        raise NotImplementedError

    async def go_through(self, run: Run, stage: int) -> None:
        await run.advance(stage)
        await self.expect(run, stage)

    async def expect(self, run: Run, stage: int) -> None:
        if run.denied.keys() != {each for each in self.lessons.denied if each[0] <= stage}:
            raise Inconclusive
        state = await run.settle(lambda state: not self.differences(run, stage, state))
        differences, failing = self.differences(run, stage, state), run.operator.pulse.failing
        if not (run.is_disturbed or failing):
            run.reference.learn(stage, state)
        elif differences:
            raise Wrong(self.judge(run, stage, differences))
        elif failing:
            raise Wrong(of_failure(failing[0]))
        run.states[stage] = state

    def differences(self, run: Run, stage: int, state: State) -> list[Difference]:
        return run.reference.differences(stage, state)

    def judge(self, run: Run, stage: int, differences: Sequence[Difference]) -> Symptom:
        counts = [each for each in differences if not each.spot[2]]
        if stage == run.deletion and (hung := [e for e in counts if e.item.is_ending and e.found]):
            problem, differences = "hung-deletion", hung  # its children only wait for it
        elif any(map(_is_one_too_many, counts)) and self.problem != "stale-cache":
            problem = "duplicate"
        else:
            problem = self.problem
        failing = run.operator.pulse.failing
        return of_differences(problem, stage, differences, failing, run.secrets.hide)

    def last_writes(self, run: Run) -> list[str]:
        return run.journal.last_writes(run.story_ends)


def _is_one_too_many(count: Difference) -> bool:
    return count.is_surplus and (count.right > 0 or is_a_second(count.item))


def is_made_once(run: Run, item: Item) -> bool:
    metadata = item.raw.get("metadata", {})
    plural = item.url.rpartition("/")[0].rpartition("/")[2]
    return (plural, metadata.get("namespace", ""), metadata.get("name")) in run.operator.made_once


def names_made_once(run: Run, state: State) -> set[tuple[str, str]]:
    once = (each for each in state if is_made_once(run, each))
    return {(each.kind, run.reference.name_of(each.kind, each.name)) for each in once}


def without_new_uids(differences: list[Difference]) -> list[Difference]:
    return [each for each in differences if each.spot[2] != MADE_ANEW]
