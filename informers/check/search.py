"""The whole check: learn, disturb, repeat what looks wrong, and report each cause once."""

import asyncio
import itertools
import re
from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass

from informers.check.baseline import regenerated
from informers.check.convergence import convergence
from informers.check.drift import drifts
from informers.check.errors import CannotCheck
from informers.check.interruptions import interruptions
from informers.check.outside import Observe
from informers.check.processes import Launcher
from informers.check.reference import Ignored
from informers.check.report import Finding, Report, counts
from informers.check.samples import File
from informers.check.scenario import Scenario
from informers.check.symptoms import PROBLEMS, Symptom
from informers.check.trials import Baseline, Trial, attempt, learn
from informers.check.variations import Varied, variations
from informers.check.world import world_for
from informers.tasks import now
from informers.text import shorten

Progress = Callable[[str, int, int], None]
"""Takes what is going on, and how many of how many runs are done."""
DEFAULT_BUDGET = 300.0
_SIDE_BY_SIDE = 8
_PATIENCE, _PATIENCE_TO_CONFIRM = 0.6, 2.0
_CONTROL_RUNS, _REPEATS_OF_A_CAUSE = 2, 3
_LONGEST_LINE = 500
_PADDING = re.compile("x{20,}")
"""That of a long name."""
# A cause that several disturbances show is named after the first of them here.
_ORDER = (
    "undisturbed", "restarted", "direct", "down", "killed", "failed write", "stale cache",
    "reordered", "re-created", "drift", "varied",
)  # fmt: skip


@dataclass(frozen=True, kw_only=True)
class Options:
    ignored: Ignored
    observe: Observe | None
    budget: float
    fail_fast: bool
    replay: str | None


async def search(
    launcher: Launcher, files: Sequence[File], options: Options, progress: Progress
) -> Report:
    started = now()
    progress("Starting a control plane", 0, 0)
    try:
        async with world_for(launcher, files) as world:
            progress("Learning the right states", 0, 0)
            baseline = await learn(world, options.ignored, options.observe)
            report = await _Search(baseline, options, progress, started).run()
    except ExceptionGroup as group:
        first: Exception = group
        while isinstance(first, ExceptionGroup):
            first = first.exceptions[0]
        raise first from None
    report.seconds = round(now() - started, 1)
    return report


