"""`connect()`: one client, and the informers that share it."""

import math
import os
from collections.abc import Awaitable, Callable
from dataclasses import replace
from datetime import timedelta
from functools import partial
from itertools import chain, count
from typing import TYPE_CHECKING, Any, Self, TypeAlias, TypedDict, TypeVar, Unpack
from weakref import WeakKeyDictionary

from prometheus_client import CollectorRegistry

from informers.cache.cache import Cache, Namespaces
from informers.cache.informer import Informer
from informers.cache.spec import Mode, WatchSpec, check_namespace
from informers.cache.watches import Watches
from informers.cleanup import finish
from informers.client.api import Api
from informers.client.auth.sources import open_session
from informers.client.client import Client
from informers.client.codec import codec_for
from informers.client.discovery import Discovery
from informers.client.transport import Transport
from informers.errors import UsageError
from informers.objects.durations import in_seconds
from informers.objects.selectors import Fields, Labels, field_selector_text, label_selector_text
from workqueue.exposition import Report, expose
from workqueue.limiters import Tokens

if TYPE_CHECKING:
    from kubernetes_asyncio.client import ApiClient, Configuration

T = TypeVar("T")
Source: TypeAlias = "str | os.PathLike[str] | ApiClient | Configuration | None"
_cluster_labels: WeakKeyDictionary[CollectorRegistry, set[str]] = WeakKeyDictionary()


class InformerOptions(TypedDict, total=False):
    namespace: str | None
    namespaces: Namespaces | None
    labels: Labels
    fields: Fields
    resync: float | timedelta
    transform: Callable[[Any], Any] | None
    mode: Mode
    poll_interval: float | timedelta
    sync_timeout: float | timedelta | None
    optional: bool


def connect(
    kubeconfig: Source = None,
    *,
    context: str | None = None,
    name: str = "",
    qps: float | None = 200,
    burst: int = 400,
    timeout: float | timedelta = 55,
    registry: CollectorRegistry | None = None,
    program: str = "",
) -> "Cluster":
    """A cluster to enter with `async with`. Nothing is read or sent before that.

    Args:
        kubeconfig: A path, or a kubernetes_asyncio `ApiClient` or `Configuration`. By default,
            as for kubectl: `$KUBECONFIG`, `~/.kube/config`, then the Pod's service account.
        context: The kubeconfig's context, by default its current one.
        name: Tells several clusters apart, as the `cluster` label of their metrics. If it is
            taken in the registry, a number is added.
        qps: Requests per second, or None for no limit. Watches and elections are exempt.
        burst: How many requests may go at once before `qps` applies.
        timeout: Seconds that one request may take. A page of a list may take ten minutes, as long
            as it is never silent for this long.
        registry: Where metrics appear. By default a new one, `cluster.registry`.
        program: Names this program in the `User-Agent`. By default, the running script's name.
    """
    limit = in_seconds(timeout)
    if not 0 < limit < math.inf:
        raise UsageError(f"timeout must be a number of seconds above 0, not {timeout}")
    if qps is not None and not (qps > 0 and burst >= 1):
        raise UsageError(f"qps must be above 0 and burst at least 1, not {qps} and {burst}")

    async def open_api(log_in: bool) -> Api:
        session = await open_session(kubeconfig, context, log_in=log_in, program=program)
        transport = Transport(session, limit, None if qps is None else Tokens(qps, burst))
        return Api(transport, Discovery(transport), session.namespace)

    return Cluster(Connection(name, registry or CollectorRegistry(), open_api))


