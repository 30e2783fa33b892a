"""All that a manager was told to run. It is data: manifests and checks read it too."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from prometheus_client import CollectorRegistry

from informers.api.coordination_v1 import Lease
from informers.cache.cache import Cache
from informers.cluster import Cluster
from informers.controller.declaration import Declaration
from informers.controller.lifespans import DeclaredLifespan
from informers.controller.observing import Hooks
from informers.controller.permissions import Permission
from informers.controller.tasks import BackgroundTask
from informers.coordination.leases import LeaseSettings
from informers.errors import UsageError
from informers.objects import LabelSelector
from informers.objects.resource import describe_kind
from informers.webhooks.declared import Webhooks
from informers.webhooks.site import Site

_NAMESPACES = describe_kind("v1", "Namespace", None, None)


class Need(NamedTuple):
    """One permission in one place."""

    cluster: Cluster
    permission: Permission
    namespace: str | None
    """Empty for the whole cluster; None for each namespace that a selector may come to match."""


@dataclass
class Plan:
    cluster: Cluster
    namespace: str | None
    registry: CollectorRegistry
    clusters: list[Cluster] = field(default_factory=list)
    crds: dict[type, dict[str, Any]] = field(default_factory=dict)
    caches: list[Cache] = field(default_factory=list)
    controllers: list[Declaration] = field(default_factory=list)
    tasks: list[BackgroundTask] = field(default_factory=list)
    checks: list[BackgroundTask] = field(default_factory=list)
    lifespans: list[DeclaredLifespan] = field(default_factory=list)
    namespaces: Sequence[str] | LabelSelector | None = None
    """The default for informers, in place of `namespace`."""
    lease: LeaseSettings | None = None
    """As it was asked for; `lease_settings` fills in the defaults."""
    webhooks: Webhooks = field(default_factory=Webhooks)
    secret_settings: set[str | bytes] = field(default_factory=set, repr=False)
    observers: list[Callable[[Declaration], Hooks]] = field(default_factory=list)
    """Each gives further hooks for every controller."""

    @property
    def shards(self) -> int:
        return self.lease.shards if self.lease else 0

    def cluster_of(self, cache: Cache) -> Cluster:
        return next(each for each in self.clusters if each.connection.watches is cache.watches)

    def caches_on(self, cluster: Cluster) -> list[Cache]:
        return [cache for cache in self.caches if cache.watches is cluster.connection.watches]

    def lease_settings(self) -> LeaseSettings | None:
        if self.lease is None:
            return None
        if not (self.lease.name or self.controllers):
            raise UsageError("shards divide the keys of controllers, and none is declared")
        # Adding a daemon must not rename the Lease.
        first = min(self.controllers, key=lambda each: each.is_daemon, default=self.lease)
        name = self.lease.name or re.sub("[_.]", "-", first.name)
        return replace(self.lease, name=name, namespace=self.lease.namespace or self._home)

    def webhook_site(self) -> Site | None:
        """None if nothing that was declared needs a webhook."""
        return self.webhooks.site(self._home) if self.webhooks.need_server else None

    @property
    def _home(self) -> str:
        connected = self.cluster.connection.is_open
        return self.namespace or (self.cluster.namespace if connected else "default")

    def needs(self) -> Iterator[Need]:
        """Every permission that informers, controllers and tasks need, with repeats."""
        for cache in self.caches:
            cluster = self.cluster_of(cache)
            verbs = ["list"] if cache.spec.mode == "poll" else ["list", "watch"]
            yield from self._placed(cluster, Permission(cache.kind, *verbs), cache)
            if cache.namespace_selector is not None:
                yield Need(cluster, Permission(_NAMESPACES, "list", "watch"), "")
        for declared in self.controllers:
            for permission, where in declared.placed_needs:
                cluster = self.cluster_of(where) if where else declared.cluster
                yield from self._placed(cluster, permission, where)
        for permissions in (
            *(task.permissions for task in (*self.tasks, *self.checks)),
            *(lifespan.permissions for lifespan in self.lifespans),
        ):
            for permission in permissions:
                yield from self._placed(self.cluster, permission, None)
        if site := self.webhook_site():
            for permission in self.webhooks.permissions(site):
                yield from self._placed(self.cluster, permission, None)
        if lease := self.lease_settings():
            verbs, names = ["get", "patch"], [lease.name]
            if lease.shards:  # each replica has a Lease of its own, whose name nobody can foretell
                verbs, names = [*verbs, "delete"], []
            yield Need(self.cluster, Permission(Lease, "list", "watch", "create"), lease.namespace)
            yield Need(self.cluster, Permission(Lease, *verbs, names=names), lease.namespace)

    def _placed(self, cluster: Cluster, permission: Permission, cache: Cache | None) -> list[Need]:
        places: Sequence[str | None]
        if not permission.kind.namespaced:
            places = [""]
        elif permission.namespace is not None:
            places = [permission.namespace]
        elif cache is None or not cache.kind.namespaced:
            usual = [self.namespace or ""] if self.namespaces is None else self.namespaces
            places = [None] if isinstance(usual, LabelSelector) else usual
        else:
            places = [None] if cache.namespace_selector is not None else cache.namespaces
        return [Need(cluster, permission, place) for place in places]
