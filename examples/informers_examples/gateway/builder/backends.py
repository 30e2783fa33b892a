"""Resolves backendRefs to endpoints."""

from informers import Key
from informers.api.core_v1 import Service

from ..api import ServiceReference
from ..names import BALANCER_ANNOTATION
from ..protocol import Backend
from .policies import Policies
from .verdict import Refusal
from .world import World, is_core, target_of

DEFAULT_BALANCER = "round_robin"
_OTHER_PROTOCOLS = {"kubernetes.io/h2c", "grpc"}
_TLS_PROTOCOLS = {"kubernetes.io/wss", "https"}


class Backends:
    """Collects one Gateway's backends. `misnamed` are Services that ask for an unknown balancer."""

    def __init__(self, world: World) -> None:
        self.by_name: dict[str, Backend] = {}
        self.services: dict[Key, dict[str, str]] = {}
        self.misnamed: set[Key] = set()
        self.policies = Policies(world)
        self._world = world

    def resolve(self, reference: ServiceReference, route_namespace: str) -> str | None:
        """The backend's name in `by_name`, or None if its policy is not valid. Raises `Refusal`."""
        key = target_of(reference, route_namespace)
        if not is_core(reference, "Service"):
            raise Refusal("InvalidKind", f"the backend {key} must be a core Service")
        if not self._world.permits("HTTPRoute", route_namespace, "Service", key):
            raise Refusal("RefNotPermitted", f"no ReferenceGrant allows the use of Service {key}")
        name = f"{key}:{reference.port}"
        if name not in self.by_name:
            if (backend := self._backend(name, key, reference.port)) is None:
                return None
            self.by_name[name] = backend
        return name

    def _backend(self, name: str, key: Key, number: int | None) -> Backend | None:
        port_names = self.services.setdefault(key, {})
        service = self._world.service(key)
        if service is None:
            raise Refusal("BackendNotFound", f"Service {key} does not exist")
        spec = service.spec
        if spec.type == "ExternalName":
            raise Refusal("InvalidKind", f"Service {key} is of type ExternalName")
        port = next((p for p in spec.ports if p.port == number and p.protocol == "TCP"), None)
        if port is None:
            raise Refusal("BackendNotFound", f"Service {key} has no TCP port {number}")
        if port.app_protocol in _OTHER_PROTOCOLS:
            message = f"Service {key} speaks {port.app_protocol}, not HTTP/1.1"
            raise Refusal("UnsupportedProtocol", message)
        policy = self.policies.governing(service, port.name)
        tls = self.policies.tls(policy) if policy else None
        if policy and not tls:
            return None
        if port.app_protocol in _TLS_PROTOCOLS and not tls:
            message = f"Service {key} speaks {port.app_protocol}, and has no BackendTLSPolicy"
            raise Refusal("UnsupportedProtocol", message)
        balancer = service.metadata.annotations.get(BALANCER_ANNOTATION, DEFAULT_BALANCER)
        if balancer not in self._world.balancers:
            self.misnamed.add(key)
            balancer = DEFAULT_BALANCER
        port_names[name] = port.name
        return Backend(ready_endpoints(self._world, service, port.name), balancer, tls)


def ready_endpoints(world: World, service: Service, port_name: str) -> tuple[tuple[str, int], ...]:
    ready: dict[str, set[tuple[str, int]]] = {"IPv4": set(), "IPv6": set()}
    for part in world.slices_of_service(service.key):
        number = next((p.port for p in part.ports if (p.name or "") == port_name), None)
        if number and 0 < number < 65536 and part.address_type in ready:
            ready[part.address_type].update(
                (endpoint.addresses[0], number)
                for endpoint in part.endpoints
                if endpoint.addresses and endpoint.conditions.ready is not False
            )
    # A dual-stack Service lists every Pod twice: use its first family that has any.
    for family in (*service.spec.ip_families, *ready):
        if ready[family]:
            return tuple(sorted(ready[family]))
    return ()