class Cluster(Client):
    """The verbs of one API server, and informers on it. Get one from `connect`.

    Leaving it stops every informer, and leaves no task, socket or metric series behind.
    """

    def __init__(self, connection: "Connection") -> None:
        super().__init__(lambda: connection.api)
        self.name: str = connection.name
        """As given to `connect`."""
        self.registry: CollectorRegistry = connection.registry
        """The Prometheus registry that holds this cluster's metrics."""
        # This is how a manager gets the cluster's parts. It is not for users.
        self.connection = connection

    async def __aenter__(self) -> Self:
        await self.connection.open(log_in=True)
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.connection.close()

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
            optional: The kind's CRD may come later or never. Until then the informer is synced
                and empty, `is_served` is false, and it looks again every `poll_interval`.
        """
        return Informer(self.connection.cache(cls, **options))

    async def api_client(self) -> "ApiClient":
        """A kubernetes_asyncio client on our credentials, for logs, exec and the rest of its API.

        It is closed with the cluster. Its requests skip our rate limit and metrics. All but
        streams have the cluster's `timeout`, and a key waits for the writes of its reconcile.
        """
        transport = self._api.transport
        return await transport.session.api_client(transport.deadline)


class Connection:
    """The parts of a `Cluster`, for the layers above it."""

    def __init__(
        self, name: str, registry: CollectorRegistry, open_api: Callable[[bool], Awaitable[Api]]
    ) -> None:
        self.name, self.registry, self.watches = name, registry, Watches()
        self._open_api = open_api
        self._labels: dict[CollectorRegistry, str] = {}
        self._api: Api | None = None

    @property
    def is_open(self) -> bool:
        return self._api is not None

    @property
    def api(self) -> Api:
        if self._api is None:
            raise UsageError("the cluster is not connected: use `async with connect() as cluster`")
        return self._api

    async def open(self, *, log_in: bool) -> None:
        """Without `log_in`, a credential plugin first runs when a request needs it."""
        if self.is_open:
            raise UsageError("the cluster is already connected")
        self._api = await self._open_api(log_in)
        self.watches.open(self._api.transport)
        self._withdraw_metrics = self.expose_on(self.registry)

    async def close(self) -> None:
        transport, self._api = self.api.transport, None
        self._withdraw_metrics()
        transport.abandon_requests()
        try:
            await self.watches.close()
        finally:
            await finish(transport.session.close())

    def unlimited_client(self, timeout: float) -> Client:
        """The verbs without the limits, behind which the renewal of a Lease must not wait."""
        transport = replace(self.api.transport, rate_limit=None, pool=None, timeout=timeout)
        api = Api(transport, self.api.discovery, self.api.namespace)
        return Client(lambda: api)

    def cache(self, cls: type, **options: Unpack[InformerOptions]) -> Cache:
        if unknown := options.keys() - InformerOptions.__annotations__.keys():
            raise TypeError(f"informer() got an unexpected keyword argument {min(unknown)!r}")
        namespace, namespaces = options.get("namespace"), options.get("namespaces")
        if namespace and namespaces is not None:
            raise UsageError("give namespace= or namespaces=, not both")
        if not codec_for(cls).kind.namespaced:
            namespace = namespaces = None
        mode, interval = options.get("mode", "watch"), in_seconds(options.get("poll_interval", 5.0))
        if mode not in ("watch", "stream", "poll"):
            raise UsageError(f"mode must be 'watch', 'stream' or 'poll', not {mode!r}")
        if not 1 <= interval < math.inf:
            raise UsageError(f"poll_interval must be at least 1 second, not {interval}")
        if namespace:
            check_namespace(namespace)
        labels = label_selector_text(options.get("labels"))
        fields = field_selector_text(options.get("fields"))
        transform, optional = options.get("transform"), options.get("optional", False)
        spec = WatchSpec(cls, namespace or "", labels, fields, transform, mode, interval, optional)
        resync = in_seconds(options.get("resync", 0))
        sync_timeout = in_seconds(options.get("sync_timeout", 120))
        return Cache(self.watches, spec, namespaces, resync, sync_timeout)

    def expose_on(self, registry: CollectorRegistry) -> Callable[[], None]:
        """Report under a label of its own, as equal series would be added up. Returns the undo."""
        taken = _cluster_labels.setdefault(registry, set())
        numbered = (f"{self.name} ({number})".lstrip() for number in count(2))
        label = next(each for each in chain([self.name], numbered) if each not in taken)
        taken.add(label)
        self._labels[registry] = label
        stop_reporting = expose(registry, partial(self._report, registry))

        def withdraw() -> None:
            stop_reporting()
            taken.discard(label)

        return withdraw

    def labels_in(self, registry: CollectorRegistry) -> dict[str, str]:
        label = self._labels.get(registry, self.name)
        return {"cluster": label} if label else {}

    def _report(self, registry: CollectorRegistry, report: Report) -> None:
        if (api := self._api) is not None:
            where = self.labels_in(registry)
            api.transport.metrics.report(report, {"host": api.transport.session.host, **where})
            self.watches.report(report, where)