class _Search:
    def __init__(
        self, baseline: Baseline, options: Options, progress: Progress, started: float
    ) -> None:
        self._baseline, self._bench, self._options = baseline, baseline.bench, options
        self._progress, self._deadline = progress, started + options.budget
        self._report = Report(notes=baseline.notes)
        self._tried = Counter({"undisturbed": len(baseline.trials)})
        self._suspects: list[tuple[Trial, Symptom]] = []
        self._known: list[tuple[set[Hashable], Finding, bool]] = []
        self._repeats: Counter[Hashable] = Counter()
        self._optional: set[Hashable] = set()
        self._done = self._total = 0
        self._inconclusive: Counter[str] = Counter()
        self._has_controls = False

    async def run(self) -> Report:
        first, second = self._baseline.trials
        for symptom in first.symptoms:
            if any(symptom.causes & each.causes for each in second.symptoms):
                self._add(first, symptom)
            else:
                self._suspects.append((first, symptom))
        self._suspects += ((second, each) for each in second.symptoms)
        self._suspects += ((first, each) for each in regenerated(first.run))
        notes, run = self._report.notes, first.run
        notes += (f"A webhook denied {what}: {why}" for (_, what), why in run.denied.items())
        notes += (f"{self._baseline.lessons.stages[stage]} ends in Blocked or Terminal."
                  for stage in sorted(self._baseline.lessons.answered))  # fmt: skip
        if not all(len(each.run.states) >= run.deletion for each in (first, second)):
            await self._confirm()
            if not self._report.findings:
                raise CannotCheck("the steps fail in one undisturbed run, and not in the next")
            notes.append("Nothing was disturbed, as the steps do not work even without a fault.")
            self._report.log = self._hide(run.operator.log) if self._options.replay else ""
        elif self._options.replay:
            await self._replay(self._options.replay, await self._scenarios())
        else:
            await self._try_all(await self._scenarios())
        return self._finish()

    async def _scenarios(self) -> list[Scenario]:
        """The sorts take turns, so that a short budget still covers them all."""
        lessons, run, world = (
            self._baseline.lessons,
            self._baseline.trials[0].run,
            self._bench.world,
        )
        found = [
            *convergence(lessons, run),
            *drifts(lessons, run),
            *interruptions(lessons, world, sorted(run.journal.watched)),
            *await variations(lessons, world, run.states),
        ]
        found = list({each.id: each for each in found}.values())
        sorts = ([each for each in found if each.sort == sort] for sort in _ORDER)
        return [each for turn in itertools.zip_longest(*sorts) for each in turn if each]

    async def _try_all(self, scenarios: list[Scenario]) -> None:
        waiting, options = deque(scenarios), self._options
        self._total = len(waiting)
        workers = _SIDE_BY_SIDE if self._bench.is_isolated and not options.observe else 1

        def is_over() -> bool:
            return now() > self._deadline or (options.fail_fast and bool(self._report.findings))

        async def work() -> None:
            while waiting and not is_over():
                if options.fail_fast and any(not each.is_hint for _, each in self._suspects):
                    return
                self._note(await attempt(self._bench, waiting.popleft(), _PATIENCE))

        while waiting and not is_over():
            async with asyncio.TaskGroup() as tasks:
                for _ in range(workers):
                    tasks.create_task(work())
            await self._confirm()
        await self._confirm()
        if waiting:
            self._report.left_out = [f"{each.sort}: {each.text}" for each in waiting]
            is_late = now() > self._deadline
            why = f"The budget of {options.budget:g} s ran out" if is_late else "A finding came"
            self._report.notes.append(f"{why} before all was tried.")

    async def _replay(self, id: str, scenarios: list[Scenario]) -> None:
        wanted, trial = id.partition(".")[0], self._baseline.trials[0]
        if wanted != trial.scenario.id:
            scenario = next((each for each in scenarios if each.id == wanted), None)
            if scenario is None:
                raise CannotCheck(f"these steps lead to no run {id!r}: check them without a replay")
            self._suspects.clear()
            self._report.findings.clear()
            self._report.hints.clear()
            self._note(trial := await attempt(self._bench, scenario, _PATIENCE_TO_CONFIRM))
        await self._confirm()
        self._report.log = self._hide(trial.run.operator.log)

    def _note(self, trial: Trial) -> None:
        self._done += 1
        self._tried[trial.scenario.sort] += trial.is_conclusive
        self._inconclusive.update([trial.scenario.sort] * (not trial.is_conclusive))
        self._suspects += ((trial, each) for each in trial.symptoms)
        self._optional.update(_removed_by_a_choice(trial))
        self._progress("Disturbing", self._done, self._total)

    async def _confirm(self) -> None:
        """Each cause must show again, with nothing else running, after more undisturbed runs."""
        suspects, self._suspects = self._suspects, []
        suspects.sort(key=lambda each: (each[1].is_hint, _ORDER.index(each[0].scenario.sort)))
        for trial, symptom in suspects:
            if self._merge(trial, symptom) or (self._options.fail_fast and self._report.findings):
                continue
            if symptom.is_hint:
                self._add(trial, symptom)
            elif min(self._repeats[each] for each in symptom.causes) < _REPEATS_OF_A_CAUSE:
                self._progress("Repeating a finding", self._done, self._total)
                self._repeats.update(symptom.causes)
                await self._learn_more()
                again = await attempt(self._bench, trial.scenario, _PATIENCE_TO_CONFIRM)
                self._tried["repeated"] += 1
                same = [each for each in again.symptoms if each.causes & symptom.causes]
                if same and not self._merge(again, same[0]):
                    self._add(again, same[0])

    async def _learn_more(self) -> None:
        lessons, states = self._baseline.lessons, self._bench.reference.states
        if not self._has_controls and len(states) >= len(self._bench.world.steps):
            self._has_controls = True
            for _ in range(_CONTROL_RUNS):
                await attempt(self._bench, Scenario(lessons, ""), _PATIENCE_TO_CONFIRM)
                self._tried["undisturbed"] += 1

    def _merge(self, trial: Trial, symptom: Symptom) -> bool:
        for causes, finding, is_hint in self._known:
            if causes & symptom.causes and (symptom.is_hint or not is_hint):
                text = self._hide(trial.scenario.text)
                is_news = not finding.id.startswith("undisturbed")
                if is_news and text not in (finding.disturbance, *finding.also):
                    finding.also.append(text)
                is_alike = trial.scenario.sort == "drift" or symptom.problem == finding.problem
                causes.update(symptom.causes if is_alike else ())
                return True
        return False

    def _add(self, trial: Trial, symptom: Symptom) -> None:
        summary, fix = PROBLEMS[symptom.problem]
        id = trial.scenario.id
        taken = sum(each.id.partition(".")[0] == id for _, each, _ in self._known)
        at_home = trial.run.namer.at_home
        finding = Finding(
            id=id + f".{taken + 1}" * bool(taken),
            problem=symptom.problem,
            summary=summary,
            disturbance=self._hide(trial.scenario.text),
            writes=[shorten(self._hide(each), _LONGEST_LINE) for each in trial.writes],
            differences=[
                shorten(self._hide(at_home(each)), _LONGEST_LINE) for each in symptom.lines
            ],
            fix=symptom.fix or fix,
        )
        self._known.append((set(symptom.causes), finding, symptom.is_hint))
        (self._report.hints if symptom.is_hint else self._report.findings).append(finding)

    def _hide(self, text: str) -> str:
        return _PADDING.sub("xxx...", self._bench.secrets.hide(text))

    def _finish(self) -> Report:
        report = self._report
        for causes, finding, _ in self._known:
            if causes <= self._optional and finding in report.findings:
                report.findings.remove(finding)
                report.hints.append(finding)
        if self._inconclusive:
            report.notes.append(
                "Not counted, as the server refused the value or the write did not recur: "
                f"{counts(self._inconclusive)}."
            )
        report.tried = {
            name: self._tried[name] for name in (*_ORDER, "repeated") if self._tried[name]
        }
        report.notes = [self._hide(each) for each in report.notes]
        return report


def _removed_by_a_choice(trial: Trial) -> Iterator[Hashable]:
    """What a field such as `deletionPolicy` can have removed is kept on purpose."""
    run, scenario = trial.run, trial.scenario
    if isinstance(scenario, Varied) and scenario.change.is_a_choice and run.deletion in run.states:
        end = run.states[run.deletion]
        remaining = {(each.kind, each.name) for each in end}
        removed = {each.kind for each in run.states[0] if (each.kind, each.name) not in remaining}
        kept = {each.kind for each in end if not (each.is_inherited or each.is_sample)}
        yield from (("left-behind", kind, False) for kind in removed - kept)
