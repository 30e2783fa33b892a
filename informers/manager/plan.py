"""All that a manager was told to run. It is data: manifests and checks read it too."""

import re
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from prometheus_client import CollectorRegistry

from informers.api.coordination_v1 import Lease
from informers.cache.feed import Feed
from informers.cache.informer import Informer, feed_of
from informers.cluster import Cluster, watches_of
from informers.controller.permissions import Permission
from informers.controller.runner import Runner
from informers.errors import UsageError
from informers.manager.replicas.leases import Terms
from informers.objects import LabelSelector
from informers.objects.resource import describe_kind
from informers.objects.secrets import SeenSecrets, secrets_seen
from informers.threads import Threads, threads_started

_NAMESPACES = describe_kind("v1", "Namespace", None, None)
_SECRETS_PER_TASK = 1000


@dataclass
class BackgroundTask:
    name: str
    function: Callable[[], Awaitable[None]]
    leader_only: bool
    permissions: Sequence[Permission]
    secrets: SeenSecrets = field(default_factory=lambda: SeenSecrets(_SECRETS_PER_TASK))
    threads: Threads = field(default_factory=Threads)
    is_running: bool = False

    async def run(self) -> None:
        """Await it in a task of its own, whose context this changes."""
        secrets_seen.set(self.secrets)
        threads_started.set(self.threads)
        self.is_running = True
        try:
            await self.function()
        finally:
            self.is_running = False

    def is_at_work(self) -> bool:
        return self.is_running or self.threads.are_busy()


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
    informers: list[Informer[Any]] = field(default_factory=list)
    feeds: list[Feed] = field(default_factory=list)
    runners: list[Runner] = field(default_factory=list)
    tasks: list[BackgroundTask] = field(default_factory=list)
    checks: list[BackgroundTask] = field(default_factory=list)
    namespaces: Sequence[str] | LabelSelector | None = None
    """The default for informers, in place of `namespace`."""
    lease: Terms | None = None
    """As it was asked for; `terms` fills in the defaults."""

    def add_informer(self, informer: Informer[Any]) -> None:
        self.informers.append(informer)
        self.feeds.append(feed_of(informer))

    def cluster_of(self, feed: Feed) -> Cluster:
        return next(cluster for cluster in self.clusters if watches_of(cluster) is feed.watches)

    def feeds_on(self, cluster: Cluster) -> list[Feed]:
        return [feed for feed in self.feeds if feed.watches is watches_of(cluster)]

    def feeds_for(self, runner: Runner) -> list[Feed]:
        """A reconciler may read any informer, so it waits for all on the clusters it uses."""
        used = {runner.declared.cluster, *map(self.cluster_of, runner.declared.feeds)}
        return [feed for cluster in used for feed in self.feeds_on(cluster)]

    def terms(self) -> Terms | None:
        if self.lease is None:
            return None
        if not (self.lease.name or self.runners):
            raise UsageError("shards divide the keys of controllers, and none is declared")
        connected = watches_of(self.cluster).transport is not None
        home = self.namespace or (self.cluster.namespace if connected else "default")
        name = self.lease.name or re.sub("[_.]", "-", self.runners[0].declared.name)
        return replace(self.lease, name=name, namespace=self.lease.namespace or home)

    def needs(self) -> Iterator[Need]:
        """Every permission that informers, controllers and tasks need, with repeats."""
        for feed in self.feeds:
            cluster = self.cluster_of(feed)
            verbs = ["list"] if feed.spec.mode == "poll" else ["list", "watch"]
            yield from self._placed(cluster, Permission(feed.kind, *verbs), feed)
            if feed.namespace_selector is not None:
                yield Need(cluster, Permission(_NAMESPACES, "list", "watch"), "")
        for runner in self.runners:
            declared = runner.declared
            for permission, where in declared.placed_needs:
                yield from self._placed(declared.cluster, permission, where)
        for task in (*self.tasks, *self.checks):
            for permission in task.permissions:
                yield from self._placed(self.cluster, permission, None)
        if terms := self.terms():
            verbs, names = ["get", "patch"], [terms.name]
            if terms.shards:  # each replica has a Lease of its own, whose name nobody can foretell
                verbs, names = [*verbs, "delete"], []
            yield Need(self.cluster, Permission(Lease, "list", "watch", "create"), terms.namespace)
            yield Need(self.cluster, Permission(Lease, *verbs, names=names), terms.namespace)

    def _placed(self, cluster: Cluster, permission: Permission, feed: Feed | None) -> list[Need]:
        places: Sequence[str | None]
        if not permission.kind.namespaced:
            places = [""]
        elif permission.namespace is not None:
            places = [permission.namespace]
        elif feed is None or not feed.kind.namespaced:
            usual = [self.namespace or ""] if self.namespaces is None else self.namespaces
            places = [None] if isinstance(usual, LabelSelector) else usual
        else:
            places = [None] if feed.namespace_selector is not None else feed.namespaces
        return [Need(cluster, permission, place) for place in places]
