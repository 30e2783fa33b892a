"""What is done to a subject on the replay server, and what is measured meanwhile."""

import time
from dataclasses import dataclass, field

from benchmarks.process import Failed, Process
from benchmarks.replay.control import Replay, Stage
from benchmarks.replay.history import versions_in
from benchmarks.replay.pods import FIRST_NODE
from benchmarks.subjects.catalog import Subject

Figures = dict[str, float]
"""One sample of each measure, in microseconds or bytes."""

ROUNDS = 3
PACED_EVENTS_PER_SECOND = 1000
QUEUE_KEYS = 1000
IDLE_PODS = 10


@dataclass(frozen=True)
class Bench:
    stage: Stage
    patience: float
    idle_bytes: dict[str, float] = field(default_factory=dict)
    """Each subject's size with next to no Pods, which is not counted as memory per Pod."""


def give_orders(
    running: Process, kubeconfig: object, pods: int, steps: list[int], **more: object
) -> None:
    """Tells a subject to report once synced, and again after each of `steps` more versions."""
    milestones = [pods + sum(steps[:done]) for done in range(len(steps) + 1)]
    running.send(
        {"kubeconfig": str(kubeconfig), "node": FIRST_NODE, "milestones": milestones} | more
    )


def churn(bench: Bench, subject: Subject, pods: int, events: int, paced: int = 0) -> Figures:
    """A sync, rounds of `events` at full speed, and then `paced` events that come one by one."""
    if subject.name not in bench.idle_bytes:
        bench.idle_bytes[subject.name] = idle(bench, subject)["process"]
    with bench.stage.replay(pods) as replay, subject.start(bench.patience) as running:
        started = running.cpu_seconds()
        steps = [versions_in(events)] * ROUNDS + [versions_in(paced)]
        give_orders(running, replay.kubeconfig, pods, steps)
        subject.check(running, replay.proof())
        synced = running.cpu_seconds()
        _churn_rounds(subject, running, replay, events)
        churned = running.cpu_seconds()
        figures = {
            "sync": (synced - started) / pods * 1e6,
            "event": (churned - synced) / (ROUNDS * events) * 1e6,
            "resident": (running.resident_bytes() - bench.idle_bytes[subject.name]) / pods,
        }
        if paced:
            subject.check(running, replay.churn(paced, PACED_EVENTS_PER_SECOND))
            figures["paced"] = (running.cpu_seconds() - churned) / paced * 1e6
        return figures


def relist(bench: Bench, subject: Subject, pods: int, events: int) -> Figures:
    """Peak memory while the watch expires and `events` changes must be found by listing."""
    with bench.stage.replay(pods) as replay, subject.start(bench.patience) as running:
        give_orders(running, replay.kubeconfig, pods, [versions_in(events)] * (ROUNDS + 2))
        subject.check(running, replay.proof())
        _churn_rounds(subject, running, replay, events)
        steady = running.resident_bytes()
        running.reset_peak()
        subject.check(running, replay.expire(events))
        subject.check(running, replay.churn(events))  # the relist is over once the watch is back
        return {"peak": running.peak_bytes() / steady}


def stalls(bench: Bench, subject: Subject, pods: int, events: int) -> Figures:
    """The longest time that a timer was kept waiting in a sync, a relist and a resync."""
    with bench.stage.replay(pods) as replay, subject.start(bench.patience) as running:
        give_orders(running, replay.kubeconfig, pods, [versions_in(events)] * 2)
        sync = subject.check(running, replay.proof())
        listed = subject.check(running, replay.expire(events))
        watching = subject.check(running, replay.churn(events))
        resync = running.receive()
        if resync["resynced"] != pods:
            raise Failed(f"resynced {resync['resynced']} Pods instead of {pods}")
        phases = {"sync": [sync], "relist": [listed, watching], "resync": [resync]}
        figures = {name: max(each["stall"] for each in phases[name]) for name in phases}
        busiest = max(each["busy"] for each in (sync, listed, watching, resync))
        return figures | {"stall": max(figures.values()), "busy": busiest}


def idle(bench: Bench, subject: Subject) -> Figures:
    """The size of a whole process that has synced a few Pods and has nothing to do."""
    with bench.stage.replay(IDLE_PODS) as replay, subject.start(bench.patience) as running:
        give_orders(running, replay.kubeconfig, IDLE_PODS, [])
        subject.check(running, replay.proof())
        time.sleep(0.3)
        return {"process": running.resident_bytes()}


def queue(bench: Bench, subject: Subject, passes: int) -> Figures:
    """CPU for one add, get and done."""
    length = sum(len(f"team/pod-{number}") for number in range(QUEUE_KEYS))
    cycles = QUEUE_KEYS * passes
    with subject.start(bench.patience) as running:
        started = running.cpu_seconds()
        give_orders(running, "", 0, [], keys=QUEUE_KEYS, passes=passes)
        subject.check(running, {"seen": cycles, "checksum": length * passes, "cached": 0})
        return {"cycle": (running.cpu_seconds() - started) / cycles * 1e6}


def _churn_rounds(subject: Subject, running: Process, replay: Replay, events: int) -> None:
    for _ in range(ROUNDS):
        subject.check(running, replay.churn(events))
