"""The command line behind `make bench`."""

import dataclasses
import signal
import sys
import tempfile
import time
from pathlib import Path

import click

from benchmarks import chart, plan, report
from benchmarks.process import ROOT, SAMPLE_POD, Failed
from benchmarks.replay.control import Stage
from benchmarks.results import Results
from benchmarks.scenarios import Bench
from benchmarks.subjects.catalog import SUBJECTS


@click.command(context_settings={"show_default": True})
@click.option("--only", multiple=True, type=click.Choice(plan.SCENARIOS), help="Run this scenario.")
@click.option("--subject", multiple=True, type=click.Choice(SUBJECTS), help="Run this subject.")
@click.option(
    "--pods",
    type=click.IntRange(300, 50_000),
    default=plan.PODS,
    help="Pods in the main scenario. The other sizes follow.",
)
@click.option("--repeats", type=click.IntRange(1, 50), help="Samples of each figure, not 2 to 7.")
@click.option(
    "--minutes",
    type=click.FloatRange(0),
    default=30,
    help="After set-up, take fewer samples rather than run for longer than this.",
)
@click.option(
    "--patience",
    type=click.FloatRange(1, 3600),
    default=100,
    help="Seconds that one step may take before its subject has failed.",
)
@click.option(
    "--pod",
    type=click.Path(path_type=Path),
    default=SAMPLE_POD,
    show_default="benchmarks/pod.json",
    help="A running Pod of a Deployment, as JSON with managedFields, to model all others on.",
)
@click.option("--write", is_flag=True, help="Rewrite the figures and chart of docs/performance.md.")
def main(
    only: tuple[str, ...],
    subject: tuple[str, ...],
    pods: int,
    repeats: int | None,
    minutes: float,
    patience: float,
    pod: Path,
    write: bool,
) -> None:
    """Measure informers beside its peers. Exits with 1 if a subject failed, but not for a miss."""
    if sys.platform != "linux":
        raise click.ClickException("the benchmarks read /proc, so they need Linux")
    if write and (only or subject):
        raise click.UsageError("--write needs the whole run, without --only or --subject")
    jobs = plan.select(plan.jobs(pods), only, subject)
    if not jobs:
        raise click.UsageError("none of these subjects takes part in these scenarios")
    jobs = [dataclasses.replace(job, repeats=repeats or job.repeats) for job in jobs]
    results = Results()
    try:
        with tempfile.TemporaryDirectory(prefix="informers-bench-") as folder:
            bench = Bench(Stage(Path(folder), pod), patience)
            plan.set_up(bench, jobs, results)
            started = time.monotonic()
            plan.run(bench, jobs, pods, results, minutes * 60)
        click.echo(f"Measured in {time.monotonic() - started:.0f} s\n", err=True)
        figures = report.markdown(results, pods)
        click.echo(figures)
        if write:
            report.rewrite(ROOT / "docs" / "performance.md", figures)
            (ROOT / "docs" / "performance.svg").write_text(chart.svg(results), encoding="utf-8")
    except Failed as error:
        raise click.ClickException(str(error)) from None
    sys.exit(1 if results.failures else 0)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that children are stopped too
    main()
