"""Disturbances of a run that is at rest: a restart, and another way to the same spec."""

import asyncio
import dataclasses
from collections.abc import Iterator, Sequence

from informers.check.reference import Difference
from informers.check.relay import Exchange
from informers.check.run import Run
from informers.check.scenario import Lessons, Scenario, names_made_once, without_new_uids
from informers.check.states import State, are_numbered_alike
from informers.check.symptoms import Symptom, Wrong, of_differences, of_failure, symptom
from informers.objects.applied import HASH_PREFIX

_UNTIL_A_TIME_DIFFERS = 1.05
_AS_CHANGES = {
    ", and should be ": ", and was ",
    " should not exist": " has appeared",
    " is missing": " has gone",
}


class Restart(Scenario):
    sort = "restarted"

    def __init__(self, lessons: Lessons, stage: int) -> None:
        text = f"The operator was restarted when all was done, after {lessons.stages[stage]}."
        super().__init__(lessons, text, stage)

    async def play(self, run: Run) -> None:
        for stage in range(self.stage + 1):
            await self.go_through(run, stage)
        journal, changes = run.journal, run.reference.exact_changes
        at_rest, start = await run.settle(), len(journal.writes)
        # What changes in a second without a restart, and when the timers fire, is periodic work.
        await asyncio.sleep(_UNTIL_A_TIME_DIFFERS)
        await run.operator.ask("timers")
        before = await run.settle(is_brief=True)
        periodic = {each.spot for each in changes(at_rest, before)}
        routine = {journal.action(each) for each in journal.writes[start:]}
        run.is_disturbed, start = True, len(journal.writes)
        run.operator.take_down()
        after = await run.settle()
        writes = journal.writes[start:]
        has_measured = any(each.is_background for each in writes)
        differences = [
            each
            for each in changes(before, after)
            if each.spot not in periodic and not (has_measured and _is_a_varying_status(run, each))
        ]
        if differences:
            raise Wrong(self._judge_changes(run, differences, before, after))
        if failing := run.operator.pulse.failing:
            raise Wrong(of_failure(failing[0]))
        for write in (e for e in writes if journal.action(e) not in routine and not has_measured):
            if self._is_needless(run, write):
                raise Wrong(symptom("needless-write", journal.story(write), journal.action(write)))

    def _judge_changes(
        self, run: Run, differences: list[Difference], before: State, after: State
    ) -> Symptom:
        def is_time(each: Difference) -> bool:
            return "<time>" in str(each.item.leaves.get(each.spot[2]))

        if run.reference.changes(before, after):
            problem = "missing-watch"
        else:
            problem = "needless-write" if all(map(is_time, differences)) else "made-anew"
        found = of_differences(problem, self.stage, differences, (), run.secrets.hide)
        lines = found.lines
        for usual, after_a_restart in _AS_CHANGES.items():
            lines = [line.replace(usual, after_a_restart) for line in lines]
        return dataclasses.replace(found, lines=lines)

    def _is_needless(self, run: Run, write: Exchange) -> bool:
        """After a start, `ctx.apply` may need one write to learn that it changes nothing."""
        action, metadata = run.journal.action(write), write.sent.get("metadata") or {}
        is_applied = any(name.startswith(HASH_PREFIX) for name in metadata.get("annotations") or ())
        is_ignored = run.reference.ignored.touches(action.kind, action.name)
        is_query = action.subresource == "token"
        return write.has_landed and not (
            write.is_background or is_applied or is_ignored or is_query
        )


def _is_a_varying_status(run: Run, difference: Difference) -> bool:
    return difference.spot[2][:1] == ("status",) and run.reference.varies(*difference.spot)


class Direct(Scenario):
    """The operator is started last, so that even the generations are those of the other runs."""

    sort = "direct"

    def __init__(self, lessons: Lessons, stage: int, stepwise: Run) -> None:
        name, self._stepwise = lessons.stages[stage], stepwise
        text = f"{name} was reached through the steps before it, and also directly."
        super().__init__(lessons, text, stage)

    async def play(self, run: Run) -> None:
        run.is_disturbed = True
        for stage in range(self.stage + 1):
            await run.advance(stage)
        await self.expect(run, self.stage)

    def last_writes(self, run: Run) -> list[str]:
        """What is wrong is the state that the steps lead to, so their writes are shown."""
        return self._stepwise.journal.last_writes(self._stepwise.first_write.get(self.stage + 1))

    def differences(self, run: Run, stage: int, state: State) -> list[Difference]:
        if run.operator.pulse.answers:
            return []
        stepwise = run.reference.states[stage]
        found = without_new_uids(run.reference.changes(state, stepwise))
        names = names_made_once(run, state)
        # What is made once keeps its first values, and so does whatever copies them.
        first = {e.found for e in found if e.spot[:2] in names and e.spot[2]} - {None}
        return [
            each
            for each in found
            if not (each.spot[2] and (each.spot[:2] in names or each.found in first))
            and not _is_a_cleared_condition(each)
        ]

    def judge(self, run: Run, stage: int, differences: Sequence[Difference]) -> Symptom:
        problem = "leftover" if any(each.is_surplus for each in differences) else "stuck-field"
        found = of_differences(
            problem, stage, differences, run.operator.pulse.failing, run.secrets.hide
        )
        if _is_a_history(differences):
            fix = "These look like numbered revisions. If so, name them with --ignore."
            return dataclasses.replace(found, is_hint=True, fix=fix)
        return found


def _is_a_history(differences: Sequence[Difference]) -> bool:
    """Whether a further, numbered object holds what the first would hold after one step."""
    extra = [each.item for each in differences if each.is_surplus]
    return any(
        are_numbered_alike(item, each.item) and item.leaves.get(each.spot[2]) == each.right
        for item in extra
        for each in differences
        if each.spot[2] and each.right is not None
    )


def _is_a_cleared_condition(difference: Difference) -> bool:
    path = difference.spot[2]
    is_false = difference.item.leaves.get((*path[:3], "status")) == "False"
    return path[:2] == ("status", "conditions") and difference.right is None and is_false


def convergence(lessons: Lessons, run: Run) -> Iterator[Scenario]:
    """`run` is the first undisturbed one."""
    steps = range(run.deletion)
    yield from (Restart(lessons, stage) for stage in steps)
    yield from (Direct(lessons, stage, run) for stage in steps[1:] if stage not in lessons.answered)
