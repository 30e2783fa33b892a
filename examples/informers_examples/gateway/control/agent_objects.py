"""The ServiceAccount, Service and Deployment of a Gateway's agents."""

from typing import Any

from informers import from_dict
from informers.api.apps_v1 import Deployment
from informers.api.core_v1 import Service, ServiceAccount

from ..agent.nginx_conf import DRAIN_SECONDS
from ..api import GROUP, Gateway
from ..builder.plan import Plan
from ..names import AGENT_LABEL, AGENT_PROBE_PORT, agent_name
from ..protocol import AUDIENCE
from .settings import Settings

CREDENTIALS = "/var/run/gateway"
STATE = "/var/lib/gateway"
CA_ANNOTATION = "gateway.informers/ca"
_LONGEST_LABEL = 63
_UNLISTING_SECONDS = 5


def service_account(gateway: Gateway) -> ServiceAccount:
    """It is bound to no role: its token only tells the control plane which Gateway is calling."""
    body = {"metadata": _metadata(gateway), "automountServiceAccountToken": False}
    return from_dict(ServiceAccount, body)


def service(plan: Plan, settings: Settings) -> Service | None:
    """None without a port. A listener keeps its port while only its certificate is missing."""
    numbers = sorted({each.spec.port for each in plan.listeners if each.accepted.holds})
    if not numbers:
        return None
    spec = {
        "type": settings.service_type,
        "selector": _selector(plan.gateway),
        "ports": [{"name": f"port-{n}", "port": n, "protocol": "TCP"} for n in numbers],
    }
    return from_dict(Service, {"metadata": _metadata(plan.gateway), "spec": spec})


def deployment(gateway: Gateway, settings: Settings, ca: str) -> Deployment:
    """Nothing in it depends on listeners or routes, so changing those restarts no Pod."""
    metadata = _metadata(gateway)
    ca_field = {"fieldPath": f"metadata.annotations['{CA_ANNOTATION}']"}
    credentials = [
        {"serviceAccountToken": {"path": "token", "audience": AUDIENCE}},
        {"downwardAPI": {"items": [{"path": "ca.crt", "fieldRef": ca_field}]}},
    ]
    template = {
        "metadata": {
            "labels": metadata["labels"],
            "annotations": {**metadata["annotations"], CA_ANNOTATION: ca},
        },
        "spec": {
            "serviceAccountName": metadata["name"],
            "terminationGracePeriodSeconds": _UNLISTING_SECONDS + DRAIN_SECONDS + 5,
            "securityContext": {
                "runAsNonRoot": True,
                "seccompProfile": {"type": "RuntimeDefault"},
                "sysctls": [{"name": "net.ipv4.ip_unprivileged_port_start", "value": "0"}],
            },
            "containers": [_container(gateway, settings)],
            "volumes": [
                {"name": "state", "emptyDir": {"medium": "Memory"}},
                {"name": "credentials", "projected": {"sources": credentials}},
            ],
        },
    }
    spec = {
        "replicas": settings.agent_replicas,
        "selector": {"matchLabels": _selector(gateway)},
        "template": template,
    }
    return from_dict(Deployment, {"metadata": metadata, "spec": spec})


def _container(gateway: Gateway, settings: Settings) -> dict[str, Any]:
    return {
        "name": "agent",
        "image": settings.agent_image,
        "imagePullPolicy": "IfNotPresent",
        "command": ["informers-examples", "gateway", "agent"],
        "args": [
            f"--gateway={gateway.key}",
            f"--control-plane={settings.url}",
            f"--ca-file={CREDENTIALS}/ca.crt",
            f"--token-file={CREDENTIALS}/token",
            f"--state-dir={STATE}",
            f"--listen=:{AGENT_PROBE_PORT}",
            *([] if settings.agent_access_log else ["--no-access-log"]),
        ],
        "ports": [{"name": "metrics", "containerPort": AGENT_PROBE_PORT, "protocol": "TCP"}],
        "readinessProbe": {"httpGet": {"path": "/readyz", "port": "metrics"}, "periodSeconds": 2},
        "livenessProbe": {"httpGet": {"path": "/healthz", "port": "metrics"}},
        # Requests keep arriving until every node has heard that the Pod is going.
        "lifecycle": {"preStop": {"exec": {"command": ["sleep", str(_UNLISTING_SECONDS)]}}},
        "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}},
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        },
        "volumeMounts": [
            {"name": "state", "mountPath": STATE},
            {"name": "credentials", "mountPath": CREDENTIALS, "readOnly": True},
        ],
    }


def _selector(gateway: Gateway) -> dict[str, str]:
    return {AGENT_LABEL: agent_name(gateway.key)}


def _metadata(gateway: Gateway) -> dict[str, Any]:
    infrastructure, name = gateway.spec.infrastructure, gateway.metadata.name
    labels = {**infrastructure.labels, **_selector(gateway)}
    if len(name) <= _LONGEST_LABEL:
        labels[f"{GROUP}/gateway-name"] = name
    return {
        "name": agent_name(gateway.key),
        "namespace": gateway.metadata.namespace,
        "labels": labels,
        "annotations": dict(infrastructure.annotations),
    }
