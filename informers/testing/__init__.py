"""Test controllers on a real, local control plane. Needs the `testing` extra."""

from informers.testing.control_plane.errors import ControlPlaneError
from informers.testing.control_plane.plane import ControlPlane
from informers.testing.node.containers import PodFailure
from informers.testing.node.node import SimulatedNode
from informers.testing.offline import RecordedWrite
from informers.testing.once import Outcome, RecordedEvent, reconcile_once
from informers.testing.proxy.fault import Fault
from informers.testing.proxy.proxy import FaultProxy
from informers.testing.proxy.record import RecordedRequest

__all__ = [
    "ControlPlane",
    "ControlPlaneError",
    "Fault",
    "FaultProxy",
    "Outcome",
    "PodFailure",
    "RecordedEvent",
    "RecordedRequest",
    "RecordedWrite",
    "SimulatedNode",
    "reconcile_once",
]
