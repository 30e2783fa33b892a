"""cloudcoil's asynchronous informer, with an index and no limit on its cache."""

import asyncio

import uvloop
from cloudcoil.caching import Cache
from cloudcoil.client import Config
from cloudcoil.models.kubernetes.core.v1 import Pod

from benchmarks.subjects.tally import Tally


async def main(tally: Tally) -> None:
    async def on_add(pod: Pod) -> None:
        pod.metadata.managed_fields = None
        tally.saw(pod.metadata.resource_version, pod.status.phase)

    async def on_update(_: Pod, pod: Pod) -> None:
        await on_add(pod)

    cache = Cache(resources=[Pod], max_items_per_resource=0, resync_period=86400, sync_timeout=600)
    config = Config(kubeconfig=tally.kubeconfig, cache=cache)
    pods = config.cache.get_informer(Pod)
    pods.add_index("node", lambda pod: pod.spec.node_name)
    pods.on_add(on_add)
    pods.on_update(on_update)
    tally.inspect = lambda: {
        "cached": len(pods.list()),
        "indexed": len(pods.get_by_index("node", tally.node)),
    }
    async with config:
        await asyncio.Event().wait()


uvloop.run(main(Tally()))
