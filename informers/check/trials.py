"""Play one scenario in a run of its own, and learn from the undisturbed ones."""

import asyncio
import dataclasses
import json
from dataclasses import dataclass

from informers.check.admin import NAMESPACES
from informers.check.baseline import Undisturbed, actions_of
from informers.check.errors import CannotCheck
from informers.check.leaks import Secrets
from informers.check.leaves import flatten
from informers.check.outside import Observe, look
from informers.check.reference import Ignored, Reference
from informers.check.run import Bench, Run, running
from informers.check.samples import Step
from informers.check.scenario import Inconclusive, Lessons, Scenario
from informers.check.symptoms import Symptom, Wrong
from informers.check.world import World
from informers.objects.builtin_kinds import BUILTIN_KINDS
from informers.objects.resource import describe_kind

_PATIENCE_TO_LEARN = 0.6
_UNTIL_THE_CLOCK_DIFFERS = 1.1


@dataclass
class Trial:
    scenario: Scenario
    run: Run
    symptoms: list[Symptom]
    writes: list[str]
    is_conclusive: bool


async def attempt(bench: Bench, scenario: Scenario, patience: float) -> Trial:
    symptoms: list[Symptom] = []
    is_conclusive = True
    async with running(bench, patience) as run:
        try:
            await scenario.play(run)
        except Wrong as wrong:
            symptoms += wrong.symptoms
        except Inconclusive:
            is_conclusive = False
        effects = await run.side_effects(reads_are_hints=scenario.reads_are_hints)
        if any(each.problem == "undeclared-permission" and not each.is_hint for each in effects):
            symptoms = []  # they follow from that
        distinct = {each.causes: each for each in reversed([*effects, *symptoms])}
        return Trial(
            scenario, run, [*reversed(distinct.values())], scenario.last_writes(run), is_conclusive
        )


@dataclass
class Baseline:
    bench: Bench
    lessons: Lessons
    trials: list[Trial]
    notes: list[str]


async def learn(world: World, ignored: Ignored, observe: Observe | None) -> Baseline:
    """Run the steps twice with no fault: in namespaces of their own, if the operator allows it."""
    samples = [each for step in world.steps for each in step.samples]
    if not any(each.is_reconciled for each in samples):
        kinds = ", ".join(dict.fromkeys(each.kind for each in world.declared.sources))
        raise CannotCheck(f"no sample is of a kind that the operator reconciles ({kinds})")
    home = next((each.namespace for each in samples if each.namespace), "default")
    original, notes = await look(observe) if observe else {}, list[str]()

    async def twice(world: World, is_isolated: bool) -> Baseline:
        parts = Reference(ignored), Secrets(world.steps), home, is_isolated, observe, original
        return await _twice(Bench(world, *parts), notes)

    if (why := _why_not_isolated(world, home)) is None:
        baseline = await twice(_without_namespaces(world), True)
        if (why := _what_went_beyond(baseline, home)) is None:
            return baseline
    notes.append(f"Runs went one at a time, as {why}.")
    baseline = await twice(world, False)
    named = json.dumps([each.body for each in samples])
    if missing := {
        n for n in baseline.trials[0].run.journal.missing_namespaces if f'"{n}"' in named
    }:
        for name in missing:
            await world.admin.add_namespace(name)
        notes.append(f"Created the namespaces that the samples name: {', '.join(sorted(missing))}.")
        baseline = await twice(world, False)
    first = baseline.trials[0]
    if not first.run.operator.has_started and first.symptoms[0].problem == "exception":
        raise CannotCheck(f"the operator does not start: {first.symptoms[0].lines[0]}")
    if first.run.denied and not first.run.samples(reconciled=True):
        (_, sample), why = next(iter(first.run.denied.items()))
        raise CannotCheck(f"a webhook denies {sample}, which leaves nothing to check: {why}")
    return baseline


async def _twice(bench: Bench, notes: list[str]) -> Baseline:
    lessons = Lessons([*(step.name for step in bench.world.steps), "the deletion"])
    scenario = Undisturbed(lessons)
    async with asyncio.TaskGroup() as tasks:
        first = tasks.create_task(attempt(bench, scenario, _PATIENCE_TO_LEARN))
        await asyncio.sleep(_UNTIL_THE_CLOCK_DIFFERS)
        if bench.observe or not bench.is_isolated:
            await first
        second = tasks.create_task(attempt(bench, scenario, _PATIENCE_TO_LEARN))
    trials, run = [first.result(), second.result()], first.result().run
    for trial in trials:
        for stage, state in trial.run.states.items():
            bench.reference.learn(stage, state)
    bench.reference.learn_created(*(each.run.journal.names_created() for each in trials))
    lessons.actions.update(actions_of(run))
    lessons.denied.update(run.denied)
    is_hung = any(each.problem == "hung-deletion" for each in trials[0].symptoms)
    is_denied = any(stage == run.deletion for stage, _ in run.denied)
    lessons.can_delete = run.deletion in run.states and not (is_hung or is_denied)
    return Baseline(bench, lessons, trials, notes)


def _why_not_isolated(world: World, home: str) -> str | None:
    if world.declared.reaches_elsewhere:
        return "the operator has children in other places"
    for sample in (each for step in world.steps for each in step.samples):
        is_bare_home = sample.kind == NAMESPACES and sample.body["metadata"] == {"name": home}
        if is_bare_home and not sample.is_reconciled:
            continue
        if sample.namespace != home:
            return "the samples are not all in one namespace"
        leaves = flatten({**sample.body, "metadata": None}).items()
        if any(value == home and "namespace" in "".join(path).lower() for path, value in leaves):
            return f"{sample} refers to its namespace by name"
    return None


def _what_went_beyond(baseline: Baseline, home: str) -> str | None:
    """Why runs cannot be side by side after all. Any trouble may come from their being so."""
    world = baseline.bench.world
    built_in = (describe_kind(api, kind, None, None) for api, kind in BUILTIN_KINDS)
    namespaced = {(each.group, each.plural) for each in built_in if each.namespaced}
    for spec in (crd["spec"] for crd in world.crds if crd["spec"]["scope"] == "Namespaced"):
        namespaced.add((spec["group"], spec["names"]["plural"]))
    for trial in baseline.trials:
        run, read = trial.run, trial.run.journal.namespaces_read
        if run.journal.namespaces_written - {run.namespace}:
            return "the operator writes outside the samples' namespace"
        if home in read or read.get("", set()) & namespaced:
            return "the operator reads beyond the namespace that it is given"
        if run.denied or any(each.problem == "exception" for each in trial.symptoms):
            return "the steps failed when two ran at once"
    return None


def _without_namespaces(world: World) -> World:
    steps = [Step(s.name, [e for e in s.samples if e.kind != NAMESPACES]) for s in world.steps]
    return dataclasses.replace(world, steps=[step for step in steps if step.samples])
