"""Every subject: how to start it, and what it must prove."""

import contextlib
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from benchmarks import peers, process
from benchmarks.process import Failed, Process

COUNTS = ("seen", "checksum")
CACHE = (*COUNTS, "cached")
INDEX = (*CACHE, "indexed")
_OPERATOR = (
    *(sys.executable, "-m", "informers", "run", "benchmarks.operators.subject:setup"),
    *("--namespace=default", "--listen=127.0.0.1:{port}", "--qps=0"),
)
_BARE_OPERATOR = (sys.executable, "-m", "benchmarks.operators.bare")


@dataclass(frozen=True)
class Subject:
    name: str
    label: str
    runtime: Literal["ours", "go", "python"]
    command: tuple[str | Path, ...]
    proves: tuple[str, ...]
    environment: Mapping[str, str] = field(default_factory=dict)

    @contextlib.contextmanager
    def start(self, patience: float) -> Iterator[Process]:
        """Its process, with imports done and waiting for orders."""
        with process.start(self.command, patience, self.environment) as running:
            running.receive()
            yield running

    def check(self, running: Process, proof: Mapping[str, int]) -> dict[str, float]:
        """Waits for its next report, which must agree with the server's own counts."""
        report = running.receive()
        for name in self.proves:
            if report.get(name) != proof[name]:
                raise Failed(f"reported {name}={report.get(name)} instead of {proof[name]}")
        return report


def _ours(name: str, label: str, proves: tuple[str, ...], module: str, *words: str) -> Subject:
    command = (sys.executable, "-m", f"benchmarks.subjects.{module}", *words)
    return Subject(name, label, "ours", command, proves)


def _go(name: str, label: str, proves: tuple[str, ...], word: str) -> Subject:
    # On one thread, Go spends less CPU on the same work: its scheduler does not spin.
    return Subject(name, label, "go", (peers.GO_PEER, word), proves, {"GOMAXPROCS": "1"})


def _python(name: str, label: str, proves: tuple[str, ...]) -> Subject:
    command = (peers.PYTHON, "-m", f"benchmarks.subjects.peer_{name}")
    return Subject(name, label, "python", command, proves)


SUBJECTS = {
    subject.name: subject
    for subject in (
        _ours("whole", "informers, whole Pod", INDEX, "informer", "whole"),
        _ours("projection", "informers, projection", INDEX, "informer", "projection"),
        _ours("metadata", "informers, metadata only", CACHE, "informer", "metadata"),
        _ours("reconcile", "informers, reconcile", CACHE, "controller"),
        _ours("bare", "bare aiohttp loop, whole Pod", CACHE, "bare"),
        _ours("timed", "informers, whole Pod, beside a timer", INDEX, "stalls"),
        _ours("queue", "informers, with metrics", CACHE, "queue_cycle"),
        _ours("grouped-queue", "informers, with groups", CACHE, "queue_cycle", "grouped"),
        Subject("operator", "informers", "ours", _OPERATOR, ()),
        Subject("bare-operator", "bare aiohttp loop", "ours", _BARE_OPERATOR, ()),
        Subject("growth", "informers, in this process", "ours", (), ()),
        _go("go-operator", "controller-runtime", (), "operator"),
        _go("go-protobuf", "client-go, protobuf", INDEX, "protobuf"),
        _go("go-json", "client-go, JSON", INDEX, "json"),
        _go("go-metadata", "client-go, metadata only", CACHE, "metadata"),
        _go("go-reconcile", "controller-runtime, reconcile", COUNTS, "reconcile"),
        _go("go-queue", "client-go, with metrics", CACHE, "queue-metrics"),
        _go("go-bare-queue", "client-go, without metrics", CACHE, "queue"),
        _python("cloudcoil", "cloudcoil", INDEX),
        _python("kubernetes", "kubernetes (official), informer", CACHE),
        _python("kubernetes_asyncio", "kubernetes_asyncio, watch loop", CACHE),
        _python("kopf", "kopf", INDEX),
    )
}
