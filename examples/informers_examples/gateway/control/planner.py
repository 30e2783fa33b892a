"""Keeps each Gateway's plan up to date with what it was built from. It makes no request."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from informers import Context, Informer, Key

from ..api import AuthorityMap, BackendTLSPolicy, HTTPRoute
from ..builder.build import build
from ..builder.endpoints import refresh_endpoints
from ..builder.plan import Plan, RouteReport
from ..builder.world import gateways_of
from .caches import Caches, service_of, services_of
from .hub import Hub


class Planner:
    """`on_plan` gets a Gateway's key, and the routes and policies whose verdicts changed."""

    def __init__(
        self, caches: Caches, hub: Hub, on_plan: Callable[[Key, Iterable[Key], Iterable[Key]], None]
    ) -> None:
        self._caches, self._hub, self._on_plan = caches, hub, on_plan

    def watches(self) -> Mapping[Informer[Any], Callable[[Any], Iterable[Key]]]:
        caches = self._caches
        return {
            caches.classes: lambda each: caches.gateways_by_class.keys_for(each.metadata.name),
            caches.secrets: lambda secret: caches.gateways_by_secret.keys_for(secret.key),
            caches.routes: self._behind_on,
            caches.services: lambda service: self._using(service.key),
            caches.policies: self._behind_on_policy,
            caches.config_maps: self._trusting,
            caches.grants: lambda _: list(self._hub.channels),
            caches.namespaces: lambda _: list(self._hub.channels),
        }

    def endpoint_watches(self) -> Mapping[Informer[Any], Callable[[Any], Iterable[Key]]]:
        return {self._caches.slices: lambda part: filter(self._using, [service_of(part)])}

    async def reconcile_endpoints(self, service: Key, ctx: Context) -> None:
        """Neither this nor `reconcile` ever waits, so they cannot overwrite each other's plans."""
        for key in self._using(service):
            before = self._hub.channels[key].plan
            refreshed = refresh_endpoints(before, service, self._caches.world)
            if refreshed is None:
                await self.reconcile(key, ctx)
            elif refreshed.backends:
                self._hub.store_backends(refreshed.plan, refreshed.backends)
                self._tell_of_weights(ctx, before.routes, refreshed.reports)

    async def reconcile(self, key: Key, ctx: Context) -> None:
        gateway, before = self._caches.gateways.get(key), self._hub.plan(key)
        routes, policies = (before.routes, before.policies) if before else ({}, {})
        if gateway is None or not self._caches.is_ours(gateway):
            self._hub.forget(key)
            self._on_plan(key, routes, policies)
            return
        plan = build(gateway, self._caches.world)
        self._hub.store(plan)
        self._on_plan(key, _changed(routes, plan.routes), _changed(policies, plan.policies))
        self._tell_of_weights(ctx, routes, plan.routes)
        self._tell_of_balancers(ctx, before, plan)

    def _tell_of_weights(
        self, ctx: Context, old: Mapping[Key, RouteReport], new: Mapping[Key, RouteReport]
    ) -> None:
        for key, report in new.items():
            earlier = old.get(key)
            if report.moved == (earlier.moved if earlier else ""):
                continue
            route = self._caches.routes.get(key)
            if report.moved:
                ctx.event("WeightMoved", report.moved, warning=True, on=route)
            elif report.flowing:  # weight also stops moving when the last sibling stops
                ctx.event("WeightRestored", "requests follow the declared weights again", on=route)

    def _tell_of_balancers(self, ctx: Context, before: Plan | None, plan: Plan) -> None:
        for key in plan.misnamed_balancers.difference(before.misnamed_balancers if before else ()):
            known = ", ".join(sorted(self._caches.world.balancers))
            message = f"using round_robin, as the balancer is not one of {known}"
            ctx.event("UnknownBalancer", message, warning=True, on=self._caches.services.get(key))

    def _using(self, service: Key) -> list[Key]:
        return [key for key, each in self._hub.channels.items() if service in each.plan.services]

    def _affected_by(self, policy: BackendTLSPolicy) -> set[Key]:
        return {key for service in services_of(policy) for key in self._using(service)}

    def _trusting(self, config_map: AuthorityMap) -> set[Key]:
        policies = self._caches.policies_by_config_map.get(config_map.key)
        return {key for policy in policies for key in self._affected_by(policy)}

    def _behind_on_policy(self, policy: BackendTLSPolicy) -> list[Key]:
        current = self._caches.policies.get(policy.key)
        return [
            key
            for key in self._affected_by(policy)
            if not (
                current
                and (report := self._hub.channels[key].plan.policies.get(policy.key))
                and report.is_about(current)
            )
        ]

    def _behind_on(self, route: HTTPRoute) -> list[Key]:
        """Skips Gateways that know the route as it is now, so a status write rebuilds nothing."""
        current = self._caches.routes.get(route.key)
        return [
            key
            for key in gateways_of(route)
            if not (current and (plan := self._hub.plan(key)) and plan.report_on(current))
        ]


def _changed(old: Mapping[Key, object], new: Mapping[Key, object]) -> list[Key]:
    return [key for key in {*old, *new} if old.get(key) != new.get(key)]
