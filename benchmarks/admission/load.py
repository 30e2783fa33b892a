"""Send reviews as an API server does: over TLS, on HTTP/1.1 connections that stay open."""

import base64
import contextlib
import http.client
import json
import ssl
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from benchmarks.process import Failed, Process

PATHS = {"validate": "/validate/check.pods.core", "mutate": "/mutate/label.pods.core"}
_LABEL = {"op": "add", "path": "/metadata/labels/reviewed", "value": "yes"}
_SECONDS_TO_START = 60


class Sample(NamedTuple):
    """In seconds."""

    median: float
    p99: float
    cpu: float


def review_of(pod: dict[str, Any]) -> bytes:
    kind = {"group": "", "version": "v1", "kind": "Pod"}
    request = {
        "uid": "0f6c1f0e-53c5-4c1e-8d6c-0d3f0a6f7b11",
        "kind": kind,
        "resource": {"group": "", "version": "v1", "resource": "pods"},
        "name": pod["metadata"]["name"],
        "namespace": pod["metadata"]["namespace"],
        "operation": "CREATE",
        "userInfo": {"username": "admin", "groups": ["system:authenticated"]},
        "object": {"apiVersion": "v1", "kind": "Pod", **pod},
        "oldObject": None,
        "dryRun": False,
        "options": {"apiVersion": "meta.k8s.io/v1", "kind": "CreateOptions"},
    }
    review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}
    return json.dumps(review, separators=(",", ":")).encode()


def connect(port: int, tls: ssl.SSLContext) -> http.client.HTTPSConnection:
    """Waits for the subject to listen."""
    connection = http.client.HTTPSConnection("127.0.0.1", port, context=tls, timeout=30)
    deadline = time.monotonic() + _SECONDS_TO_START
    while time.monotonic() < deadline:
        with contextlib.suppress(ConnectionRefusedError):
            connection.connect()
            return connection
        time.sleep(0.05)
    raise Failed(f"a subject does not listen after {_SECONDS_TO_START} s")


def measure(
    subject: Process,
    connections: Sequence[http.client.HTTPSConnection],
    role: str,
    body: bytes,
    reviews: int,
) -> Sample:
    """Each turn sends one review on every connection, and then reads the answers."""
    times, answers, cpu = [], set(), subject.cpu_seconds()
    for _ in range(reviews // len(connections)):
        sent = []
        for each in connections:
            sent.append(time.perf_counter())
            each.request("POST", PATHS[role], body, {"Content-Type": "application/json"})
        for each, started in zip(connections, sent, strict=True):
            answers.add(each.getresponse().read())
            times.append(time.perf_counter() - started)
    cpu = subject.cpu_seconds() - cpu
    for answer in answers:
        _check(role, answer)
    times.sort()
    return Sample(times[len(times) // 2], times[len(times) * 99 // 100], cpu / len(times))


def _check(role: str, answer: bytes) -> None:
    with contextlib.suppress(ValueError, KeyError):
        response = json.loads(answer)["response"]
        patch = json.loads(base64.b64decode(response.get("patch", "")) or "[]")
        if response["allowed"] and (_LABEL in patch) == (role == "mutate"):
            return
    raise Failed(f"a wrong answer: {answer[:200]!r}")
