"""The objects that a user would write."""

from collections.abc import Mapping, Sequence
from typing import Any

from informers import Key

from ..api import API
from ..names import CONTROLLER_NAME

Manifest = dict[str, Any]
CLASS_NAME = "nginx"
APP_PORT = 3000


def _manifest(api: str, kind: str, key: Key, **body: Any) -> Manifest:
    where = {"namespace": key.namespace} if key.namespace else {}
    return {"apiVersion": api, "kind": kind, "metadata": {"name": key.name, **where}, **body}


def namespace(name: str) -> Manifest:
    return _manifest("v1", "Namespace", Key("", name))


def gateway_class(name: str = CLASS_NAME, controller: str = CONTROLLER_NAME) -> Manifest:
    return _manifest(API, "GatewayClass", Key("", name), spec={"controllerName": controller})


def gateway(key: Key, *, secret: str | None = None, class_name: str = CLASS_NAME) -> Manifest:
    """HTTP on port 80 and, given a Secret's name, HTTPS on 443."""
    listeners: list[Manifest] = [{"name": "http", "port": 80, "protocol": "HTTP"}]
    if secret:
        tls = {"certificateRefs": [{"name": secret}]}
        listeners.append({"name": "https", "port": 443, "protocol": "HTTPS", "tls": tls})
    spec = {"gatewayClassName": class_name, "listeners": listeners}
    return _manifest(API, "Gateway", key, spec=spec)


def route(name: str, parent: Key, weights: Mapping[str, int], path: str = "/") -> Manifest:
    rule = {
        "matches": [{"path": {"value": path}}],
        "backendRefs": [{"name": app, "port": 80, "weight": w} for app, w in weights.items()],
    }
    spec = {"parentRefs": [{"name": parent.name}], "rules": [rule]}
    return _manifest(API, "HTTPRoute", Key(parent.namespace, name), spec=spec)


def service(key: Key) -> Manifest:
    """Without a selector, so that `endpoints` decides what is behind it."""
    return _manifest("v1", "Service", key, spec={"clusterIP": "None", "ports": [{"port": 80}]})


def endpoints(service: Key, addresses: Sequence[str]) -> Manifest:
    manifest = _manifest(
        "discovery.k8s.io/v1",
        "EndpointSlice",
        service,
        addressType="IPv4",
        ports=[{"port": APP_PORT}],
        endpoints=[{"addresses": [address]} for address in addresses],
    )
    manifest["metadata"]["labels"] = {"kubernetes.io/service-name": service.name}
    return manifest


def annotated(manifest: Manifest, name: str, value: str) -> Manifest:
    return {**manifest, "metadata": {**manifest["metadata"], "annotations": {name: value}}}
