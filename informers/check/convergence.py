"""Disturbances of a run that is at rest: a restart, drift, and another way to the same spec."""

import asyncio
import base64
import dataclasses
import re
from collections.abc import Iterator, Sequence
from typing import Any

from informers.check.admin import Refused
from informers.check.leaves import Path, dotted, flatten, locate
from informers.check.readiness import has_ended, is_in_motion
from informers.check.reference import Difference
from informers.check.relay import Exchange
from informers.check.run import Run
from informers.check.scenario import (
    Inconclusive,
    Lessons,
    Scenario,
    is_made_once,
    without_new_uids,
)
from informers.check.states import MADE_ANEW, OUTSIDE, Item, State
from informers.check.symptoms import Symptom, Wrong, of_differences, of_failure, symptom
from informers.objects.applied import HASH_PREFIX

_UNTIL_A_TIME_DIFFERS = 1.05
_EDITS_OF_A_CHILD = 4
# Editing the field that identifies an item adds another, which is not the operator's to remove.
_EDITED_IN_A_LIST = ("image", "value", "targetPort")
_NOT_EDITED = ("apiVersion", "kind", "metadata", "status", "type", "immutable", "roleRef")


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
        found = of_differences(problem, differences, (), run.secrets.hide)
        lines = [line.replace(", and should be ", ", and was ") for line in found.lines]
        lines = [line.replace(" should not exist", " has appeared") for line in lines]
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

    def __init__(self, lessons: Lessons, stage: int) -> None:
        name = lessons.stages[stage]
        text = f"{name} was reached through the steps before it, and also directly."
        super().__init__(lessons, text, stage)

    async def play(self, run: Run) -> None:
        run.is_disturbed = True
        for stage in range(self.stage + 1):
            await run.advance(stage)
        await self.expect(run, self.stage)

    def differences(self, run: Run, stage: int, state: State) -> list[Difference]:
        if run.operator.pulse.answers:
            return []
        stepwise = run.reference.states[stage]
        found = without_new_uids(run.reference.changes(state, stepwise))
        once = [each for each in state if is_made_once(run, each)]
        names = {(each.kind, run.reference.name_of(each.kind, each.name)) for each in once}
        # What is made once keeps its first values, and so does whatever copies them.
        first = {e.found for e in found if e.spot[:2] in names and e.spot[2]} - {None}
        return [
            each
            for each in found
            if not (each.spot[2] and (each.spot[:2] in names or each.found in first))
            and not _is_a_cleared_condition(each)
        ]

    def judge(self, run: Run, stage: int, differences: Sequence[Difference]) -> Symptom:
        is_extra = any(not each.spot[2] and each.found > each.right for each in differences)
        problem = "leftover" if is_extra else "stuck-field"
        found = of_differences(problem, differences, run.operator.pulse.failing, run.secrets.hide)
        if _is_a_history(differences):
            fix = "These look like numbered revisions. If so, name them with --ignore."
            return dataclasses.replace(found, is_hint=True, fix=fix)
        return found


def _is_a_history(differences: Sequence[Difference]) -> bool:
    """Whether a further, numbered object holds what the first would hold after one step."""
    extra = [each.item for each in differences if not each.spot[2] and each.found > each.right]
    return any(
        _are_numbered_alike(item, each.item) and item.leaves.get(each.spot[2]) == each.right
        for item in extra
        for each in differences
        if each.spot[2] and each.right is not None
    )


def _are_numbered_alike(one: Item, other: Item) -> bool:
    stems = {(each.kind, re.sub(r"\d+$", "#", each.name)) for each in (one, other)}
    return len(stems) == 1 and one.name != other.name


def _is_a_cleared_condition(difference: Difference) -> bool:
    path = difference.spot[2]
    is_false = difference.item.leaves.get((*path[:3], "status")) == "False"
    return path[:2] == ("status", "conditions") and difference.right is None and is_false


