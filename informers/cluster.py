"""`connect()`: one client, and the informers that share it."""

import copy
import math
import os
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self, TypeAlias, TypedDict, TypeVar, Unpack

import anyio
from prometheus_client import CollectorRegistry

from informers.cache.feed import Feed, Namespaces
from informers.cache.informer import Informer
from informers.cache.metrics import report_watch
from informers.cache.spec import Mode, WatchSpec, check_namespace
from informers.cache.watches import Watches
from informers.client.auth import open_session
from informers.client.client import Client
from informers.client.codec import codec_for
from informers.client.rate_limit import RateLimit
from informers.client.transport import Transport
from informers.errors import UsageError
from informers.objects.selectors import Fields, Labels, field_selector_text, label_selector_text
from workqueue.exposition import Report, expose

if TYPE_CHECKING:
    from kubernetes_asyncio.client import ApiClient, Configuration

T = TypeVar("T")
Source: TypeAlias = "str | os.PathLike[str] | ApiClient | Configuration | None"


class InformerOptions(TypedDict, total=False):
    namespace: str | None
    namespaces: Namespaces | None
    labels: Labels
    fields: Fields
    resync: float
    transform: Callable[[Any], Any] | None
    mode: Mode
    poll_interval: float
    sync_timeout: float | None


def connect(
    kubeconfig: Source = None,
    *,
    context: str | None = None,
    name: str = "",
    qps: float | None = 200,
    burst: int = 400,
    timeout: float = 55,
    registry: CollectorRegistry | None = None,
) -> "Cluster":
    """A cluster to enter with `async with`. Nothing is read or sent before that.

    Args:
        kubeconfig: A path, or a kubernetes_asyncio `ApiClient` or `Configuration`. By default,
            as for kubectl: `$KUBECONFIG`, `~/.kube/config`, then the Pod's service account.
        context: The kubeconfig's context, by default its current one.
        name: Tells several clusters apart, as the `cluster` label of their metrics.
        qps: Requests per second, or None for no limit. Watches and elections are exempt.
        burst: How many requests may go at once before `qps` applies.
        timeout: Seconds that one request may take. A page of a list may take ten minutes, as long
            as it is never silent for this long.
        registry: Where metrics appear. By default a new one, `cluster.registry`.
    """
    if not 0 < timeout < math.inf:
        raise UsageError(f"timeout must be a number of seconds above 0, not {timeout}")
    limit = None if qps is None else RateLimit(qps, burst)
    return Cluster(kubeconfig, context, name, limit, timeout, registry or CollectorRegistry())


class Cluster(Client):
    """The verbs of one API server, and informers on it. Get one from `connect`.

    Leaving it stops every informer, and leaves no task, socket or metric series behind.
    """

    def __init__(
        self,
        source: Source,
        context: str | None,
        name: str,
        rate_limit: RateLimit | None,
        timeout: float,
        registry: CollectorRegistry,
    ) -> None:
        self.name: str = name
        """As given to `connect`."""
        self.registry: CollectorRegistry = registry
        """The Prometheus registry that holds this cluster's metrics."""
        self._source, self._context = source, context
        self._rate_limit, self._timeout = rate_limit, timeout
        self._watches = Watches()

    async def __aenter__(self) -> Self:
        return await self._open(log_in=True)

    async def _open(self, *, log_in: bool) -> Self:
        if self._watches.transport is not None:
            raise UsageError("the cluster is already connected")
        session = await open_session(self._source, self._context, log_in=log_in)
        self._watches.transport = Transport(session, self._timeout, self._rate_limit)
        self._use(self._watches.transport)
        self._withdraw_metrics = expose(self.registry, self._report)
        return self

    async def __aexit__(self, *exception: object) -> None:
        session = self._transport.session
        self._withdraw_metrics()
        self._transport.abandon_requests()
        del self._transport, self._discovery
        with anyio.CancelScope(shield=True):
            try:
                await self._watches.close()
            finally:
                await session.close()

    def informer(self, cls: type[T], **options: Unpack[InformerOptions]) -> Informer[T]:
        """A cache of `cls`, to enter with `async with`. Entering returns once it is synced.

        Informers that differ at most in `resync` and `sync_timeout` share one watch and cache.
        Entering raises at once if listing or watching is denied, and `NotSynced` if the server or
        the CRD is still missing after `sync_timeout`. From then on it survives any fault.

        Args:
            cls: A `Resource` class, or a kubernetes_asyncio model such as `V1Pod`.
            namespace: Only this namespace. By default, all. A cluster-scoped kind ignores it.
            namespaces: A list, or a `LabelSelector` of namespaces, with one watch for each.
            labels: A label selector: text, a mapping or a `LabelSelector`.
            fields: A field selector: text or a mapping.
            resync: Replay the cache to this informer's subscribers every so many seconds, give or
                take a tenth, with no request. At least 1, or by default 0 for never.
            transform: Given each decoded object, returns what to cache in its place.
            mode: "watch" (the default) lists, then watches. "stream" does both in one request
                where the server can. "poll" only lists, for proxies or roles that cannot watch.
            poll_interval: Seconds between lists when polling. At least 1, and by default 5.
            sync_timeout: Seconds, by default 120. None waits for ever.
        """
        if unknown := options.keys() - InformerOptions.__annotations__.keys():
            raise TypeError(f"informer() got an unexpected keyword argument {min(unknown)!r}")
        namespace, namespaces = options.get("namespace"), options.get("namespaces")
        if namespace and namespaces is not None:
            raise UsageError("give namespace= or namespaces=, not both")
        if not codec_for(cls).kind.namespaced:
            namespace = namespaces = None
        mode, interval = options.get("mode", "watch"), options.get("poll_interval", 5.0)
        if mode not in ("watch", "stream", "poll"):
            raise UsageError(f"mode must be 'watch', 'stream' or 'poll', not {mode!r}")
        if not 1 <= interval < math.inf:
            raise UsageError(f"poll_interval must be at least 1 second, not {interval}")
        if namespace:
            check_namespace(namespace)
        labels = label_selector_text(options.get("labels"))
        fields = field_selector_text(options.get("fields"))
        transform = options.get("transform")
        spec = WatchSpec(cls, namespace or "", labels, fields, transform, mode, interval)
        feed = Feed(self._watches, spec, namespaces, options.get("resync", 0))
        return Informer(feed, options.get("sync_timeout", 120))

    async def api_client(self) -> "ApiClient":
        """A kubernetes_asyncio client on our credentials, for logs, exec and the rest of its API.

        It is closed with the cluster. Its requests skip our rate limit, metrics and fencing.
        """
        return await self._transport.session.api_client()

    def _report(self, report: Report) -> None:
        if (transport := self._watches.transport) is not None:
            where = {"cluster": self.name} if self.name else {}
            transport.metrics.report(report, {"host": transport.session.host, **where})
            for watch in self._watches:
                report_watch(report, watch, where)


def watches_of(cluster: Cluster) -> Watches:
    return cluster._watches


def expose_cluster(cluster: Cluster, registry: CollectorRegistry) -> Callable[[], object]:
    """Show the cluster's metrics on a further registry, until the returned function is called."""
    return expose(None if registry is cluster.registry else registry, cluster._report)


def urgent(cluster: Cluster, timeout: float) -> Client:
    """The verbs of a connected cluster, without its rate limit: for renewing Leases."""
    client = copy.copy(cluster)
    client._use(replace(cluster._transport, rate_limit=None, timeout=timeout))
    return client
