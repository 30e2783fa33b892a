import sys
from functools import partial

import pytest
from click.testing import CliRunner

from benchmarks import plan, scenarios
from benchmarks.__main__ import main
from benchmarks.results import Measure, Results
from benchmarks.subjects.catalog import CACHE, SUBJECTS, Subject

CYCLES = partial(scenarios.queue, passes=1)


def impostor(name, program):
    return Subject(name, name, "python", (sys.executable, "-c", program), CACHE)


def test_subjects_that_fail_or_skip_work_are_reported_and_the_run_goes_on(stage):
    subjects = [
        impostor("crashes", "raise SystemExit('no such module')"),
        impostor(
            "cheats",
            "print('{}', flush=True); input(); print('{\"seen\": 7}', flush=True); input()",
        ),
        Subject("absent", "absent", "go", (stage.folder / "nothing",), CACHE),
        SUBJECTS["queue"],
    ]
    results = Results()
    jobs = [plan.Job("queue", subject, 1, CYCLES) for subject in subjects]
    plan.run(scenarios.Bench(stage, 60), jobs, 300, results)
    assert results.failure("queue", "crashes") == "exited: no such module"
    assert results.failure("queue", "cheats") == "reported seen=7 instead of 1000"
    assert "cannot start" in results.failure("queue", "absent")
    assert results.spread(Measure("queue", "queue", "cycle")).median > 0


def test_out_of_time_each_job_still_runs_once(stage):
    results = Results()
    job = plan.Job("queue", SUBJECTS["queue"], 3, CYCLES)
    plan.run(scenarios.Bench(stage, 60), [job], 300, results, seconds=0)
    assert len(results.samples[Measure("queue", "queue", "cycle")]) == 1
    assert results.cut_short == {("queue", "queue"): 1}


def test_a_subject_that_hangs_is_given_up_on(stage):
    results = Results()
    job = plan.Job("queue", impostor("hangs", "input()"), 3, CYCLES)
    plan.run(scenarios.Bench(stage, 0.1), [job], 300, results)
    assert results.failure("queue", "hangs") == "no answer in 0.1 s"


@pytest.mark.parametrize("name", ["projection", "reconcile"])
def test_our_subjects_prove_their_work(stage, name):
    bench = scenarios.Bench(stage, 60, idle_bytes={name: 0})
    figures = scenarios.churn(bench, SUBJECTS[name], pods=60, events=60, paced=10)
    assert figures.keys() == {"sync", "event", "resident", "paced"}
    assert min(figures.values()) > 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--pod", "no-such.json"], "cannot use no-such.json"),
        (["--write", "--only", "queue"], "--write needs the whole run"),
        (["--only", "queue", "--subject", "kopf"], "none of these subjects"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    result = CliRunner().invoke(main, arguments)
    assert result.exit_code != 0
    assert message in result.output
