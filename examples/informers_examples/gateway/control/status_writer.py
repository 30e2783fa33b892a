"""The one writer of all status."""

import asyncio
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any

from informers import Context, Informer, Key, NotFound, Resource, Struct, find_condition, to_dict

from ..api import (
    GatewayClassStatus,
    HTTPRouteStatus,
    ParentReference,
    PolicyStatus,
    SupportedFeature,
)
from ..builder.build import judge_class
from ..builder.verdict import Verdict
from ..builder.world import gateways_of, target_of
from ..features import SUPPORTED_FEATURES
from ..names import CONTROLLER_NAME
from . import statuses
from .caches import Caches, agents_key, is_child
from .hub import Hub
from .programmed import judge_replicas


def subject(kind: str, key: Key) -> Key:
    """A key in the writer's queue, which is fair among namespaces and so among kinds too."""
    return Key(f"{kind}/{key.namespace}".rstrip("/"), key.name)


class StatusWriter:
    """Works from the latest plans and replies, and writes only what differs."""

    def __init__(self, caches: Caches, hub: Hub, problems: Mapping[Key, str]) -> None:
        self._caches, self._hub, self._problems = caches, hub, problems

    def watches(self) -> Mapping[Informer[Any], Callable[[Any], Iterable[Key]]]:
        caches = self._caches
        return {
            caches.classes: lambda each: [subject("GatewayClass", each.key)],
            caches.gateways: lambda each: [subject("Gateway", each.key)],
            caches.routes: lambda each: [subject("HTTPRoute", each.key)],
            caches.policies: lambda each: [subject("BackendTLSPolicy", each.key)],
            caches.services: _owning_gateway,
            caches.deployments: _owning_gateway,
        }

    async def reconcile(self, queued: Key, ctx: Context) -> None:
        kind, _, namespace = queued.namespace.partition("/")
        write = {
            "GatewayClass": self._class,
            "Gateway": self._gateway,
            "HTTPRoute": self._route,
            "BackendTLSPolicy": self._policy,
        }
        await write[kind](Key(namespace, queued.name), ctx)

    async def _class(self, key: Key, ctx: Context) -> None:
        found = self._caches.classes.get(key)
        if found is not None and found.spec.controller_name == CONTROLLER_NAME:
            old, generation = found.status, found.metadata.generation
            conditions = statuses.conditions(old.conditions, [judge_class(found)], generation)
            features = tuple(SupportedFeature(name=name) for name in SUPPORTED_FEATURES)
            new = GatewayClassStatus(conditions=conditions, supported_features=features)
            await _write(ctx, found, old, new)

    async def _gateway(self, key: Key, ctx: Context) -> None:
        gateway, channel = self._caches.gateways.get(key), self._hub.channels.get(key)
        if gateway is None or channel is None:
            return
        built, current = channel.plan.gateway.metadata, gateway.metadata
        if (built.uid, built.generation) != (current.uid, current.generation):
            return  # the plan that is on its way will wake us
        deployment = self._caches.deployments.get(agents_key(gateway))
        verdict, recheck_after = judge_replicas(
            channel,
            deployment.status.ready_replicas if deployment else 0,
            find_condition(gateway.status.conditions, "Programmed"),
            asyncio.get_running_loop().time(),
        )
        if recheck_after is not None:
            ctx.requeue_after(recheck_after)
        if key in self._problems and verdict.reason != "Invalid":
            verdict = Verdict("Programmed", False, "NoResources", self._problems[key])
        service = self._caches.services.get(agents_key(gateway))
        addresses = statuses.addresses_of(service if is_child(service, gateway) else None)
        status = statuses.gateway_status(gateway.status, channel.plan, verdict, addresses)
        await _write(ctx, gateway, gateway.status, status)

    async def _route(self, key: Key, ctx: Context) -> None:
        route = self._caches.routes.get(key)
        if route is None:
            return
        ours: list[tuple[ParentReference, tuple[Verdict, ...]]] = []
        for parent in sorted(gateways_of(route)):
            gateway, plan = self._caches.gateways.get(parent), self._hub.plan(parent)
            if gateway is not None and self._caches.is_ours(gateway):
                report = plan.report_on(route) if plan else None
                if report is None:
                    return  # as above
                ours += report.parents
        parents = statuses.route_parents(route, ours)
        if parents != route.status.parents:
            await _write(ctx, route, route.status, HTTPRouteStatus(parents=parents))

    async def _policy(self, key: Key, ctx: Context) -> None:
        policy = self._caches.policies.get(key)
        if policy is None:
            return
        ours = {
            gateway: report
            for gateway, channel in self._hub.channels.items()
            if (report := channel.plan.policies.get(key))
        }
        if not all(report.is_about(policy) for report in ours.values()):
            return  # as above
        named = (target_of(each.ancestor_ref, key.namespace) for each in policy.status.ancestors)
        if any(map(self._awaits_plan, named)):
            ctx.requeue_after(1)  # if that plan does not use the policy, it will not wake us
            return
        ancestors = statuses.policy_ancestors(policy, ours)
        if ancestors != policy.status.ancestors:
            await _write(ctx, policy, policy.status, PolicyStatus(ancestors=ancestors))

    def _awaits_plan(self, key: Key) -> bool:
        gateway = self._caches.gateways.get(key)
        return gateway is not None and self._caches.is_ours(gateway) and not self._hub.plan(key)


async def _write(ctx: Context, obj: Resource, old: Struct, new: Struct) -> None:
    """Guarded by the object's version, so another controller's entries are never lost."""
    if new != old:
        with suppress(NotFound):
            await ctx.cluster.patch(obj, {"status": to_dict(new)}, subresource="status")


def _owning_gateway(child: Resource) -> list[Key]:
    owner = child.metadata.controller
    if owner is None or owner.kind != "Gateway":
        return []
    return [subject("Gateway", Key(child.metadata.namespace, owner.name))]