class Drift(Scenario):
    sort, problem = "drift", "unhealed-drift"

    def __init__(self, lessons: Lessons, stage: int, kind: str, name: str, path: Path) -> None:
        what = (
            f"{dotted(path)} of {kind} {name} was edited" if path else f"{kind} {name} was deleted"
        )
        super().__init__(lessons, f"{what}, after {lessons.stages[stage]}.", stage)
        self._kind, self._name, self._path = kind, name, path

    async def play(self, run: Run) -> None:
        for stage in range(self.stage + 1):
            await self.go_through(run, stage)
        await run.operator.ask("catch-up")
        at_rest = await run.settle(
            lambda state: not any(is_in_motion(e.raw) for e in state if e.raw)
        )
        children = self._children(run, at_rest)
        if not children:
            raise Inconclusive
        child, path, run.is_disturbed = children[0], self._path, True
        await self._tamper(run, child)

        def wrong(state: State) -> list[Difference]:
            spot, alike = (self._kind, self._name, path), self._children(run, state)
            same = [each for each in alike if each.uid == child.uid]
            if not path:
                count = len(alike) - len(same)
                return [Difference(spot, len(children), count, child)] * (count < len(children))
            values = (each.leaves.get(path) for each in same)
            return [
                Difference(spot, child.leaves[path], v, child)
                for v in values
                if v != child.leaves[path]
            ]

        differences = wrong(await run.settle(lambda state: not wrong(state)))
        pulse = run.operator.pulse
        if differences:
            found = of_differences(self.problem, differences, pulse.failing, run.secrets.hide)
            causes = found.causes | {("drift", self._kind, self._name)}
            # An object without an owner is not a child, and a finished Job need not run again.
            is_hint = bool(pulse.answers) or not child.owners or has_ended(child.raw)
            raise Wrong(dataclasses.replace(found, causes=causes, is_hint=is_hint))
        if pulse.failing:
            raise Wrong(of_failure(pulse.failing[0]))

    def _children(self, run: Run, state: State) -> list[Item]:
        alike = (each for each in state if each.kind == self._kind and not each.is_sample)
        return [e for e in alike if run.reference.name_of(e.kind, e.name) == self._name]

    async def _tamper(self, run: Run, child: Item) -> None:
        try:
            if not self._path:
                await run.world.admin.delete(child.url)
                return
            if (found := locate(child.raw, self._path)) is None:
                raise Inconclusive
            steps, value = found
            pointer = "".join("/" + str(s).replace("~", "~0").replace("/", "~1") for s in steps)
            is_encoded = child.kind == "Secret" or self._path[0] == "binaryData"
            edited = base64.b64encode(b"edited").decode() if is_encoded else _edited(value)
            change = {"op": "replace", "path": pointer, "value": edited}
            await run.world.admin.patch(child.url, [change])
        except Refused:
            raise Inconclusive from None


def _edited(value: Any) -> Any:
    return not value if isinstance(value, bool) else value + ("x" if isinstance(value, str) else 1)


def convergence(lessons: Lessons, run: Run) -> Iterator[Scenario]:
    """`run` is the first undisturbed one."""
    steps = range(run.deletion)
    yield from (Restart(lessons, stage) for stage in steps)
    settled = [stage for stage in steps if stage not in lessons.answered]
    yield from (Direct(lessons, stage) for stage in settled if stage > 0)
    done = set()
    for stage in reversed(settled):
        for child in run.states[stage]:
            group = child.kind, run.reference.name_of(child.kind, child.name)
            is_child = not (child.is_sample or child.kind == OUTSIDE)
            is_new = group not in done and not run.reference.ignored(child.kind, child.name)
            done.add(group)
            if is_child and is_new and not _is_superseded(child, run.states[stage], run.states[0]):
                for path in [(), *_editable(run, child)]:
                    yield Drift(lessons, stage, *group, path)


def _is_superseded(child: Item, state: State, first: State) -> bool:
    """An old revision need not come back. If it is none, its newer sibling stands in for it."""
    old = {each.uid for each in first}
    newer = (each for each in state if each.uid not in old)
    return child.uid in old and any(_are_numbered_alike(child, each) for each in newer)


def _editable(run: Run, child: Item) -> list[Path]:
    """Some of the fields that the operator has set, from as many different parts as it can."""
    if is_made_once(run, child) or child.kind in ("Pod", "Job"):
        return []
    parts: dict[Path, list[Path]] = {}
    for write in run.journal.writes:
        if write.answer.get("metadata", {}).get("uid") == child.uid and not write.is_background:
            for path in flatten(write.sent):
                path = ("data", *path[1:]) if path[0] == "stringData" else path
                if _may_edit(run, child, path) and path not in parts.setdefault(path[:2], []):
                    parts[path[:2]].append(path)
    ranked = sorted(
        (rank, n, p) for n, ps in enumerate(parts.values()) for rank, p in enumerate(ps)
    )
    return [path for _, _, path in ranked[:_EDITS_OF_A_CHILD]]


def _may_edit(run: Run, child: Item, path: Path) -> bool:
    is_in_a_list = any(each.startswith("[") for each in path)
    where = child.kind, child.name, path
    return not (
        path not in child.leaves
        or path == MADE_ANEW
        or (path[0] in _NOT_EDITED and path[:2] != ("metadata", "annotations"))
        or "matchLabels" in path
        or path[-3:-1] == ("metadata", "labels")
        or (is_in_a_list and path[-1] not in _EDITED_IN_A_LIST)
        or any(mark in str(child.leaves[path]) for mark in ("<time>", "<uid"))
        or "informers/" in path[-1]
        or run.reference.varies(*where)
        or run.reference.ignored(*where)
    )
