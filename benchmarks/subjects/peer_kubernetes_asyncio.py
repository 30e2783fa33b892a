"""kubernetes_asyncio has no informer, so this is its watch loop feeding a dict, with no index."""

import uvloop
from kubernetes_asyncio import client, config, watch

from benchmarks.subjects.tally import Tally


async def main(tally: Tally) -> None:
    api = client.CoreV1Api(await config.new_client_from_config(tally.kubeconfig))
    cache: dict[tuple[str, str], client.V1Pod] = {}
    tally.inspect = lambda: {"cached": len(cache)}
    events = watch.Watch().stream(
        api.list_pod_for_all_namespaces, resource_version="0", timeout_seconds=600
    )
    async for event in events:
        pod = event["object"]
        key = pod.metadata.namespace, pod.metadata.name
        if event["type"] == "DELETED":
            del cache[key]
        else:
            pod.metadata.managed_fields = None
            cache[key] = pod
            tally.saw(pod.metadata.resource_version, pod.status.phase)


uvloop.run(main(Tally()))
