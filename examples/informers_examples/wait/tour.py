"""`informers-examples demo wait`: rollouts that are stuck in six ways, then repaired or lost."""

import asyncio
import logging
import shlex
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

from rich.spinner import Spinner

from informers import Cluster, connect
from informers.api.apps_v1 import Deployment
from informers.testing import FaultProxy

from ..tours import LocalCluster, Stage, View, local_cluster
from .display import picture
from .report import Report
from .tour_manifests import TROUBLES, deployment, job, quota
from .waiter import Waiter

_CROWD = 200


class _Waits:
    """Waits that run in the background, and the latest report of each."""

    def __init__(self, cluster: Cluster, targets: Sequence[str]) -> None:
        self.reports: dict[str, Report] = {}
        waiter, self._spinner = Waiter(cluster), Spinner("dots", style="cyan")
        self.tasks = [asyncio.create_task(waiter.wait(t, on_progress=self._note)) for t in targets]

    def _note(self, report: Report) -> None:
        self.reports[report.target.name] = report

    def says(self, name: str, text: str) -> bool:
        return text in str(self.reports.get(name))

    def count(self, state: str) -> int:
        return sum(report.state == state for report in self.reports.values())

    def view(self) -> View:
        reports = [self.reports[name] for name in sorted(self.reports)]
        ended = [f"{r.target}: {r.state}: {r.summary}" for r in reports if r.state != "waiting"]
        errors = [str(b) for r in reports for b in r.blockers if not b.routine]
        return View(picture(reports, self._spinner), ended + errors)


@asynccontextmanager
async def _waiting(cluster: Cluster, targets: Sequence[str]) -> AsyncIterator[_Waits]:
    waits = _Waits(cluster, targets)
    try:
        yield waits
    finally:
        for task in waits.tasks:
            task.cancel()
        await asyncio.gather(*waits.tasks, return_exceptions=True)


async def tour(keep: bool) -> None:
    """Show and check diagnoses, verdicts, and many waits on one watch."""
    stage = Stage("Waiting for rollouts", "kubectl's verdict, and the reason when it is not good.")
    async with local_cluster(stage, start_delay=0.5) as local:
        await _stuck_then_repaired(stage, local.cluster)
        await _bad_endings(stage, local.cluster)
        await _a_crowd(stage, local)
        stage.finish()
        if keep:
            kubeconfig = shlex.quote(str(local.control_plane.kubeconfig))
            await stage.keep(
                f"informers-examples wait --kubeconfig {kubeconfig} deploy/late job/migrate",
                local.kubectl("get", "pods"),
            )


async def _apply(cluster: Cluster, *manifests: dict[str, Any]) -> None:
    for manifest in manifests:
        await cluster.apply(manifest, force=True)


async def _stuck_then_repaired(stage: Stage, cluster: Cluster) -> None:
    stage.step("Six rollouts get stuck", "kubectl would say that it is waiting, and no more.")
    await _apply(cluster, quota(), *(deployment(name, broken=True) for name in TROUBLES))
    stage.command("informers-examples wait -f manifests/")
    async with _waiting(cluster, [f"deploy/{name}" for name in TROUBLES]) as waits:
        async with stage.live(waits.view):
            for name, trouble in TROUBLES.items():
                claim = f"deployment/{name}: {trouble.claim}"
                await stage.until(partial(waits.says, name, trouble.sign), claim)
            await stage.pause(5)
        stage.step("Each gets a new revision that works", "The same waits follow it.")
        async with stage.live(waits.view):
            await _apply(cluster, *(deployment(name) for name in TROUBLES))
            await stage.until(lambda: waits.count("ready") == len(TROUBLES), "all are ready")
        await stage.pause(2)


async def _bad_endings(stage: Stage, cluster: Cluster) -> None:
    stage.step("Three end badly", "The command would exit with 1.")
    late, gone = (deployment(name, broken=True, like="api") for name in ("late", "gone"))
    late["spec"]["progressDeadlineSeconds"] = 2
    await _apply(cluster, late, gone, job("migrate"))
    targets = ["deploy/late", "deploy/gone", "job/migrate"]
    stage.command(f"informers-examples wait {' '.join(targets)}")
    async with _waiting(cluster, targets) as waits, stage.live(waits.view):
        await stage.until(lambda: waits.count("failed") == 2, "a Job and a Deployment fail")
        stage.check(waits.says("migrate", "code 4: table"), "the Job's last words are shown")
        await stage.until(lambda: waits.says("gone", "code 3"), "the third is still crashing")
        await cluster.delete(await cluster.get(Deployment, "gone"))
        await stage.until(lambda: waits.count("deleted"), "deleting it ends its wait")
    await stage.pause(4)


async def _a_crowd(stage: Stage, local: LocalCluster) -> None:
    stage.step(f"{_CROWD} waits at once, on a bad connection", "A proxy counts their requests.")
    logging.getLogger("informers.cache").setLevel(logging.ERROR)  # these faults are on purpose
    async with FaultProxy(local.control_plane) as proxy, connect(proxy.kubeconfig) as cluster:

        def watches() -> int:
            return sum((r.verb, r.resource) == ("watch", "deployments") for r in proxy.requests)

        async with _waiting(cluster, [f"deploy/app-{n % 10}" for n in range(_CROWD)]) as waits:
            await stage.until(watches, "they wait for ten Deployments that do not exist yet")
            stage.check(watches() == 1, "they share one watch")
            with proxy.throttle():
                proxy.drop()
                stage.say("The watch is cut, and the server answers everything with 429.")
                await _apply(local.cluster, *(deployment(f"app-{n}") for n in range(10)))
                await stage.until(lambda: watches() > 1, "they try again, together")
            await stage.until(lambda: all(t.done() for t in waits.tasks), "it recovers; all end")
            ready = sum(task.result().ready for task in waits.tasks)
            stage.check(ready == _CROWD, f"{ready} are ready, after {len(proxy.requests)} requests")
