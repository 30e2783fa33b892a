"""Three ways to show reports: a live table, plain lines, and JSON lines."""

import dataclasses
import json
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.padding import Padding
from rich.progress_bar import ProgressBar
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from .report import Report
from .targets import Target
from .text import one_line

Show = Callable[[Report], None]
_MARKS = {"ready": ("✓", "green"), "timeout": ("✗", "yellow")}
_MOST_BLOCKERS_WHILE_WAITING = 3
_MOST_LINES_REMEMBERED = 1000


def write_line(line: str) -> None:
    try:
        print(line, flush=True)
    except BrokenPipeError:  # the reader has left, but the exit status is still owed
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def json_line(report: Report) -> str:
    fields = dataclasses.asdict(report)
    for blocker in fields["blockers"]:
        blocker["exitCode"] = blocker.pop("exit_code")
    return json.dumps({**fields.pop("target"), **fields})


def _namer(targets: Iterable[Target]) -> Callable[[Target], str]:
    if len({target.namespace for target in targets}) > 1:
        return lambda target: f"{target} in {target.namespace}"
    return str


class PlainLines:
    """A line for each piece of news. A final report is always given in full."""

    def __init__(self, targets: Iterable[Target]) -> None:
        self._name = _namer(targets)
        self._summaries: dict[Target, str] = {}
        self._told: dict[Target, set[tuple[str, str]]] = {}
        self._warned: set[str] = set()

    def __call__(self, report: Report) -> Iterator[str]:
        name, final = self._name(report.target), report.state != "waiting"
        if final or self._summaries.get(report.target) != report.summary:
            self._summaries[report.target] = report.summary
            yield f"{name}: {report.state}: {one_line(report.summary)}"
        told = self._told.setdefault(report.target, set())
        if final or len(told) > _MOST_LINES_REMEMBERED:
            told.clear()
        for blocker in report.blockers:
            if (blocker.reason, blocker.message) not in told:  # a crash loop comes round often
                told.add((blocker.reason, blocker.message))
                yield f"{name}: {'waiting for' if blocker.routine else 'blocked by'} {blocker}"
        for warning in report.warnings:
            if warning not in self._warned:
                self._warned.add(warning)
                yield f"warning: {one_line(warning)}"


def picture(reports: Sequence[Report], spinner: Spinner) -> RenderableType:
    """A row for each report, with its blockers below it. Text is never read as markup."""
    name = _namer(report.target for report in reports)
    width = max((len(name(report.target)) for report in reports), default=0)
    parts: list[RenderableType] = []
    for report in reports:
        waiting = report.state == "waiting"
        mark, colour = ("", "cyan") if waiting else _MARKS.get(report.state, ("✗", "red"))
        row = Table.grid(padding=(0, 1))
        for fixed in (1, min(width, 40), 10):
            row.add_column(width=fixed, no_wrap=True)
        row.add_row(
            spinner if waiting else Text(mark, colour),
            Text(name(report.target), "bold"),
            ProgressBar(
                report.wanted or 1,
                report.wanted or 1 if report.ready else report.done,
                width=10,
                complete_style=colour,
                finished_style=colour,
            ),
            Text.assemble(
                ("" if waiting else f"{report.state}: ", colour), one_line(report.summary)
            ),
        )
        parts.append(row)
        shown = report.blockers[: _MOST_BLOCKERS_WHILE_WAITING if waiting else None]
        details = [Text(str(blocker), "dim" if blocker.routine else "red") for blocker in shown]
        if hidden := len(report.blockers) - len(shown):
            details.append(Text(f"and {hidden} more", "dim"))
        parts += [Padding(detail, (0, 0, 0, 4), expand=False) for detail in details]
    warnings = dict.fromkeys(warning for report in reports for warning in report.warnings)
    return Group(*parts, *(Text(f"warning: {one_line(each)}", "yellow") for each in warnings))


@contextmanager
def _live(console: Console, targets: Sequence[Target], timeout: float | None) -> Iterator[Show]:
    reports = {target: Report(target, "waiting", "connecting") for target in targets}
    spinner, started = Spinner("dots", style="cyan"), time.monotonic()

    def draw(everything: bool = False) -> RenderableType:
        rows = list(reports.values())
        ready = sum(report.ready for report in rows)
        limit = f" of {timeout:g}" if timeout else ""
        heading = f"{ready} of {len(rows)} ready after {time.monotonic() - started:.0f}{limit} s"
        if len(rows) > console.height // 2:  # what needs attention must stay on the screen
            rows.sort(key=lambda row: (row.ready, all(each.routine for each in row.blockers)))
            rows = rows[::-1] if everything else rows[: console.height]
        return Group(Text(heading, "dim"), picture(rows, spinner))

    try:
        with Live(console=console, get_renderable=draw, transient=True, refresh_per_second=4):
            yield lambda report: reports.update({report.target: report})
    finally:
        console.print(draw(everything=True))


@contextmanager
def display(output: str, targets: Sequence[Target], timeout: float | None) -> Iterator[Show]:
    """Gives the function that shows a report on stdout."""
    console, lines = Console(highlight=False, markup=False, emoji=False), PlainLines(targets)

    def show_lines(report: Report) -> None:
        for line in [json_line(report)] if output == "json" else lines(report):
            write_line(line.encode(console.encoding, "backslashreplace").decode(console.encoding))

    capable = console.is_interactive and console.encoding.startswith("utf")
    if output == "text" and sys.stdout.isatty() and capable:
        with _live(console, targets, timeout) as show:
            yield show
    else:
        yield show_lines
