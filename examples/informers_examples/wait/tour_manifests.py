"""The tour's workloads. Annotations tell the simulated node how each Pod is to fail."""

from typing import Any, NamedTuple


class Trouble(NamedTuple):
    claim: str
    sign: str
    """What a report must say for the claim to hold."""
    annotations: dict[str, str]
    pod_spec: dict[str, Any]


_NO_CLAIM = '0/1 nodes are available: persistentvolumeclaim "uploads" not found.'
TROUBLES = {
    "api": Trouble(
        "a crash loop, with its exit code and message",
        "exited with code 3: DATABASE_URL is not set",
        {"fail": "crash-loop", "exit-code": "3", "message": "DATABASE_URL is not set"},
        {},
    ),
    "batch": Trouble(
        "a quota",
        "exceeded quota",
        {},
        {"priorityClassName": "system-cluster-critical"},
    ),
    "files": Trouble(
        "a missing claim",
        'there is no claim "uploads"',
        {"fail": "unschedulable", "message": _NO_CLAIM},
        {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "uploads"}}]},
    ),
    "search": Trouble("no node with room", "Insufficient cpu", {"fail": "unschedulable"}, {}),
    "shop": Trouble(
        "a failing init container",
        'init container "schema" exited',
        {"fail": "init", "message": "waiting for the database timed out"},
        {"initContainers": [{"name": "schema", "image": "schema:1"}]},
    ),
    "web": Trouble("an image that cannot be pulled", "web:1", {"fail": "image-pull"}, {}),
}


def _template(name: str, annotations: dict[str, str], pod_spec: dict[str, Any]) -> dict[str, Any]:
    annotations = {f"simulated-node/{key}": value for key, value in annotations.items()}
    return {
        "metadata": {"labels": {"app": name}, "annotations": annotations},
        "spec": {"containers": [{"name": name, "image": f"{name}:1"}], **pod_spec},
    }


def _manifest(api: str, kind: str, name: str, **spec: Any) -> dict[str, Any]:
    return {"apiVersion": api, "kind": kind, "metadata": {"name": name}, "spec": spec}


def deployment(name: str, *, broken: bool = False, like: str = "") -> dict[str, Any]:
    trouble = TROUBLES[like or name] if broken else Trouble("", "", {}, {})
    template = _template(name, trouble.annotations, trouble.pod_spec)
    selector, replicas = {"matchLabels": {"app": name}}, 2 if name in TROUBLES else 1
    return _manifest(
        "apps/v1", "Deployment", name, replicas=replicas, selector=selector, template=template
    )


def job(name: str) -> dict[str, Any]:
    failure = {"fail": "exit", "exit-code": "4", "message": "table orders already exists"}
    template = _template(name, failure, {"restartPolicy": "Never"})
    return _manifest("batch/v1", "Job", name, backoffLimit=0, template=template)


def quota() -> dict[str, Any]:
    scope = {"scopeName": "PriorityClass", "operator": "In", "values": ["system-cluster-critical"]}
    selector = {"matchExpressions": [scope]}
    return _manifest("v1", "ResourceQuota", "critical", hard={"pods": "0"}, scopeSelector=selector)
