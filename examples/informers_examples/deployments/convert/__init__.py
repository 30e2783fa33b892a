"""Turn OpenShift's manifests into what `kubectl apply` takes."""

from .documents import convert

__all__ = ["convert"]
