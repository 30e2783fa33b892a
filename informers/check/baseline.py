"""The undisturbed run, and what can be wrong even there."""

import dataclasses
import itertools
import re
from collections.abc import Iterator

from informers.check.journal import Action
from informers.check.leaves import dotted, flatten
from informers.check.run import Run
from informers.check.scenario import Lessons, Scenario
from informers.check.states import OUTSIDE, Item, State, secret_values
from informers.check.symptoms import (
    Symptom,
    Wrong,
    failure_line,
    of_differences,
    of_failure,
    symptom,
)

_SHORTEST_NAMING_VALUE, _SHORTEST_PASSWORD = 3, 8


class Undisturbed(Scenario):
    """It has nothing to compare with, so it waits for rest after each stage."""

    def __init__(self, lessons: Lessons) -> None:
        super().__init__(lessons, "The steps were applied, and the samples deleted, with no fault.")

    async def play(self, run: Run) -> None:
        for stage in range(run.deletion + 1):
            await run.advance(stage)
            state = await run.settle()
            failing = run.operator.pulse.failing
            if stage < run.deletion and failing:
                await run.check_webhooks()
                raise Wrong(*map(of_failure, failing))
            self.lessons.answered.update([stage] * bool(run.operator.pulse.answers))
            run.states[stage] = state
        if any(stage == run.deletion for stage, _ in run.denied):
            return
        if any(each.is_sample and each.raw["metadata"].get("finalizers") for each in state):
            await run.delete(run.deletion, run.samples(reconciled=False))
            state = await run.settle() if run.samples(reconciled=False) else state
        if hung := [each for each in state if each.is_ending]:
            raise Wrong(_hung(run, hung[0]))
        if found := list(left_behind(run, state)):
            raise Wrong(*found)


def actions_of(run: Run) -> Iterator[tuple[int, list[Action]]]:
    writes, starts = run.journal.writes, [*run.first_write.values(), None]
    for stage, start, end in zip(run.first_write, starts, starts[1:], strict=False):
        kept = (e for e in writes[start:end] if not e.is_background and e.has_landed)
        yield stage, [run.journal.action(each) for each in kept]


def regenerated(run: Run) -> Iterator[Symptom]:
    """A random value in a Secret that a step replaces. That may be what the step asks for."""
    reference, hide = run.reference, run.secrets.hide
    steps = [run.states[stage] for stage in range(run.deletion) if stage in run.states]
    for stage, (before, after) in enumerate(itertools.pairwise(steps), 1):
        random = [
            each
            for each in reference.exact_changes(before, after)
            if each.spot[0] == "Secret" and each.spot[2][:1] == ("data",)
            if each.right and each.found and reference.varies(*each.spot)
        ]
        # A URL may change around a password that has stayed.
        values = [v for e in after if e.kind == "Secret" for v in secret_values(e.raw).values()]
        kept = [each for each in values if len(each) >= _SHORTEST_PASSWORD]
        if replaced := [e for e in random if not any(value in e.right for value in kept)]:
            step = run.world.steps[stage].name
            lines = [f"{e.item}: {dotted(e.spot[2])} gets a new value in {step}" for e in replaced]
            found = of_differences("made-anew", stage, replaced, (), hide)
            yield dataclasses.replace(found, lines=lines, is_hint=True)


def _hung(run: Run, item: Item) -> Symptom:
    pulse, finalizers = run.operator.pulse, ", ".join(item.raw["metadata"].get("finalizers", ()))
    lines = [f"{item} keeps the finalizer {finalizers}", *map(failure_line, pulse.failing)]
    is_answer = bool(pulse.answers) and not pulse.failing
    causes = frozenset(
        [("hung-deletion",), *(c for f in pulse.failing for c in of_failure(f).causes)]
    )
    return Symptom("hung-deletion", [*lines, *pulse.answers], causes, is_hint=is_answer)


def left_behind(run: Run, state: State) -> Iterator[Symptom]:
    """What has no sample's name may be shared by all of them, so it is only a hint."""
    for item in state:
        has_owner = any(not run.namer.is_gone(uid) for uid in item.owners)
        if not (item.is_sample or has_owner or run.reference.ignored(item.kind, item.name)):
            is_hint = not _belongs_to_a_sample(run, item)
            line = f"{item} is still there after the samples are deleted"
            yield symptom("left-behind", line, item.kind, is_hint, is_hint=is_hint)


def _belongs_to_a_sample(run: Run, item: Item) -> bool:
    samples = run.samples(reconciled=True)
    words = {each.name for each in samples}
    created = next((e for a, e in run.journal.created.items() if a.url == item.url), None)
    # An object that is named after a value and applied with `owned=False` is meant to be shared.
    if item.kind == OUTSIDE or (created and created.request.verb == "create"):
        values = (v for each in samples for v in flatten(each.body.get("spec")).values())
        words |= {v for v in values if isinstance(v, str) and len(v) >= _SHORTEST_NAMING_VALUE}
    words |= {each.replace("-", "_") for each in words}
    named = re.compile(rf"(?<![a-z0-9])({'|'.join(map(re.escape, words))})(?![a-z0-9])")
    is_generated = "*" in item.name or "<uid" in item.name
    labels = [v for path, v in item.leaves.items() if path[:2] == ("metadata", "labels")]
    labelled = {each.name for each in samples}.intersection(labels)
    return bool(item.owners or is_generated or labelled or named.search(item.name))
