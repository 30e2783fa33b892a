"""Every planted bug alone, and every repaired twin. `make test-check` runs these."""

import pytest

from tests.check.cases import BUGS, STEPS, checked, problems

pytestmark = pytest.mark.timeout(900)


@pytest.mark.parametrize(("operator", "bug", "problem"), BUGS)
def test_a_bug_is_found_once_and_named(operator, bug, problem):
    report = checked(operator, bug)
    print(report)
    assert problems(report) == [problem]


@pytest.mark.parametrize("operator", STEPS)
def test_a_right_operator_passes(operator):
    report = checked(operator)
    print(report)
    assert not report.findings
    assert not report.left_out
    assert report.tried["killed"] and report.tried["varied"]
