"""A run's results as Markdown, which reads as well in a terminal as in the manual."""

import math
import os
import platform
from collections.abc import Sequence
from pathlib import Path

from benchmarks import peers, plan
from benchmarks.process import Failed
from benchmarks.results import Measure, Results
from benchmarks.subjects.catalog import SUBJECTS
from benchmarks.targets import OPERATOR_TARGETS, TARGETS, UNITS, Target

BEGIN, END = "<!-- figures: written by make bench -->", "<!-- end of figures -->"

COLUMNS = (
    ("CPU per event", "churn", "event", "µs"),
    ("One by one", "churn", "paced", "µs"),
    ("Real server, in a burst", "real", "event", "µs"),
    ("Real server, one by one", "real", "paced", "µs"),
    ("Resident per Pod", "churn", "resident", "kB"),
)
OPERATOR_DETAILS = (
    ("Create: CPU", "create", "ms"),
    ("Create: writes", "create_writes", ""),
    ("Create: reconciles", "create_reconciles", ""),
    ("Create: the API server's CPU", "create_server", "ms"),
    ("Change: CPU", "change", "ms"),
    ("Change: writes", "change_writes", ""),
    ("Change: reconciles", "change_reconciles", ""),
    ("Change: the API server's CPU", "change_server", "ms"),
    ("From an edit to the child's write, median", "edit", "ms"),
    ("From an edit to the child's write, p99", "edit_p99", "ms"),
    ("Imports and a start with no WebApps, in all", "start", "ms"),
    ("Resident, in all", "resident", "MB"),
)
TARGET_HEAD = ("informers", "Against", "Ratio", "Must reach", "Aim", "Verdict")
DETAILS = (
    ("CPU per event with relabelling, projection", Measure("relabel", "projection", "event"), "µs"),
    ("Longest stall in a sync", Measure("scale", "timed", "sync_stall"), "ms"),
    ("Longest stall in a relist", Measure("scale", "timed", "relist_stall"), "ms"),
    ("Longest stall in a resync", Measure("scale", "timed", "resync_stall"), "ms"),
    ("Peak memory in a relist, client-go", Measure("relist", "go-protobuf", "peak"), "x"),
    ("Idle process, manager with a controller", Measure("idle", "reconcile", "process"), "MB"),
    ("Idle process, client-go", Measure("idle", "go-protobuf", "process"), "MB"),
    ("Queue cycle with `group=`", Measure("queue", "grouped-queue", "cycle"), "µs"),
    ("Queue cycle, client-go without metrics", Measure("queue", "go-bare-queue", "cycle"), "µs"),
)


def number(value: float) -> str:
    """Three significant digits, and never an exponent."""
    digits = 2 - math.floor(math.log10(abs(value))) if value else 0
    return f"{round(value, digits):,.{max(0, min(digits, 2))}f}"


def markdown(results: Results, pods: int) -> str:
    details = [[title, _cell(results, measure, unit)] for title, measure, unit in DETAILS]
    parts = [
        f"Medians, with the least and greatest sample in brackets, at {pods:,} Pods.\n"
        f"Machine: {_machine()}.\nPeers: {peers.versions()}.",
        _targets(f"Each of {pods // 50:,} WebApps", OPERATOR_TARGETS["operator"], results),
        _targets(f"Each of {pods // 5:,} WebApps", OPERATOR_TARGETS["operator-large"], results),
        _operator_details(f"Each of {pods // 50:,} WebApps", results),
        _targets("Measure", TARGETS, results),
        _table(["Subject", *(column[0] for column in COLUMNS)], _subject_rows(results)),
        _table(["Also measured", "Result"], [row for row in details if row[1]]),
        "\n".join(
            f"- FAILED: {subject} in {scenario}: `{cause.replace('`', '')}`"
            for (scenario, subject), cause in results.failures.items()
        ),
        "\n".join(
            f"- Time ran out after {samples} sample(s) of {subject} in {scenario}."
            for (scenario, subject), samples in results.cut_short.items()
        ),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def rewrite(page: Path, figures: str) -> None:
    """Replaces what stands between the page's two markers."""
    before, _, rest = page.read_text(encoding="utf-8").partition(BEGIN)
    _, end, after = rest.partition(END)
    if not end:
        raise Failed(f"{page} lacks the lines {BEGIN} and {END}")
    page.write_text(f"{before}{BEGIN}\n\n{figures}\n{END}{after}", encoding="utf-8")


def _targets(title: str, targets: Sequence[Target], results: Results) -> str:
    rows = (_target_row(target, results) for target in targets)
    return _table([title, *TARGET_HEAD], [row for row in rows if row[1] or row[-1] == "FAILED"])


def _operator_details(title: str, results: Results) -> str:
    rows = [
        [label, *(_cell(results, Measure("operator", each, name), unit) for each in plan.OPERATORS)]
        for label, name, unit in OPERATOR_DETAILS
    ]
    head = [title, *(SUBJECTS[each].label for each in plan.OPERATORS)]
    return _table(head, [row for row in rows if any(row[1:])])


def _target_row(target: Target, results: Results) -> list[str]:
    value = target.value(results)
    limit_unit = "x" if target.against else target.unit
    return [
        target.title,
        _cell(results, target.ours, target.unit),
        _cell(results, target.against, target.unit) if target.against else "",
        f"{value:.2f} x" if target.against and value is not None else "",
        f"{target.must:g} {limit_unit}",
        f"{target.aim:g} {limit_unit}",
        target.verdict(results),
    ]


def _subject_rows(results: Results) -> list[list[str]]:
    def cost(name: str) -> float:
        spreads = (results.spread(Measure(where, name, "event")) for where in ("churn", "real"))
        return next((spread.median for spread in spreads if spread), math.inf)

    rows = [
        [SUBJECTS[name].label]
        + [_cell(results, Measure(where, name, what), unit) for _, where, what, unit in COLUMNS]
        for name in sorted(plan.FAST + plan.SLOW, key=cost)
    ]
    return [row for row in rows if any(row[1:])]


def _cell(results: Results, measure: Measure, unit: str) -> str:
    spread = results.spread(measure)
    if spread is None:
        return "failed" if results.failure(measure.scenario, measure.subject) else ""
    median, least, most = (number(value / UNITS[unit]) for value in spread)
    return f"{median} {unit}".rstrip() + f" ({least}-{most})"


def _table(head: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    if not rows:
        return ""
    widths = [max(map(len, column)) for column in zip(head, *rows, strict=True)]
    lines = [head, ["-" * width for width in widths], *rows]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def _machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    processor = next(models, platform.machine())
    return f"{os.cpu_count()} cores of {processor}, Linux, CPython {platform.python_version()}"
