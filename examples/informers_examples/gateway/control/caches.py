"""The control plane's informers, and the builder's view of them."""

from informers import Key, Manager, Resource
from informers.api.apps_v1 import Deployment
from informers.api.core_v1 import Namespace, Secret, Service, ServiceAccount
from informers.api.discovery_v1 import EndpointSlice

from ..agent.installation import balancers
from ..api import AuthorityMap, BackendTLSPolicy, Gateway, GatewayClass, HTTPRoute, ReferenceGrant
from ..builder.world import World, gateways_of, target_of, targets_of
from ..names import AGENT_LABEL, CONTROLLER_NAME, agent_name

_SERVICE_LABEL = "kubernetes.io/service-name"


class Caches:
    """Every `resync` seconds, each class, Gateway, route and policy is looked at again."""

    def __init__(self, manager: Manager, resync: float) -> None:
        self.classes = manager.informer(GatewayClass, resync=resync)
        self.gateways = manager.informer(Gateway, resync=resync)
        self.routes = manager.informer(HTTPRoute, resync=resync)
        self.grants = manager.informer(ReferenceGrant)
        self.policies = manager.informer(BackendTLSPolicy, resync=resync, optional=True)
        self.config_maps = manager.informer(AuthorityMap)
        self.namespaces = manager.informer(Namespace)
        self.services = manager.informer(Service)
        self.slices = manager.informer(EndpointSlice, labels=_SERVICE_LABEL)
        self.secrets = manager.informer(Secret, fields={"type": "kubernetes.io/tls"})
        self.deployments = manager.informer(Deployment, labels=AGENT_LABEL)
        self.accounts = manager.informer(ServiceAccount, labels=AGENT_LABEL)

        self.gateways_by_class = self.gateways.index(lambda each: [each.spec.gateway_class_name])
        self.gateways_by_secret = self.gateways.index(_secrets_of)
        self.policies_by_config_map = self.policies.index(_config_maps_of)
        self.world = World(
            gateway_class=self.classes.get,
            namespace=self.namespaces.get,
            service=self.services.get,
            secret=self.secrets.get,
            config_map=self.config_maps.get,
            policies_of_service=self.policies.index(services_of).get,
            routes_of_gateway=self.routes.index(gateways_of).get,
            slices_of_service=self.slices.index(lambda each: [service_of(each)]).get,
            grants_in_namespace=self.grants.index(lambda each: [each.metadata.namespace]).get,
            balancers=balancers(),
        )

    def is_ours(self, gateway: Gateway) -> bool:
        """Deleting a class does not take its running Gateways down."""
        gateway_class = self.classes.get(Key("", gateway.spec.gateway_class_name))
        if gateway_class is None:
            return is_child(self.deployments.get(agents_key(gateway)), gateway)
        return gateway_class.spec.controller_name == CONTROLLER_NAME


def agents_key(gateway: Gateway) -> Key:
    return Key(gateway.metadata.namespace, agent_name(gateway.key))


def is_child(child: Resource | None, gateway: Gateway) -> bool:
    owner = child.metadata.controller if child else None
    return owner is not None and owner.uid == gateway.metadata.uid


def service_of(part: EndpointSlice) -> Key:
    return Key(part.metadata.namespace, part.metadata.labels.get(_SERVICE_LABEL, ""))


def services_of(policy: BackendTLSPolicy) -> set[Key]:
    return {service for service, _ in targets_of(policy)}


def _config_maps_of(policy: BackendTLSPolicy) -> set[Key]:
    references = policy.spec.validation.ca_certificate_refs
    return {Key(policy.metadata.namespace, reference.name) for reference in references}


def _secrets_of(gateway: Gateway) -> set[Key]:
    return {
        target_of(reference, gateway.metadata.namespace)
        for listener in gateway.spec.listeners
        for reference in listener.tls.certificate_refs
    }
