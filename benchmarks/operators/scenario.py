"""Take one operator through its phases, on a control plane of its own."""

import asyncio
import contextlib
import json
import socket
import statistics
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from pathlib import Path
from typing import Any

import aiohttp
import yaml
from prometheus_client.parser import text_string_to_metric_families

from benchmarks import process
from benchmarks.process import Failed, Process, cpu_seconds_of
from benchmarks.scenarios import Bench, Figures
from benchmarks.subjects.catalog import Subject
from informers import Cluster, Key, Manager, ObjectMeta, connect, find_condition, to_dict
from informers.api.apps_v1 import Deployment
from informers.api.core_v1 import ConfigMap, Service
from informers.testing import ControlPlane
from informers_examples.webapp import WebApp, WebAppSpec
from informers_examples.webapp.children import deployment_for, service_for

SCRAPE_EVERY = 2.0
WAKES = 5
EDITS = 100
_WRITERS = 8
_IDLE_FOR, _IDLE_CPU = 0.25, 0.002


def measure(bench: Bench, subject: Subject, apps: int) -> Figures:
    with ControlPlane() as plane:
        return asyncio.run(_measure(plane, subject, apps, bench.patience * max(1, apps / 300)))


async def _measure(plane: ControlPlane, subject: Subject, apps: int, patience: float) -> Figures:
    async with connect(plane.kubeconfig, qps=None) as cluster:
        world = World(cluster, apps)
        async with world.manager:
            run = Run(plane, subject, world, patience)
            await run.busy_phases()
            # The bare loop keeps what it has written in memory alone, so it cannot restart.
            if subject.name != "bare-operator":
                await run.restart()
            return run.figures


class World:
    """The WebApps and what has become of them."""

    def __init__(self, cluster: Cluster, size: int) -> None:
        self._cluster, self.size = cluster, size
        self.manager = manager = Manager(cluster, namespace="default", install_crds=True)
        manager.crd(WebApp)
        self._apps, self._services = manager.informer(WebApp), manager.informer(Service)
        self._deployments = manager.informer(Deployment)
        self._config = ConfigMap()

    async def create(self) -> None:
        async def write(first: int) -> None:
            spec = WebAppSpec(image="shop:1", config_map="shared", replicas=0)
            for number in range(first, self.size, _WRITERS):
                metadata = ObjectMeta(name=f"app-{number}")
                await self._cluster.create(WebApp(metadata=metadata, spec=spec))

        await asyncio.gather(*map(write, range(_WRITERS)))

    async def configure(self, theme: str, note: str = "") -> None:
        metadata = ObjectMeta(name="shared", annotations={"note": note})
        self._config = await self._cluster.apply(ConfigMap(metadata=metadata, data={"a": theme}))

    async def edit(self, number: int) -> float:
        """The seconds until a watch shows the WebApp's new image in its Deployment."""
        key, started = Key("default", f"app-{number}"), time.monotonic()
        await self._cluster.patch(
            await self._apps.wait_for(key), {"spec": {"image": "shop:2"}}, if_unchanged=False
        )
        await self._deployments.wait_for(
            key, lambda it: it.spec.template.spec.containers[0].image == "shop:2"
        )
        return time.monotonic() - started

    def is_done(self) -> bool:
        """Whether every WebApp has exactly the children and the status that it should."""
        return len(self._deployments) == self.size and all(map(self._is_right, self._apps))

    def _is_right(self, app: WebApp) -> bool:
        deployment, service = self._deployments.get(app.key), self._services.get(app.key)
        ready = find_condition(app.status.conditions, "Ready")
        if not (deployment and service and ready and ready.status == "True"):
            return False
        children = (deployment, deployment_for(app, self._config)), (service, service_for(app))
        return (
            deployment.status.observed_generation == deployment.metadata.generation
            and ready.observed_generation == app.metadata.generation
            and all(_holds(to_dict(found), to_dict(wanted)) for found, wanted in children)
            and all(
                found.metadata.owner_references[0].uid == app.metadata.uid for found, _ in children
            )
        )


