"""Everything that a cluster needs in order to run a plan."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from informers.install.plan import Plan
from informers.install.rbac import Manifest, binding, roles

PORT = 8080
_SECONDS_AFTER_GRACE = 10
DEFAULT_REQUESTS = {"cpu": "100m", "memory": "128Mi"}


@dataclass(frozen=True)
class PodExtras:
    """What the user adds to the Pod, in the form of its manifest."""

    env: Sequence[Manifest] = ()
    env_from: Sequence[Manifest] = ()
    resources: Manifest = field(default_factory=lambda: {"requests": DEFAULT_REQUESTS})
    volumes: Sequence[Manifest] = ()
    mounts: Sequence[Manifest] = ()
    user: int | None = None
    """None leaves it to the image, or to OpenShift, which admits only ids of its own choice."""

    @property
    def has_claim(self) -> bool:
        return any("persistentVolumeClaim" in each for each in self.volumes)

    def add_to(self, pod: Manifest) -> None:
        container = pod["containers"][0]
        for holder, key, items in (
            (container, "env", self.env),
            (container, "envFrom", self.env_from),
            (container, "volumeMounts", self.mounts),
            (pod, "volumes", self.volumes),
        ):
            if items:
                holder[key] = [*holder.get(key, ()), *items]
        if self.user is not None:
            pod["securityContext"]["runAsUser"] = self.user
            if self.has_claim:
                pod["securityContext"]["fsGroup"] = self.user  # or only root could write to it


def access(plan: Plan, name: str, namespace: str) -> list[Manifest]:
    """A ServiceAccount in `namespace`, with just the permissions that the plan declares."""
    needs = [need for need in plan.needs() if need.cluster is plan.cluster]
    account = {"name": name, "namespace": namespace}
    found: list[Manifest] = [{"apiVersion": "v1", "kind": "ServiceAccount", "metadata": account}]
    for role in roles(name, needs):
        unbound = role["metadata"]["name"] != name  # only a namespace's owner can opt in
        found += [role] if unbound else [role, binding(role, name, namespace)]
    return found


def deployment(
    name: str,
    namespace: str,
    image: str,
    arguments: Sequence[str],
    replicas: int,
    grace: float,
    extras: PodExtras,
) -> Manifest:
    """Meets the restricted Pod Security Standard."""
    labels = {"app.kubernetes.io/name": name}
    container = {
        "name": "manager",
        "image": image,
        "command": ["informers", "run"],
        # Kubernetes would expand $(NAME) in an argument.
        "args": [each.replace("$", "$$") for each in (*arguments, "--listen", f":{PORT}")],
        "ports": [{"name": "metrics", "containerPort": PORT}],
        "readinessProbe": {"httpGet": {"path": "/readyz", "port": "metrics"}, "timeoutSeconds": 5},
        "livenessProbe": {
            "httpGet": {"path": "/healthz", "port": "metrics"},
            "timeoutSeconds": 5,
            "failureThreshold": 6,
        },
        "resources": extras.resources,
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
            "readOnlyRootFilesystem": True,
        },
    }
    spread = {
        "maxSkew": 1,
        "topologyKey": "kubernetes.io/hostname",
        "whenUnsatisfiable": "ScheduleAnyway",
        "labelSelector": {"matchLabels": labels},
    }
    pod = {
        "serviceAccountName": name,
        # A Service named redis would otherwise set REDIS_PORT, which may be a setting.
        "enableServiceLinks": False,
        "terminationGracePeriodSeconds": round(grace) + _SECONDS_AFTER_GRACE,
        "securityContext": {
            "runAsNonRoot": True,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "topologySpreadConstraints": [spread],
        "containers": [container],
    }
    extras.add_to(pod)
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name, "namespace": namespace, "labels": labels},
        "spec": {
            "replicas": replicas,
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": pod},
        },
    }
