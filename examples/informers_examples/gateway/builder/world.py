"""What the builder may look up, and how references are resolved."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from informers import Key, Resource
from informers.api.core_v1 import Namespace, Secret, Service
from informers.api.discovery_v1 import EndpointSlice

from ..api import (
    GROUP,
    AuthorityMap,
    BackendTLSPolicy,
    GatewayClass,
    HTTPRoute,
    ParentReference,
    Reference,
    ReferenceGrant,
)


@dataclass(frozen=True, kw_only=True)
class World:
    """Lookups that do no I/O, and the names of the balancers that agents have."""

    gateway_class: Callable[[Key], GatewayClass | None]
    namespace: Callable[[Key], Namespace | None]
    service: Callable[[Key], Service | None]
    secret: Callable[[Key], Secret | None]
    config_map: Callable[[Key], AuthorityMap | None]
    policies_of_service: Callable[[Key], Iterable[BackendTLSPolicy]]
    routes_of_gateway: Callable[[Key], Iterable[HTTPRoute]]
    slices_of_service: Callable[[Key], Iterable[EndpointSlice]]
    grants_in_namespace: Callable[[str], Iterable[ReferenceGrant]]
    balancers: frozenset[str]

    def permits(self, from_kind: str, from_namespace: str, to_kind: str, to: Key) -> bool:
        """Whether a Gateway API object may refer to a core object."""
        return from_namespace == to.namespace or any(
            any(
                (source.group, source.kind, source.namespace) == (GROUP, from_kind, from_namespace)
                for source in grant.spec.from_
            )
            and any(
                (target.group, target.kind) == ("", to_kind) and target.name in (None, to.name)
                for target in grant.spec.to
            )
            for grant in self.grants_in_namespace(to.namespace)
        )


def target_of(reference: Reference, own_namespace: str) -> Key:
    return Key(reference.namespace or own_namespace, reference.name)


def is_core(reference: Reference, kind: str) -> bool:
    return not reference.group and reference.kind in (None, kind)


def seniority(obj: Resource) -> tuple[str, str]:
    """Sorts first the object that wins a conflict."""
    metadata = obj.metadata
    return metadata.creation_timestamp or "", f"{metadata.namespace}/{metadata.name}"


def targets_of(policy: BackendTLSPolicy) -> set[tuple[Key, str | None]]:
    """Each Service that a policy is for, with the name of a port if it is for only that one."""
    return {
        (Key(policy.metadata.namespace, target.name), target.section_name)
        for target in policy.spec.target_refs
        if (target.group, target.kind) == ("", "Service")
    }


def gateways_of(route: HTTPRoute) -> set[Key]:
    namespace = route.metadata.namespace
    return {key for each in route.spec.parent_refs if (key := parent_gateway(each, namespace))}


def parent_gateway(reference: ParentReference, own_namespace: str) -> Key | None:
    """None if the parent is something else, such as a mesh's Service."""
    if reference.group in (None, GROUP) and reference.kind in (None, "Gateway"):
        return target_of(reference, own_namespace)
    return None
