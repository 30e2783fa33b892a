from xml.etree import ElementTree

import pytest

from benchmarks import chart, report
from benchmarks.process import ROOT, Failed
from benchmarks.results import Results
from benchmarks.targets import TARGETS


def results_with(*our_costs):
    results = Results()
    results.add("churn", "go-protobuf", {"event": 100, "resident": 30_000})
    for cost in our_costs:
        results.add("churn", "whole", {"event": cost, "resident": 6_000})
    return results


@pytest.mark.parametrize(
    ("costs", "verdict"),
    [((), "not run"), ((50,), "reached, aim too"), ((1, 100, 900), "reached"), ((101,), "MISSED")],
)
def test_the_verdict_follows_the_median(costs, verdict):
    assert TARGETS[0].verdict(results_with(*costs)) == verdict


def test_a_row_shows_spread_and_ratio():
    row = next(line for line in report.markdown(results_with(70, 60, 90), 1).split("\n|")[3:])
    cells = [cell.strip() for cell in row.split("|")]
    assert cells[1:4] == ["70.0 µs (60.0-90.0)", "100 µs (100-100)", "0.70 x"]


def test_one_failed_run_voids_the_samples_of_its_subject():
    results = results_with(10)
    with results.recording_failure("churn", "go-protobuf"):
        raise Failed("exited: out of memory")
    assert TARGETS[0].verdict(results) == "FAILED"
    assert "go-protobuf in churn: `exited: out of memory`" in report.markdown(results, 1)


def test_bars_are_in_proportion():
    bars = ElementTree.fromstring(chart.svg(results_with(25))).findall("{*}rect")[1:]
    ours, theirs = (float(bar.get("width")) for bar in bars[:2])
    assert theirs == 4 * ours


def test_rewriting_the_manual_changes_only_its_figures(tmp_path):
    original = (ROOT / "docs" / "performance.md").read_text(encoding="utf-8")
    page = tmp_path / "page.md"
    page.write_text(original, encoding="utf-8")
    report.rewrite(page, "older\n")
    report.rewrite(page, "newer\n")
    before, after = original.partition(report.BEGIN)[0], original.partition(report.END)[2]
    expected = f"{before}{report.BEGIN}\n\nnewer\n\n{report.END}{after}"
    assert page.read_text(encoding="utf-8") == expected


def test_a_page_without_markers_is_left_alone(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("prose")
    with pytest.raises(Failed, match="lacks the lines"):
        report.rewrite(page, "figures")
    assert page.read_text() == "prose"
