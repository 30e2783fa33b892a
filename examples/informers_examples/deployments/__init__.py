"""OpenShift's DeploymentConfigs and ImageStreams, on plain Kubernetes."""

from .api import DeploymentConfig
from .image_api import ImageStream

__all__ = ["DeploymentConfig", "ImageStream"]