class Run:
    def __init__(
        self, plane: ControlPlane, subject: Subject, world: World, patience: float
    ) -> None:
        self._subject, self._world, self._patience = subject, world, patience
        self._server = _api_server_of(plane)
        self._kubeconfig = plane.directory / "operator.json"
        self._kubeconfig.write_text(json.dumps(yaml.safe_load(plane.kubeconfig.read_bytes())))
        self._writes_at_start = 0.0
        self.figures: Figures = {}

    async def busy_phases(self) -> None:
        world = self._world
        await world.configure("light")
        async with self._operator() as operator:
            await self._until(operator.is_idle)
            self.figures["start"] = operator.process.cpu_seconds() * 1e6
            async with self._phase("create", operator):
                self._writes_at_start = operator.writes
                await world.create()
            async with self._phase("change", operator):
                await world.configure("dark")
            async with self._phase("wake", operator, WAKES):
                for number in range(WAKES):
                    await world.configure("dark", note=str(number))
                    await self._until(operator.is_idle)
            if self.figures["wake_writes"] or self.figures["wake_reconciles"] < 1:
                raise Failed("a wake with nothing to do made a write, or missed a key")
            self.figures["resident"] = operator.process.resident_bytes()
            seconds = [await world.edit(number) for number in range(min(EDITS, world.size))]
            self.figures["edit"] = statistics.median(seconds) * 1e6
            self.figures["edit_p99"] = (
                statistics.quantiles(seconds, n=100, method="inclusive")[-1] * 1e6
            )
            await self._until_done(operator)

    async def restart(self) -> None:
        async def has_reconciled_all() -> bool:
            return await operator.is_idle() and operator.reconciles >= self._world.size

        async with self._operator() as operator:
            await self._until(has_reconciled_all)
            self.figures["restart"] = operator.process.cpu_seconds() / self._world.size * 1e6
            await operator.scrape()
            # Access reviews are sent with POST too, and the first start made as many.
            if writes := operator.writes - self._writes_at_start:
                raise Failed(f"made {writes:g} writes after a restart")

    @contextlib.asynccontextmanager
    async def _phase(self, name: str, operator: "Operator", times: int = 1) -> AsyncIterator[None]:
        await operator.scrape()
        before = self._counts(operator)
        yield
        await self._until_done(operator)
        costs = self._counts(operator)[:2]
        await operator.scrape()
        after = (*costs, *self._counts(operator)[2:])
        for what, old, new in zip(
            ("", "_server", "_writes", "_reconciles"), before, after, strict=True
        ):
            self.figures[name + what] = (new - old) / (self._world.size * times)

    def _counts(self, operator: "Operator") -> tuple[float, ...]:
        cpu = operator.process.cpu_seconds() * 1e6, cpu_seconds_of(self._server) * 1e6
        return *cpu, operator.writes, operator.reconciles

    async def _until_done(self, operator: "Operator") -> None:
        async def is_done() -> bool:
            return await operator.is_idle() and self._world.is_done() and await operator.is_idle()

        await self._until(is_done)

    async def _until(self, test: Callable[[], Awaitable[bool]]) -> None:
        deadline = time.monotonic() + self._patience
        while not await test():
            if time.monotonic() > deadline:
                raise Failed(f"did not reach the right state in {self._patience:g} s")

    @contextlib.asynccontextmanager
    async def _operator(self) -> AsyncIterator["Operator"]:
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = str(free.getsockname()[1])
        command = [str(word).replace("{port}", port) for word in self._subject.command]
        variables = {"KUBECONFIG": str(self._kubeconfig), "METRICS_PORT": port}
        with process.start(
            command, self._patience, {**self._subject.environment, **variables}
        ) as it:
            operator = Operator(it, f"http://127.0.0.1:{port}/metrics")
            scraping = asyncio.create_task(operator.scrape_for_ever())
            try:
                yield operator
            finally:
                scraping.cancel()
                await asyncio.wait([scraping])


class Operator:
    """A running subject, as Prometheus and the kernel see it."""

    def __init__(self, running: Process, url: str) -> None:
        self.process, self._url = running, url
        self.reconciles = self.writes = 0.0
        self._has_answered = False

    async def is_idle(self) -> bool:
        self.process.check_alive()
        before = self.process.cpu_seconds()
        await asyncio.sleep(_IDLE_FOR)
        return self._has_answered and self.process.cpu_seconds() - before < _IDLE_CPU

    async def scrape_for_ever(self) -> None:
        while True:
            with contextlib.suppress(aiohttp.ClientError):  # it is still starting
                await self.scrape()
            await asyncio.sleep(SCRAPE_EVERY)

    async def scrape(self) -> None:
        async with aiohttp.request("GET", self._url) as response:
            samples = list(_samples(await response.text()))
        self._has_answered = True
        self.reconciles = sum(
            s.value for s in samples if s.name == "controller_runtime_reconcile_total"
        )
        requests = (s for s in samples if s.name == "rest_client_requests_total")
        self.writes = sum(s.value for s in requests if s.labels["method"] != "GET")


def _samples(text: str) -> Iterator[Any]:
    return (sample for family in text_string_to_metric_families(text) for sample in family.samples)


def _holds(found: Any, wanted: Any) -> bool:
    """Equal, but for what the server has added."""
    if isinstance(wanted, dict):
        return all(name in found and _holds(found[name], part) for name, part in wanted.items())
    if isinstance(wanted, list):
        return len(found) == len(wanted) and all(map(_holds, found, wanted))
    return bool(found == wanted)


def _api_server_of(plane: ControlPlane) -> int:
    flag = f"--secure-port={plane.url.rpartition(':')[2]}\0".encode()
    for each in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):  # that process has ended
            if flag in each.read_bytes():
                return int(each.parent.name)
    raise Failed("cannot find the API server's process")
