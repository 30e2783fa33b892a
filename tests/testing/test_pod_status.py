"""What the simulated node reports as time passes, with the clock as an argument."""

import math

import pytest

from informers import UsageError, from_dict, to_dict
from informers.api.core_v1 import Pod
from informers.testing.node.containers import PodFailure, failure_from
from informers.testing.node.status import KubeletStatus, PodTimeline

T0 = 1_800_000_000


class Simulation:
    def __init__(self, failure=None, *, start=0, finish=0, **spec):
        containers = [{"name": "app", "image": "app:1"}, {"name": "helper", "image": "helper:1"}]
        self.pod = from_dict(
            Pod, {"spec": {"containers": containers, "restartPolicy": "Always", **spec}}
        )
        self.times = T0, T0 + start, T0 + finish
        self.failure = failure

    def at(self, seconds):
        timeline = PodTimeline("198.19.0.1", *self.times, self.failure)
        report = KubeletStatus(self.pod, timeline, T0 + seconds)
        self.pod = from_dict(Pod, {**to_dict(self.pod), "status": report.status})
        self.changes_in = report.changes_in
        assert KubeletStatus(self.pod, timeline, T0 + seconds + 0.5).status == report.status
        return self.pod.status


def ready(status):
    return next(c for c in status.conditions if c.type == "Ready").status == "True"


def test_starts_after_the_delay_and_finishes_after_its_run_time():
    pod = Simulation(start=5, finish=20, restartPolicy="Never")
    assert pod.at(0).container_statuses[0].state.waiting.reason == "ContainerCreating"
    assert pod.changes_in == 5
    assert ready(pod.at(5))
    assert pod.changes_in == 15
    assert (pod.at(20).phase, ready(pod.at(20)), pod.changes_in) == ("Succeeded", False, None)


def test_a_crash_loop_backs_off_and_can_recover():
    pod = Simulation(PodFailure("crash-loop", exit_code=3, message="boom"))
    restarts = [pod.at(second).container_statuses[0].restart_count for second in range(9)]
    assert restarts == [1, 2, 2, 3, 3, 3, 3, 4, 4]
    assert pod.changes_in == 7
    pod.failure = None
    assert ready(pod.at(9))
    assert pod.at(9).container_statuses[0].last_state.terminated.message == "boom"


def test_a_deadline_fails_a_pod_that_never_finishes():
    pod = Simulation(finish=math.inf, restartPolicy="OnFailure", activeDeadlineSeconds=30)
    assert (pod.at(0).phase, pod.changes_in) == ("Running", 30)
    assert (pod.at(30).phase, pod.at(30).reason) == ("Failed", "DeadlineExceeded")


def test_a_readiness_gate_holds_back_ready():
    pod = Simulation(readinessGates=[{"conditionType": "gate"}])
    assert not ready(pod.at(0))
    opened = to_dict(pod.pod)
    opened["status"]["conditions"].append({"type": "gate", "status": "True"})
    pod.pod = from_dict(Pod, opened)
    assert ready(pod.at(1))
    assert "gate" in [condition.type for condition in pod.at(2).conditions]


def test_a_failed_init_container_fails_a_pod_that_never_restarts():
    init = [{"name": "migrate", "image": "migrate:1"}]
    status = Simulation(
        PodFailure("init", exit_code=2), restartPolicy="Never", initContainers=init
    ).at(0)
    assert status.phase == "Failed"
    assert status.init_container_statuses[0].state.terminated.exit_code == 2


@pytest.mark.parametrize(("kind", "code"), [("crash", "1"), ("exit", "0"), ("exit", "one")])
def test_a_wrong_annotation_is_refused(kind, code):
    with pytest.raises(UsageError):
        failure_from({"simulated-node/fail": kind, "simulated-node/exit-code": code})
