"""A manager with one controller of whole Pods, whose reconciler only counts."""

import uvloop

from benchmarks.subjects.tally import Tally
from informers import Context, Manager, connect
from informers.api.core_v1 import Pod


async def main(tally: Tally) -> None:
    async def reconcile(pod: Pod, ctx: Context) -> None:
        tally.saw(pod.metadata.resource_version, pod.status.phase)

    async with connect(tally.kubeconfig) as cluster:
        manager = Manager(cluster)
        pods = manager.informer(Pod)
        manager.controller("bench", pods, reconcile)
        tally.inspect = lambda: {"cached": len(pods)}
        await manager.run()


uvloop.run(main(Tally()))
