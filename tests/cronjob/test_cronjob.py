"""The cronjob example: its tour, and the decisions that the tour does not reach."""

import sys
from datetime import UTC, datetime

import pytest

from informers import Admission, Denied, ObjectMeta, controller_reference, from_dict
from informers.api.batch_v1 import Job
from informers.testing import reconcile_once
from informers_examples.cronjob import CronJob, setup
from informers_examples.cronjob.schedule import check
from tests.docs.blocks import ROOT
from tests.webhooks.support import run

NOW = datetime(2030, 1, 7, 6, 3, 20, tzinfo=UTC).timestamp()  # a Monday
SIX = f"report-{int(NOW // 60) - 3}"


def report(last_run=None, **schedule):
    metadata = ObjectMeta(
        namespace="shop", name="report", uid="1", creation_timestamp="2030-01-01T00:00:00Z"
    )
    spec = {"task": {"image": "a"}, "schedule": {"minute": "0", **schedule}}
    return from_dict(CronJob, {"metadata": metadata, "spec": spec, "status": {"lastRun": last_run}})


def running(name):
    owners = [controller_reference(report())]
    return Job(metadata=ObjectMeta(namespace="shop", name=name, owner_references=owners))


@pytest.mark.parametrize(
    ("cron", "jobs", "starts"),
    [
        (report(hour="6", weekday="1-5"), [], True),
        (report(hour="15", timeZone="Asia/Tokyo"), [], True),
        (report(hour="6"), [running(SIX)], True),
        (report(hour="6", weekday="0,6"), [], False),
        (report(minute="30", hour="5"), [], False),
        (report("2030-01-07T06:00:00Z", hour="*/2"), [], False),
        (report(hour="6"), [running("report-1")], False),
    ],
)
async def test_a_run_starts_only_when_it_is_due(cron, jobs, starts, monkeypatch):
    monkeypatch.setattr("time.time", lambda: NOW)
    outcome = await reconcile_once(setup, cron, *jobs)
    assert outcome.error is None
    assert (outcome.object.status.last_run == "2030-01-07T06:00:00+00:00") == starts
    assert any(write.verb == "create" for write in outcome.writes) == starts


@pytest.mark.parametrize(
    "schedule",
    [{"minute": "60"}, {"hour": "5-2"}, {"hour": "*/0"}, {"weekday": "H"}, {"timeZone": "../x"}],
)
async def test_a_senseless_schedule_is_refused(schedule):
    with pytest.raises(Denied) as refusal:
        await check(Admission(object=report(**schedule)))
    assert refusal.value.field == f"spec.schedule.{min(schedule)}"


def test_the_operator_has_under_200_lines():
    files = (ROOT / "examples/informers_examples/cronjob").glob("*.py")
    assert sum(each.read_text().count("\n") for each in files if each.stem != "tour") < 200


async def test_the_tour_passes_its_own_checks():
    program = "from informers_examples.main import main; main()"
    status, output = await run(sys.executable, "-c", program, "demo", "cronjob")
    assert status == 0, output
    assert "All 10 checks passed" in output
