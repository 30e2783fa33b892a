"""Turn a Route into HTTPRoutes."""

from collections.abc import Iterable, Sequence

from informers import Resource, Struct, field, from_dict, to_dict
from informers.api.core_v1 import Service, ServicePort

from .notes import NoEquivalent, Object, Say


class _Backend(Struct):
    name: str
    kind: str = "Service"
    weight: int | None = None


class _Port(Struct):
    target_port: int | str = ""


class _Tls(Struct):
    termination: str = ""
    insecure_edge_termination_policy: str = ""
    certificate: str = ""
    key: str = ""
    ca_certificate: str = ""
    destination_ca_certificate: str = field(name="destinationCACertificate", default="")


class _RouteSpec(Struct):
    to: _Backend
    alternate_backends: Sequence[_Backend] = ()
    host: str = ""
    path: str = ""
    port: _Port = _Port()
    tls: _Tls = _Tls()
    wildcard_policy: str = ""


class Route(Resource, api="route.openshift.io/v1"):
    """The fields of a Route that an HTTPRoute can stand for."""

    spec: _RouteSpec


class Services:
    """The Services among the converted objects. A Route names a Pod's port, and not theirs."""

    def __init__(self, objects: Iterable[Object]) -> None:
        self._written = {
            (metadata.get("namespace") or "", metadata.get("name")): obj
            for obj in objects
            if (obj["apiVersion"], obj["kind"]) == ("v1", "Service")
            and (metadata := obj.get("metadata"))
        }

    def port(self, namespace: str, name: str, target: int | str, say: Say) -> int:
        if (written := self._written.get((namespace, name))) is None:
            if not isinstance(target, int):
                raise NoEquivalent(f"its port is not known: convert it with the Service {name}")
            say(f"the Service {name} is not in the input, so its port is taken to be {target}")
            return target
        ports = from_dict(Service, written).spec.ports
        if not (chosen := [each for each in ports if _leads_to(each, target)]):
            raise NoEquivalent(f"no port of the Service {name} leads to {target or 'a Pod'}")
        return chosen[0].port


def _leads_to(port: ServicePort, target: int | str) -> bool:
    names = ("", port.name, port.target_port or port.port, str(port.target_port or port.port))
    return target in names and (port.protocol or "TCP") == "TCP"


def http_routes(obj: Object, gateway: str, services: Services, say: Say) -> list[Object]:
    """One, and another if plain HTTP is redirected. Raises `NoEquivalent`."""
    if not gateway:
        raise NoEquivalent("give --gateway NAME to have an HTTPRoute in its place")
    route = from_dict(Route, obj)
    spec, tls, metadata = route.spec, route.spec.tls, to_dict(route.metadata)
    termination, insecure = tls.termination.lower(), tls.insecure_edge_termination_policy
    if termination == "passthrough":
        raise NoEquivalent("an HTTPRoute cannot pass TLS through")
    if termination == "reencrypt":
        raise NoEquivalent("it needs a BackendTLSPolicy, or its requests would go in plain text")
    backends = [
        {
            "name": each.name,
            "port": services.port(route.metadata.namespace, each.name, spec.port.target_port, say),
            **_weight(each, spec),
        }
        for each in (spec.to, *spec.alternate_backends)
    ]
    if not spec.host:
        say("it has no host, so its HTTPRoute takes every host of the Gateway: set spec.hostnames")
    if tls.certificate or tls.key or tls.ca_certificate or tls.destination_ca_certificate:
        say("the certificates and key in spec.tls are left out: they belong to the Gateway")
    namespace, _, name = gateway.rpartition("/")
    parent = {"name": name, **({"namespace": namespace} if namespace else {})}

    def http_route(metadata: Object, port: int | None, **rule: object) -> Object:
        path = {"type": "PathPrefix", "value": spec.path or "/"}
        return {
            "apiVersion": "gateway.networking.k8s.io/v1",
            "kind": "HTTPRoute",
            "metadata": metadata,
            "spec": {
                "parentRefs": [parent | {"port": port} if port else parent],
                **({"hostnames": [_hostname(spec)]} if spec.host else {}),
                "rules": [{"matches": [{"path": path}], **rule}],
            },
        }

    if not termination or insecure == "Allow":
        return [http_route(metadata, None, backendRefs=backends)]
    say("it is for HTTPS, so its HTTPRoute needs a listener on port 443 of the Gateway")
    routes = [http_route(metadata, 443, backendRefs=backends)]
    if insecure == "Redirect":
        redirect = {"type": "RequestRedirect", "requestRedirect": {"scheme": "https"}}
        renamed = metadata | {"name": f"{route.metadata.name}-to-https"}
        routes.append(http_route(renamed, 80, filters=[redirect]))
    return routes


def _weight(backend: _Backend, spec: _RouteSpec) -> dict[str, int]:
    if backend.weight == 0 or spec.alternate_backends:
        return {"weight": 100 if backend.weight is None else backend.weight}
    return {}


def _hostname(spec: _RouteSpec) -> str:
    host = spec.host.lower()
    return f"*.{host.partition('.')[2]}" if spec.wildcard_policy == "Subdomain" else host
