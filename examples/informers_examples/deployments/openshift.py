"""Two sets of controllers for one API would fight over every rollout."""

from contextlib import suppress

from informers import Cluster, ConfigError, Forbidden, NotFound, Permission
from informers.api.apiregistration_v1 import APIService

_SERVICES = ("v1.apps.openshift.io", "v1.image.openshift.io")
PERMISSION = Permission(APIService, "get", names=_SERVICES, optional=True)


async def refuse_openshift(cluster: Cluster) -> None:
    """Raises `ConfigError` if OpenShift's own API server serves either of our kinds."""
    if sign := await _sign_of_openshift(cluster):
        raise ConfigError(
            f"this cluster is OpenShift ({sign}), whose own controllers already run "
            "DeploymentConfigs: choose a plain Kubernetes cluster with --kubeconfig or --context"
        )


async def _sign_of_openshift(cluster: Cluster) -> str:
    for name in _SERVICES:
        with suppress(NotFound, Forbidden):
            if (await cluster.get(APIService, name)).spec.service:
                return f"a server of its own is behind {name}"
    with suppress(NotFound):  # discovery needs no permission
        await cluster.discover("imagestreamtags.image.openshift.io")
        return "it serves imagestreamtags"
    return ""
