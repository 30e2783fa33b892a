"""Every planted bug alone, and every repaired twin. `make test-check` runs these."""

import pytest

from tests.check.cases import BUGS, STEPS, checked, problems

pytestmark = pytest.mark.timeout(900)


@pytest.mark.parametrize(("operator", "bug", "problem"), BUGS)
def test_a_bug_is_found_once_and_named(operator, bug, problem):
    report = checked(operator, bug)
    print(report)
    assert problems(report) == [problem]


def test_a_password_that_a_step_replaces_gets_a_hint():
    report = checked("grants", "rotated", budget=1)
    (hint,) = (each for each in report.hints if each.problem == "made-anew")
    assert "Secret memo-login: data.password gets a new value in note-changed.yaml" in str(hint)


def test_two_bugs_that_show_in_one_field_stay_apart():
    report = checked("themes", "unwatched", "banner", steps=["themed.yaml", "note-changed.yaml"])
    assert problems(report) == ["missing-watch", "stuck-field"]


@pytest.mark.parametrize("operator", STEPS)
def test_a_right_operator_passes(operator):
    report = checked(operator)
    print(report)
    assert not report.findings
    assert "made-anew" not in [each.problem for each in report.hints]
    assert not report.left_out
    assert report.tried["killed"] and report.tried["varied"]
