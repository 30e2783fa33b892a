"""A quick part of the planted bugs, several to a check. `planted_cases.py` has each alone."""

import json
import re
import subprocess
import sys

import pytest

from tests.check.cases import SAMPLES, checked, problems
from tests.docs.blocks import ROOT

pytestmark = pytest.mark.timeout(600)


def command(*arguments, cwd=ROOT):
    line = [sys.executable, "-m", "informers", "check", *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True, cwd=cwd, check=False)


def test_the_command_tells_each_bug_once_and_replays_it():
    bugs = [f"--bugs={bug}" for bug in ("swallowed", "zero", "stray", "stuck", "stamp")]
    given = ["tests.check.planted:pages", SAMPLES / "note.yaml", SAMPLES / "note-changed.yaml"]
    done = command(*given, *bugs, "--ignore", "Note:status.seen", "-o", "json")
    assert done.returncode == 1, done.stderr
    assert "calls to anything else are real" in done.stderr
    report = json.loads(done.stdout)
    found = {each["problem"]: each for each in report["findings"]}
    assert len(found) == len(report["findings"])
    assert found.keys() == {"swallowed-error", "exception", "left-behind", "stuck-field"}
    assert "spec.copies zero" in found["exception"]["disturbance"]
    assert "planted.py" in found["swallowed-error"]["writes"][-1]
    assert found["stuck-field"]["differences"] == [
        'ConfigMap memo-page: data.footer is "bye", and should be absent'
    ]
    (hint,) = (each for each in report["hints"] if each["problem"] == "refused-child")
    assert "metadata.name.size()" in hint["fix"]

    again = command(*given, *bugs, "--replay", found["exception"]["id"])
    assert again.returncode == 1
    assert "Traceback" in again.stdout and "1 varied" in again.stdout
    assert again.stdout.rstrip().endswith("1 finding.")


def test_a_right_operator_passes_though_much_in_it_varies():
    report = checked("busy", steps=["note.yaml"])
    assert not report.findings, str(report)
    assert not report.left_out
    assert report.tried["killed"] and report.tried["drift"] and report.tried["restarted"]


async def test_the_world_outside_shows_half_done_work(outside):
    (outside / "there before").touch()
    report = checked("archives", "early", fail_fast=True)
    assert problems(report) == ["half-done"]
    assert report.findings[0].differences == ["outside default.memo is missing"]
    assert report.left_out
    assert [each.name for each in outside.iterdir()] == ["there before"]


def test_a_password_is_followed_and_never_shown():
    report = checked("logins", "anew", "leak", "twice")
    assert problems(report) == ["duplicate", "made-anew", "secret-leak"]
    assert not re.search("[0-9a-f]{24}", str(report))
    (duplicate,) = (each for each in report.findings if each.problem == "duplicate")
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    for text in (duplicate.summary, duplicate.fix, *duplicate.differences):
        assert text in readme


OPERATOR = """
import os
from informers import connect
from informers.api.core_v1 import ConfigMap

async def reconcile(obj, ctx): ...

{at_import}

def setup(manager):
    manager.controller("any", manager.informer(ConfigMap), reconcile)
    {in_setup}
"""
SAMPLE = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}"


@pytest.mark.parametrize(
    ("code", "sample", "flags", "message"),
    [
        ({}, "kind: ConfigMap", [], "step.yaml: each object needs an apiVersion"),
        ({}, "", [], "step.yaml has no objects"),
        ({}, SAMPLE, ["--ignore", "status.phase"], "write KIND or KIND:path"),
        ({}, SAMPLE, ["--observe", "mine:nothing"], "has no function nothing"),
        ({"at_import": "1 / 0"}, SAMPLE, [], "ZeroDivisionError"),
        ({"in_setup": "1 / 0"}, SAMPLE, [], "mine.py:12 in setup"),
        ({"in_setup": "manager.attach(connect(name='b'))"}, SAMPLE, [], "attaches other clusters"),
        ({"at_import": "open('real')"}, SAMPLE, [], "leads to a real cluster"),
        ({"in_setup": "open('real')"}, SAMPLE, [], "leads to a real cluster"),
    ],
)
def test_what_cannot_be_checked_exits_with_2(tmp_path, monkeypatch, code, sample, flags, message):
    (tmp_path / "mine.py").write_text(OPERATOR.format(**{"at_import": "", "in_setup": "", **code}))
    (tmp_path / "step.yaml").write_text(sample)
    (tmp_path / "real").touch()
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "real"))
    done = command("mine:setup", "step.yaml", *flags, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
