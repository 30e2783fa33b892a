"""Test controllers on a real, local control plane. Needs `pip install 'informers[testing]'`."""

from informers.testing.control_plane.errors import ControlPlaneError
from informers.testing.control_plane.plane import ControlPlane

__all__ = ["ControlPlane", "ControlPlaneError"]
