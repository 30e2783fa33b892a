"""CPU per event on a real kube-apiserver, with all subjects watching the same writes at once."""

import asyncio
import base64
import contextlib
import json
import ssl
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import aiohttp
import yaml

from benchmarks.process import Failed, Process
from benchmarks.replay import wire
from benchmarks.replay.history import FIRST_VERSION
from benchmarks.replay.pods import PodState, node_number
from benchmarks.results import Results
from benchmarks.scenarios import Bench, give_orders
from benchmarks.subjects.catalog import Subject
from informers.testing import ControlPlane

WRITERS = 8


class Writer:
    """Creates Pods and updates their status, keeping the proof that watchers must arrive at."""

    def __init__(self, http: aiohttp.ClientSession, bench: Bench, size: int) -> None:
        self._http = http
        self._templates = bench.stage.templates
        self._encoding = wire.Json(self._templates, size)
        self._size = size
        indexed = sum(node_number(serial, size) == 0 for serial in range(size))
        self.proof = {"seen": 0, "checksum": 0, "cached": size, "indexed": indexed}

    async def create(self) -> None:
        accounts = {
            (pod["metadata"]["namespace"], pod["spec"].get("serviceAccountName", "default"))
            for pod in self._templates
        }
        for namespace in {namespace for namespace, _ in accounts}:
            await self._send("POST", "", {"metadata": {"name": namespace}})
        for namespace, name in accounts:
            await self._send("POST", f"/{namespace}/serviceaccounts", {"metadata": {"name": name}})
        await asyncio.gather(*map(self._create_pod, self._pods(0)))
        await self.update(0)

    async def update(self, updates: int) -> None:
        await asyncio.gather(*map(self._set_status, self._pods(updates)))

    def _pods(self, updates: int) -> Iterator[dict[str, Any]]:
        for serial in range(self._size):
            yield json.loads(self._encoding.pod(PodState(serial, updates, FIRST_VERSION)))

    async def _create_pod(self, pod: dict[str, Any]) -> None:
        for assigned in ("uid", "resourceVersion", "managedFields"):
            del pod["metadata"][assigned]
        await self._send("POST", f"/{pod['metadata']['namespace']}/pods", pod)

    async def _set_status(self, pod: dict[str, Any]) -> None:
        path = "/{namespace}/pods/{name}/status".format_map(pod["metadata"])
        written = await self._send("PATCH", path, {"status": pod["status"]})
        self.proof["seen"] += 1
        self.proof["checksum"] += int(written["metadata"]["resourceVersion"])

    async def _send(self, method: str, path: str, body: dict[str, Any]) -> Any:
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        async with self._http.request(
            method, f"/api/v1/namespaces{path}", json=body, headers={"Content-Type": kind}
        ) as response:
            if not response.ok:
                raise Failed(f"{method} {path}: {response.status} {(await response.text())[:200]}")
            return await response.json()


def measure(
    bench: Bench, subjects: Sequence[Subject], pods: int, rounds: int, results: Results
) -> None:
    """Each round updates every Pod twice: as the subjects watch, and while they are paused."""
    with ControlPlane(controller_manager=False) as plane:
        asyncio.run(_measure(bench, plane.kubeconfig, subjects, pods, rounds, results))


async def _measure(
    bench: Bench,
    kubeconfig: Path,
    subjects: Sequence[Subject],
    pods: int,
    rounds: int,
    results: Results,
) -> None:
    async with _session(kubeconfig) as http, contextlib.AsyncExitStack() as stack:
        writer = Writer(http, bench, pods)
        await writer.create()
        running: dict[str, Process] = {}
        spent: dict[str, float] = {}

        def for_each(step: Callable[[Subject], None]) -> None:
            for subject in subjects:
                if not results.failure("real", subject.name):
                    with results.recording_failure("real", subject.name):
                        step(subject)

        def start(subject: Subject) -> None:
            running[subject.name] = stack.enter_context(subject.start(bench.patience))
            give_orders(running[subject.name], kubeconfig, pods, [pods] * rounds * 2)

        def catch_up(subject: Subject) -> None:
            subject.check(running[subject.name], writer.proof)
            spent[subject.name] = running[subject.name].cpu_seconds()

        def sample(measure: str, subject: Subject) -> None:
            before = spent[subject.name]
            running[subject.name].resume()
            catch_up(subject)
            cost = (spent[subject.name] - before) / pods * 1e6
            results.add("real", subject.name, {measure: cost})

        for_each(start)
        for_each(catch_up)
        for done in range(rounds):
            await writer.update(2 * done + 1)
            for_each(partial(sample, "paced"))
            for_each(lambda subject: running[subject.name].pause())
            await writer.update(2 * done + 2)
            for_each(partial(sample, "event"))


@contextlib.asynccontextmanager
async def _session(kubeconfig: Path) -> AsyncIterator[aiohttp.ClientSession]:
    config = yaml.safe_load(await asyncio.to_thread(kubeconfig.read_text))
    cluster, user = config["clusters"][0]["cluster"], config["users"][0]["user"]
    authority = base64.b64decode(cluster["certificate-authority-data"]).decode()
    async with aiohttp.ClientSession(
        cluster["server"],
        headers={"Authorization": f"Bearer {user['token']}"},
        connector=aiohttp.TCPConnector(
            ssl=ssl.create_default_context(cadata=authority), limit=WRITERS
        ),
    ) as http:
        yield http
