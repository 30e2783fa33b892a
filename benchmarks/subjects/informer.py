"""An informer with one index and one subscriber, of whole Pods, a projection or metadata."""

import sys

import uvloop

from benchmarks.subjects.tally import Tally
from informers import Resource, Struct, connect


class Placement(Struct):
    node_name: str = ""


class Phase(Struct):
    phase: str = ""


class SlimPod(Resource, api="v1", kind="Pod"):
    spec: Placement
    status: Phase


class PodMetadata(Resource, api="v1", kind="Pod"):
    pass


async def follow_pods(tally: Tally, pod_class: "type[SlimPod | Pod]") -> None:
    async with connect(tally.kubeconfig) as cluster, cluster.informer(pod_class) as pods:
        by_node = pods.index(lambda pod: [pod.spec.node_name])
        tally.inspect = lambda: {"cached": len(pods), "indexed": len(by_node.get(tally.node))}
        async for change in pods.changes():
            if change.type != "DELETED":
                pod = change.object
                tally.saw(pod.metadata.resource_version, pod.status.phase)


async def follow_metadata(tally: Tally) -> None:
    async with connect(tally.kubeconfig) as cluster, cluster.informer(PodMetadata) as pods:
        tally.inspect = lambda: {"cached": len(pods)}
        async for change in pods.changes():
            if change.type != "DELETED":
                tally.saw(change.object.metadata.resource_version)


if sys.argv[1] == "whole":
    from informers.api.core_v1 import Pod

    uvloop.run(follow_pods(Tally(), Pod))
elif sys.argv[1] == "projection":
    uvloop.run(follow_pods(Tally(), SlimPod))
else:
    uvloop.run(follow_metadata(Tally()))
