"""OpenShift's DeploymentConfigs and ImageStreams, on plain Kubernetes. Start at `declare.py`."""

from .api import DeploymentConfig
from .declare import setup
from .image_api import ImageStream

__all__ = ["DeploymentConfig", "ImageStream", "setup"]
