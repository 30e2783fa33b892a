"""What is done to a subject on the replay server, and what is measured meanwhile."""

import contextlib
import time
from collections.abc import Iterator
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
    with _synced_and_churned(bench, subject, pods, events, [paced]) as (replay, running, figures):
        if paced:
            started = running.cpu_seconds()
            subject.check(running, replay.churn(paced, PACED_EVENTS_PER_SECOND))
            figures["paced"] = (running.cpu_seconds() - started) / paced * 1e6
        return figures


def relabel(bench: Bench, subject: Subject, pods: int, events: int) -> Figures:
    """As `churn`, but no update leaves the metadata as it was."""
    with _synced_and_churned(bench, subject, pods, events, [], relabel=True) as (_, _, figures):
        return figures


def relist(bench: Bench, subject: Subject, pods: int, events: int) -> Figures:
    """Peak memory while the watch expires and `events` changes must be found by listing."""
    with _synced_and_churned(bench, subject, pods, events, [events] * 2) as (replay, running, _):
        steady = running.resident_bytes()
        running.reset_peak()
        _relist(subject, running, replay, events)
        return {"peak": running.peak_bytes() / steady}


def scale(bench: Bench, subject: Subject, pods: int, events: int) -> Figures:
    """As `churn`, and the longest that a timer had to wait in the sync, a relist and a resync."""
    with _synced_and_churned(bench, subject, pods, events, [events] * 2) as started:
        replay, running, figures = started
        relisting = _relist(subject, running, replay, events)
        resync = running.receive()
        if resync["resynced"] != pods:
            raise Failed(f"resynced {resync['resynced']} Pods instead of {pods}")
        stalls = {
            "sync_stall": figures["sync_stall"],
            "relist_stall": max(report["stall"] for report in relisting),
            "resync_stall": resync["stall"],
        }
        return figures | stalls | {"stall": max(stalls.values())}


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


@contextlib.contextmanager
def _synced_and_churned(
    bench: Bench,
    subject: Subject,
    pods: int,
    events: int,
    later_rounds: list[int],
    relabel: bool = False,
) -> Iterator[tuple[Replay, Process, Figures]]:
    if subject.name not in bench.idle_bytes:
        bench.idle_bytes[subject.name] = idle(bench, subject)["process"]
    with bench.stage.replay(pods, relabel) as replay, subject.start(bench.patience) as running:
        started = running.cpu_seconds()
        steps = [versions_in(each) for each in [events] * ROUNDS + later_rounds]
        give_orders(running, replay.kubeconfig, pods, steps)
        sync = subject.check(running, replay.proof())
        synced = running.cpu_seconds()
        for _ in range(ROUNDS):
            subject.check(running, replay.churn(events))
        figures = {
            "sync": (synced - started) / pods * 1e6,
            "event": (running.cpu_seconds() - synced) / (ROUNDS * events) * 1e6,
            "resident": (running.resident_bytes() - bench.idle_bytes[subject.name]) / pods,
        }
        if "stall" in sync:
            figures["sync_stall"] = sync["stall"]
        yield replay, running, figures


def _relist(subject: Subject, running: Process, replay: Replay, events: int) -> list[Figures]:
    """It is over once the watch is back, which one more round proves."""
    listed = subject.check(running, replay.expire(events))
    return [listed, subject.check(running, replay.churn(events))]
