"""The informer of whole Pods again, beside a timer that notes how long it is kept waiting."""

import asyncio
import time

import uvloop

from benchmarks.subjects.tally import Tally, report
from informers import Cluster, connect
from informers.api.core_v1 import Pod

TICK = 0.001


class Stopwatch:
    """The longest delay of a timer, in microseconds."""

    def __init__(self) -> None:
        self._longest, self._ticked = 0.0, time.perf_counter()
        self._tick()

    def read_and_reset(self) -> dict[str, float]:
        self._note()
        longest, self._longest = self._longest, 0.0
        return {"stall": longest * 1e6}

    def _tick(self) -> None:
        self._note()
        asyncio.get_running_loop().call_later(TICK, self._tick)

    def _note(self) -> None:
        now = time.perf_counter()
        self._longest, self._ticked = max(self._longest, now - self._ticked - TICK), now


async def report_one_resync(cluster: Cluster, stopwatch: Stopwatch) -> None:
    """Joins the running informer with a short period, and counts what its first resync brings."""
    async with cluster.informer(Pod, resync=1) as pods:
        resynced, cached = 0, len(pods)
        async for change in pods.changes():
            resynced += change.old is change.object
            if resynced == cached:
                report(resynced=resynced, **stopwatch.read_and_reset())
                return


async def main(tally: Tally) -> None:
    async with connect(tally.kubeconfig) as cluster:
        stopwatch = Stopwatch()
        pods = cluster.informer(Pod)
        by_node = pods.index(lambda pod: [pod.spec.node_name])  # so that the sync builds it
        async with pods:
            tally.inspect = lambda: {
                "cached": len(pods),
                "indexed": len(by_node.get(tally.node)),
                **stopwatch.read_and_reset(),
            }
            async for change in pods.changes():
                if change.type != "DELETED":
                    tally.saw(change.object.metadata.resource_version, change.object.status.phase)
                    if tally.finished:
                        break
            await report_one_resync(cluster, stopwatch)
            await asyncio.Event().wait()


uvloop.run(main(Tally()))
