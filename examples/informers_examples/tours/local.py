"""The cluster that a tour runs on."""

import shlex
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from informers import Cluster, connect
from informers.testing import ControlPlane, SimulatedNode

from .stage import Stage


@dataclass(frozen=True)
class LocalCluster:
    """A running control plane, its administrator's connection, and its one node."""

    control_plane: ControlPlane
    cluster: Cluster
    node: SimulatedNode

    def kubectl(self, *arguments: str) -> str:
        """A command line for this cluster, to paste into a shell."""
        plane = self.control_plane
        return shlex.join([str(plane.kubectl), "--kubeconfig", str(plane.kubeconfig), *arguments])


@asynccontextmanager
async def local_cluster(stage: Stage, *, start_delay: float = 0) -> AsyncIterator[LocalCluster]:
    """Start a real control plane and a simulated node, and tell the audience so.

    Pods take `start_delay` seconds to become ready. The user's own kubeconfig is never read.
    """
    # No spinner: a first run shows a progress bar of its own while it downloads the programs.
    stage.say("Starting etcd, kube-apiserver and kube-controller-manager...", "dim")
    async with (
        ControlPlane() as plane,
        connect(plane.kubeconfig) as cluster,
        SimulatedNode(cluster, start_delay=start_delay) as node,
    ):
        stage.say(f"A real control plane is at {plane.url}.")
        stage.say("The node is simulated: it marks Pods Ready and runs no containers.")
        yield LocalCluster(plane, cluster, node)
