"""Turns verdicts into status. With nothing new to say, the result equals what is there."""

from collections.abc import Iterable, Mapping, Sequence

from informers import Condition, Key, with_condition
from informers.api.core_v1 import Service

from ..api import (
    GROUP,
    AncestorStatus,
    BackendTLSPolicy,
    GatewayAddress,
    GatewayStatus,
    HTTPRoute,
    ListenerStatus,
    ParentReference,
    RouteParentStatus,
)
from ..builder.plan import Plan
from ..builder.policies import PolicyReport
from ..builder.verdict import Verdict
from ..names import CONTROLLER_NAME

_LONGEST_MESSAGE = 8000
_MOST_ADDRESSES = _MOST_ANCESTORS = 16


def conditions(
    old: Sequence[Condition], verdicts: Iterable[Verdict], generation: int
) -> Sequence[Condition]:
    """`old` brought up to date. Types that others wrote are kept."""
    for verdict in verdicts:
        condition = Condition(
            type=verdict.type,
            status=str(verdict.holds),
            reason=verdict.reason,
            message=verdict.message[:_LONGEST_MESSAGE],
            observed_generation=generation,
        )
        old = with_condition(old, condition)
    return old


def addresses_of(service: Service | None) -> tuple[GatewayAddress, ...]:
    if service is None:
        return ()
    if service.spec.type != "LoadBalancer":
        found = [("IPAddress", ip) for ip in service.spec.cluster_ips]
    else:
        found = [
            ("IPAddress", ingress.ip) if ingress.ip else ("Hostname", ingress.hostname or "")
            for ingress in service.status.load_balancer.ingress
        ]
    addresses = [GatewayAddress(type=kind, value=value) for kind, value in found if value]
    return tuple(addresses[:_MOST_ADDRESSES])


def gateway_status(
    old: GatewayStatus, plan: Plan, replicas: Verdict, addresses: Sequence[GatewayAddress]
) -> GatewayStatus:
    """`replicas` is the agents' joint verdict, which the Gateway and its listeners share."""
    generation = plan.gateway.metadata.generation
    if not plan.accepted.holds:
        replicas = _not_programmed("Invalid", plan.accepted.message)
    overall = replicas
    if replicas.holds and not addresses:
        overall = _not_programmed("AddressNotAssigned", "the agents' Service has no address yet")

    earlier = {listener.name: listener.conditions for listener in old.listeners}
    listeners = []
    for each in plan.listeners:
        name = each.spec.name
        programmed = _not_programmed("Invalid", each.problem) if each.problem else replicas
        verdicts = each.accepted, each.resolved, each.conflicted, programmed
        listeners.append(
            ListenerStatus(
                name=name,
                supported_kinds=each.kinds,
                attached_routes=plan.attached_routes.get(name, 0),
                conditions=conditions(earlier.get(name, ()), verdicts, generation),
            )
        )
    return GatewayStatus(
        addresses=addresses,
        conditions=conditions(old.conditions, (plan.accepted, overall), generation),
        listeners=listeners,
    )


def route_parents(
    route: HTTPRoute, ours: Iterable[tuple[ParentReference, Sequence[Verdict]]]
) -> tuple[RouteParentStatus, ...]:
    """Other controllers' entries, and the order of all, stay as they are."""
    unwritten = dict(ours)

    def entry(reference: ParentReference, old: Sequence[Condition]) -> RouteParentStatus:
        verdicts = unwritten.pop(reference)
        if all(verdict.type != "PartiallyInvalid" for verdict in verdicts):
            old = [each for each in old if each.type != "PartiallyInvalid"]
        return RouteParentStatus(
            parent_ref=reference,
            controller_name=CONTROLLER_NAME,
            conditions=conditions(old, verdicts, route.metadata.generation),
        )

    entries = []
    for existing in route.status.parents:
        if existing.controller_name != CONTROLLER_NAME:
            entries.append(existing)
        elif existing.parent_ref in unwritten:
            entries.append(entry(existing.parent_ref, existing.conditions))
    return (*entries, *(entry(reference, ()) for reference in list(unwritten)))


def policy_ancestors(
    policy: BackendTLSPolicy, ours: Mapping[Key, PolicyReport]
) -> tuple[AncestorStatus, ...]:
    """One entry for each Gateway, as far as there is room. Other controllers' entries stay."""
    unwritten = {
        ParentReference(group=GROUP, kind="Gateway", namespace=key.namespace, name=key.name): report
        for key, report in sorted(ours.items())
    }

    def entry(reference: ParentReference, old: Sequence[Condition]) -> AncestorStatus:
        report = unwritten.pop(reference)
        verdicts = report.accepted, report.resolved
        return AncestorStatus(
            ancestor_ref=reference,
            controller_name=CONTROLLER_NAME,
            conditions=conditions(old, verdicts, policy.metadata.generation),
        )

    entries = []
    for existing in policy.status.ancestors:
        if existing.controller_name != CONTROLLER_NAME:
            entries.append(existing)
        elif existing.ancestor_ref in unwritten:
            entries.append(entry(existing.ancestor_ref, existing.conditions))
    return (*entries, *(entry(reference, ()) for reference in list(unwritten)))[:_MOST_ANCESTORS]


def _not_programmed(reason: str, message: str) -> Verdict:
    return Verdict("Programmed", False, reason, message)
