"""Pods recorded on real clusters by pulumi/cloud-ready-checks."""

import json
from pathlib import Path

import pytest

from informers import from_dict
from informers_examples.wait.objects import Pod
from informers_examples.wait.pod_diagnoses import of_one_pod
from informers_examples.wait.verdicts import of_pod
from tests.wait.support import Listed

DATA = Path(__file__).parents[3] / "shared/data/await/pod"
pytestmark = pytest.mark.skipif(not DATA.is_dir(), reason="needs ../shared/data/await")

READY = None
# file -> reason, part of the message, exit code, whether it is routine
EXPECTED = {
    "states/initialized": ("ContainersNotReady", "[nginx]", None, True),
    "states/ready": READY,
    "states/scheduled": ("NotInitialized", "", None, True),
    "states/succeeded": READY,
    "states/uninitialized": ("NotScheduled", "", None, True),
    "states/unscheduled": ("Unschedulable", "Insufficient memory", None, False),
    "workflows/added": ("NotScheduled", "", None, True),
    "workflows/containerTerminatedError": ("RunContainerError", "file not found", None, False),
    "workflows/containerTerminatedSuccess": ("CrashLoopBackOff", "code 0", 0, False),
    "workflows/containerTerminatedSuccessRestartNever": READY,
    "workflows/crashLoopBackoff": ("CrashLoopBackOff", "code 1", 1, False),
    "workflows/crashLoopBackoffWithFallbackToLogsOnError": ("CrashLoopBackOff", "ya!", 1, False),
    "workflows/createSuccess": READY,
    "workflows/imagePullError": ("ImagePullBackOff", "nginx:1.13-invalid", None, False),
    "workflows/imagePullErrorResolved": READY,
    "workflows/scheduled": ("NotInitialized", "", None, True),
    "workflows/unavailable": ("NotReady", "no reason", None, True),
    "workflows/unready": ("ContainersNotReady", "[nginx]", None, True),
    "workflows/unscheduled": ("Unschedulable", "Insufficient memory", None, False),
}


def states_in(name):
    recorded = json.loads((DATA / f"{name}.json").read_bytes())
    return [from_dict(Pod, pod) for pod in (recorded if "workflows" in name else [recorded])]


def test_every_recording_is_covered():
    assert {f"{file.parent.name}/{file.stem}" for file in DATA.glob("*/*.json")} == set(EXPECTED)


@pytest.mark.parametrize(("name", "expected"), EXPECTED.items())
def test_the_last_state_decides(name, expected):
    pod = states_in(name)[-1]
    blockers = of_one_pod(pod, Listed())
    if expected is READY:
        assert (of_pod(pod).state, blockers) == ("ready", [])
        return
    (blocker,) = blockers
    reason, text, exit_code, routine = expected
    assert (blocker.reason, blocker.exit_code, blocker.routine) == (reason, exit_code, routine)
    assert text in blocker.message


@pytest.mark.parametrize("name", [name for name in EXPECTED if EXPECTED[name] is not READY])
def test_no_state_on_the_way_ends_the_wait_or_goes_unexplained(name):
    for pod in states_in(name):
        assert of_pod(pod).state == "waiting"
        assert of_one_pod(pod, Listed())


def test_a_healthy_start_shows_no_error():
    pods = states_in("workflows/createSuccess")
    assert {blocker.routine for pod in pods for blocker in of_one_pod(pod, Listed())} == {True}
