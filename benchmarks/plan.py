"""Which subjects go through which scenarios, at what size and how often."""

import math
import sys
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial

from benchmarks import growth, peers, real, scenarios
from benchmarks.operators import scenario as operators
from benchmarks.process import Failed
from benchmarks.results import Results
from benchmarks.scenarios import Bench, Figures
from benchmarks.subjects.catalog import SUBJECTS, Subject

PODS = 15_000
OPERATORS = ("operator", "go-operator", "bare-operator")
SCENARIOS = (
    "operator",
    "operator-large",
    "growth",
    "churn",
    "relabel",
    "scale",
    "relist",
    "idle",
    "queue",
    "real",
)
COMPARED = ("whole", "go-protobuf", "projection", "reconcile", "go-reconcile")
METADATA_ONLY = ("metadata", "go-metadata")
FAST = (*COMPARED, *METADATA_ONLY, "bare")
SLOW = ("go-json", "cloudcoil", "kubernetes", "kubernetes_asyncio", "kopf")


@dataclass(frozen=True)
class Job:
    scenario: str
    subject: Subject
    repeats: int
    run: Callable[[Bench, Subject], Figures] | None
    """None on the real API server, where all subjects are measured at once."""


def jobs(pods: int) -> list[Job]:
    """The whole run, with `pods` Pods in the main scenario and the others in proportion."""
    events, tenth = pods // 10 * 10, pods // 100 * 10
    churn = partial(scenarios.churn, pods=pods, events=events, paced=pods // 300 * 10)
    short_churn = partial(scenarios.churn, pods=tenth, events=pods // 500 * 10 or 10)
    relabel = partial(scenarios.relabel, pods=pods, events=events)
    scale = partial(scenarios.scale, pods=pods * 10, events=events)
    relist = partial(scenarios.relist, pods=pods, events=tenth)
    queue = partial(scenarios.queue, passes=pods // 30)
    table: list[tuple[str, Sequence[str], int, Callable[[Bench, Subject], Figures] | None]] = [
        ("operator", OPERATORS, 3, partial(operators.measure, apps=pods // 50)),
        ("operator-large", OPERATORS[:2], 1, partial(operators.measure, apps=pods // 5)),
        ("growth", ["growth"], 3, growth.measure),
        ("churn", COMPARED, 7, churn),
        ("churn", [*METADATA_ONLY, "bare"], 3, churn),
        ("relabel", ["whole", "projection", "go-protobuf"], 3, relabel),
        ("churn", ["timed"], 5, churn),
        ("scale", ["timed"], 5, scale),
        ("relist", ["whole", "go-protobuf"], 2, relist),
        ("idle", ["whole", "reconcile", "go-protobuf"], 3, scenarios.idle),
        ("queue", ["queue", "grouped-queue", "go-queue", "go-bare-queue"], 3, queue),
        ("churn", SLOW, 2, short_churn),
        ("real", FAST + SLOW, 3, None),
    ]
    return [
        Job(scenario, SUBJECTS[name], repeats, run)
        for scenario, names, repeats, run in table
        for name in names
    ]


def select(every: Sequence[Job], only: Collection[str], subjects: Collection[str]) -> list[Job]:
    """The jobs of these scenarios and subjects. Naming none means all."""
    return [
        job
        for job in every
        if (not only or job.scenario in only) and (not subjects or job.subject.name in subjects)
    ]


def set_up(bench: Bench, chosen: Sequence[Job], results: Results) -> None:
    """Installs the peers that are needed. The jobs of those that cannot be had count as failed."""
    for runtime, install in (("go", peers.build_go_peer), ("python", peers.install_python_peers)):
        if needing := [job for job in chosen if job.subject.runtime == runtime]:
            print(f"Setting up the {runtime} peers, which takes minutes once", file=sys.stderr)
            try:
                install()
                if runtime == "go":
                    bench.stage.add_protobuf(peers.GO_PEER)
            except Failed as error:
                results.failures |= {
                    (job.scenario, job.subject.name): str(error) for job in needing
                }


def run(
    bench: Bench, chosen: Sequence[Job], pods: int, results: Results, seconds: float = math.inf
) -> None:
    """Subjects take turns, so that a slow spell of the machine falls on all of them alike.

    Every job runs once. It is repeated only while that leaves the run within `seconds`.
    """
    deadline = time.monotonic() + seconds
    if together := [job for job in chosen if job.run is None]:
        subjects = [job.subject for job in together]
        with results.recording_failure("real", *(subject.name for subject in subjects)):
            started = time.monotonic()
            real.measure(bench, subjects, max(10, pods // 50), together[0].repeats, results)
            _show_progress("real", started, {})
    took: dict[tuple[str, str], float] = {}
    for turn in range(max(job.repeats for job in chosen)):
        for job in chosen:
            which, started = (job.scenario, job.subject.name), time.monotonic()
            if job.run is None or turn >= job.repeats or results.failure(*which):
                continue
            if turn and started + took[which] > deadline:
                results.cut_short.setdefault(which, turn)
                continue
            with results.recording_failure(*which):
                figures = job.run(bench, job.subject)
                results.add(*which, figures)
                _show_progress(f"{' '.join(which)} #{turn + 1}", started, figures)
            took[which] = time.monotonic() - started


def _show_progress(what: str, started: float, figures: Figures) -> None:
    shown = " ".join(f"{name}={figure:.5g}" for name, figure in figures.items())
    print(f"{time.monotonic() - started:5.1f} s  {what:28} {shown}", file=sys.stderr)
