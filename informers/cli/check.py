"""`informers check`: hunt for an operator's bugs."""

import contextlib
import json
import logging
import sys
import traceback
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import click
import msgspec

from informers.cli.commands import async_command
from informers.cli.loading import import_function
from informers.cli.setups import Setup, SetupCommand
from informers.errors import InformersError, UsageError
from informers.objects.secrets import SeenSecrets
from informers.text import printable

if TYPE_CHECKING:
    from informers.check import Report
    from informers.check.outside import Observe
    from informers.check.search import Progress

_FOUND_BUGS = 1


class _CouldNotCheck(click.ClickException):
    exit_code = 2


class _CheckCommand(SetupCommand):
    """Status 1 means findings, so every failure of the command itself exits with 2."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _failing_with_2():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _failing_with_2():
            return super().invoke(ctx)

    def importing(
        self, ctx: click.Context, values: Mapping[str, Any]
    ) -> contextlib.AbstractContextManager[object]:
        return _importing()


@contextlib.contextmanager
def _importing() -> Iterator[None]:
    from informers.check.confinement import without_a_cluster

    refusals: list[str] = []
    try:
        with contextlib.redirect_stdout(sys.stderr), without_a_cluster(refusals.append):
            yield
    finally:
        if refusals:
            raise click.ClickException(refusals[0]) from None


@contextlib.contextmanager
def _failing_with_2() -> Iterator[None]:
    try:
        yield
    except (click.UsageError, click.exceptions.Exit, click.Abort):
        raise
    except (click.ClickException, InformersError) as error:
        raise _CouldNotCheck(str(error)) from None
    except Exception:
        raise _CouldNotCheck(traceback.format_exc().rstrip()) from None


@click.command(cls=_CheckCommand)
@click.argument("setup", metavar="MODULE:setup")
@click.argument("steps", metavar="STEP.yaml...", nargs=-1, required=True)
@click.option(
    "--ignore",
    metavar="KIND[/NAME][:PATH]",
    multiple=True,
    help="What is meant to differ, such as WebApp:status.revision. Repeatable.",
)
@click.option(
    "--observe", metavar="MODULE:function", help="Compare what this returns too: the world outside."
)
@click.option(
    "--budget",
    metavar="SECONDS",
    default=300.0,
    show_default=True,
    help="Begin no further disturbance after this long.",
)
@click.option("--fail-fast", is_flag=True, help="Stop at the first finding.")
@click.option("--replay", metavar="ID", help="Make only this finding's run, and show its log.")
@click.option(
    "-o", "--output", type=click.Choice(["text", "json"]), default="text", show_default=True
)
def check(
    setup: Setup,
    steps: tuple[str, ...],
    ignore: tuple[str, ...],
    observe: str | None,
    budget: float,
    fail_fast: bool,
    replay: str | None,
    output: str,
) -> None:
    """Hunt for an operator's bugs, on a control plane of its own.

    Each file is a step, and at the end the samples are deleted. Exits with 0 if it finds no bug,
    1 if it finds some, and 2 if it could not check.
    """
    from informers.check.checking import options_for  # `informers --help` needs none of this
    from informers.check.processes import launching
    from informers.check.samples import read_files
    from informers.check.search import search

    options = options_for(
        ignore, _observer(observe) if observe else None, budget, fail_fast, replay
    )
    files = read_files(steps)
    click.echo(
        "The cluster is a local one, but the operator's calls to anything else are real.", err=True
    )

    @async_command
    async def run() -> int:
        # The only manager in this process is the simulated node's, which is not the user's concern.
        logging.getLogger("informers.manager").setLevel(logging.ERROR)
        with contextlib.redirect_stdout(sys.stderr), _progress_bar() as progress:
            try:
                report = await search(launcher, files, options, progress)
            except InformersError as error:
                lines = SeenSecrets().hide(str(error)).splitlines()
                raise click.ClickException("\n".join(map(printable, lines))) from None
        _print(report, output)
        return _FOUND_BUGS if report.findings else 0

    with launching(setup) as launcher:
        run()


def _observer(reference: str) -> "Observe":
    module, _, name = reference.rpartition(":")
    if not (module and name):
        raise UsageError(f"--observe takes MODULE:function, not {reference!r}")
    with _importing():
        return import_function(reference, module, name)


@contextlib.contextmanager
def _progress_bar() -> "Iterator[Progress]":
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    console = Console(stderr=True)
    columns = "{task.description}", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    said: set[tuple[str, int]] = set()
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("", total=None)

        def show(doing: str, done: int, total: int) -> None:
            bar.update(task, description=doing, completed=done, total=total or None)
            if not console.is_terminal and (news := (doing, 4 * done // (total or 1))) not in said:
                said.add(news)
                click.echo(f"{doing}: {done} of {total} runs" if total else doing, err=True)

        yield show


def _print(report: "Report", output: str) -> None:
    if output == "json":
        click.echo(json.dumps(msgspec.to_builtins(report), indent=2))
    else:
        click.echo(str(report))
