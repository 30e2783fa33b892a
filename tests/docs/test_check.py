import pytest

import informers.check
from tests.check.cases import SAMPLES
from tests.docs.blocks import python_blocks


@pytest.mark.timeout(600)
def test_the_example_passes_and_a_short_budget_says_what_it_left_out(monkeypatch):
    check, reports = informers.check.check, []

    def briefly(*arguments, **options):
        reports.append(check(*arguments, **options, budget=1))
        return reports[-1]

    monkeypatch.setattr(informers.check, "check", briefly)
    monkeypatch.chdir(SAMPLES)
    names = {}
    exec(*python_blocks("docs/check.md"), names)
    names["test_the_operator_survives_faults"]()
    (report,) = reports
    assert report.tried == {"undisturbed": 2}
    assert any("killed before `apply Deployment shop`" in each for each in report.left_out)
    assert "The budget of 1 s ran out" in str(report)
