"""What `setup` may declare on a manager. Nothing here does I/O: it only fills the plan."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from datetime import timedelta
from functools import partial
from typing import Any, TypedDict, TypeVar, Unpack

from prometheus_client import CollectorRegistry

from informers.cache.cache import Cache
from informers.cache.changes import Predicate
from informers.cache.informer import Informer
from informers.cluster import Cluster, InformerOptions
from informers.controller.context import Context
from informers.controller.declaration import FINALIZER_PREFIX, Declaration, handler_problem
from informers.controller.lifespans import DeclaredLifespan, Lifespan
from informers.controller.permissions import Permission
from informers.controller.tasks import BackgroundTask
from informers.errors import UsageError
from informers.install.plan import Plan
from informers.objects import Key, LabelSelector, Resource
from informers.objects.durations import in_seconds
from informers.objects.secrets import secret_fields_in_use
from informers.schema.crd import crd_for
from informers.schema.markers import Column, ScaleSubresource
from informers.webhooks.admission import Admission
from informers.webhooks.handlers import AdmissionOptions
from informers.webhooks.versions import Version
from workqueue import Exponential, Jitter, Limiter

T = TypeVar("T")
R = TypeVar("R", bound=Resource)
_DEFAULT_RESYNC = 10 * 3600
_DAEMON_BACKOFF = (0.25, 60)


class ControllerOptions(TypedDict, total=False):
    workers: int
    owns: Sequence[Informer[Any]]
    watches: Mapping[Informer[Any], Callable[[Any], Iterable[Key]]]
    when: Predicate | Sequence[Predicate]
    timeout: float | timedelta | None
    prune: bool
    every: float | timedelta | None
    permissions: Sequence[Permission]
    limiter: Limiter
    debounce: float | timedelta


class Controller:
    """A declared controller. Get one from `manager.controller` or `manager.key_controller`."""

    def __init__(self, name: str, enqueue: Callable[[Key], None]) -> None:
        self._name, self._enqueue = name, enqueue

    @property
    def name(self) -> str:
        """Labels its metrics and logs, and is its field manager."""
        return self._name

    def enqueue(self, key: Key) -> None:
        """Have `key` reconciled, for a cause that no informer sees. Never blocks.

        Call it on the event loop's thread. Keys given before the manager starts are kept. It
        reaches only this replica, so call it on each of them.
        """
        if type(key) is not Key:
            raise UsageError(f"enqueue takes a Key(namespace, name), not a {type(key).__name__}")
        self._enqueue(key)

    def __repr__(self) -> str:
        return f"<Controller {self.name}>"


class Declarations:
    def __init__(self, plan: Plan, enqueue: Callable[[str, Key], None]) -> None:
        # All that has been declared, from which commands print manifests. It is not for users.
        self.plan = plan
        self._enqueue = enqueue
        self._caches: dict[Informer[Any], Cache] = {}
        self._lifespans: list[Lifespan[Any]] = []
        self._used = False

    @property
    def cluster(self) -> Cluster:
        """The main cluster. It is connected while the manager runs."""
        return self.plan.cluster

    @property
    def namespace(self) -> str | None:
        """The one namespace that informers cover by default, or None for all."""
        return self.plan.namespace

    @property
    def namespaces(self) -> Sequence[str] | LabelSelector | None:
        """The list or selector that informers cover by default, if one was given."""
        return self.plan.namespaces

    @property
    def shards(self) -> int | None:
        """How many shards the keys are divided into, or None if one replica gets them all."""
        return self.plan.shards or None

    @property
    def registry(self) -> CollectorRegistry:
        """What `/metrics` serves; register your own metrics here. It is the main cluster's."""
        return self.plan.registry

    def attach(self, cluster: Cluster) -> Cluster:
        """Add a further cluster, from `connect(name=...)`, for `informer(cluster=...)`.

        While it is unreachable, only the controllers that use it wait.
        """
        self._check_unused()
        if not cluster.name or any(cluster.name == each.name for each in self.plan.clusters):
            raise UsageError("an attached cluster needs a name of its own: connect(name='east')")
        self.plan.clusters.append(cluster)
        return cluster

    def crd(
        self,
        cls: type[Resource],
        *,
        short_names: Iterable[str] = (),
        categories: Iterable[str] = (),
        columns: Iterable[Column] = (),
        scale: ScaleSubresource | None = None,
        selectable_fields: Iterable[str] = (),
    ) -> None:
        """Declare that `cls` defines its kind, for `install_crds` and `informers manifests`.

        No other class ever becomes a CRD. One with a `status` field gets that subresource, and
        `columns` are followed by Age. `selectable_fields` are paths, such as ".spec.color", that
        field selectors may then name. `cls` is the stored version, and `version` adds others.
        Raises `UsageError` for a class or path that cannot work.
        """
        self._check_unused()
        crd = crd_for(
            cls,
            short_names=short_names,
            categories=categories,
            columns=columns,
            scale=scale,
            selectable_fields=selectable_fields,
        )
        self.plan.webhooks.add_kind(cls, crd)
        self.plan.crds[cls] = crd

    def version(
        self,
        cls: type[R],
        *,
        to_storage: Callable[[R], Resource] | None = None,
        from_storage: Callable[[Any], R] | None = None,
        deprecated: bool | str = False,
        served: bool = True,
        columns: Iterable[Column] = (),
        scale: ScaleSubresource | None = None,
        selectable_fields: Iterable[str] = (),
    ) -> None:
        """Declare another version of a kind whose stored version was given to `crd`.

        The two functions convert to and from the stored class, and do no I/O. What they drop is
        kept in an annotation and restored on the way back. A version with the same fields needs
        neither. `deprecated` may be the text of the warning that clients then get. The last three
        options are those of `crd`, for this version.
        """
        self._check_unused()
        crd = crd_for(cls, columns=columns, scale=scale, selectable_fields=selectable_fields)
        version = Version(cls, to_storage, from_storage)
        self.plan.webhooks.kind_of(cls).add(version, crd, deprecated, served)

    def validator(
        self,
        cls: type[T],
        check: Callable[[Admission[T]], Awaitable[None]],
        **options: Unpack[AdmissionOptions],
    ) -> None:
        """Have the API server call `check(request)` before it stores a write to the kind of `cls`.

        Raise `Denied` to refuse the write. Any other exception refuses it too, and is logged.
        Every replica answers, and its informers are synced by then.

        Args:
            operations: By default "CREATE" and "UPDATE". "DELETE" and "CONNECT" may be named too.
                Without "DELETE", it does not hear the updates that let a deleted object go.
            subresources: Such as "status". By default only "", which is the object itself.
            labels: Only objects that match this selector, before the write or after it.
            namespaces: Only these of the manager's namespaces: a list or a `LabelSelector`.
            match_conditions: CEL expressions that must all hold, as a list or by name.
            failure_policy: "Fail", the default, refuses writes that get no answer. "Ignore" lets
                them pass.
            timeout: Whole seconds that the server waits, from 1 to 30. By default 10.
        """
        self._check_unused()
        self.plan.webhooks.add_handler("validate", cls, check, options)

    def mutator(
        self,
        cls: type[T],
        change: Callable[[Admission[T]], Awaitable[T | None]],
        **options: Unpack[AdmissionOptions],
    ) -> None:
        """Like `validator`, but `change(request)` returns a changed copy of the object, or None.

        Only the difference is sent, so fields that `cls` lacks are kept. It hears only creates and
        updates, and runs before the schema is checked and before any validator.
        """
        self._check_unused()
        self.plan.webhooks.add_handler("mutate", cls, change, options)

    def informer(
        self, cls: type[T], *, cluster: Cluster | None = None, **options: Unpack[InformerOptions]
    ) -> Informer[T]:
        """An informer that is synced before any controller or task starts.

        The options are those of `Cluster.informer`, except that `namespace` defaults to the
        manager's and `resync` to ten hours.
        """
        self._check_unused()
        cluster = cluster or self.cluster
        if cluster not in self.plan.clusters:
            raise UsageError("give the cluster to manager.attach() first")
        if options.get("namespaces") is None and "namespace" not in options:
            options["namespace"], options["namespaces"] = self.namespace, self.plan.namespaces
        options.setdefault("resync", _DEFAULT_RESYNC)
        informer = Informer[T](cache := cluster.connection.cache(cls, **options))
        self._caches[informer] = cache
        self.plan.caches.append(cache)
        return informer

    def controller(
        self,
        name: str,
        source: Informer[T],
        reconcile: Callable[[T, Context], Awaitable[None]],
        *,
        condition: str | None = None,
        finalize: Callable[[T, Context], Awaitable[None]] | None = None,
        finalizer: str | None = None,
        owns_elsewhere: Sequence[Informer[Any]] = (),
        **options: Unpack[ControllerOptions],
    ) -> Controller:
        """Call `reconcile(obj, ctx)` for each object of `source`, at start and after each change.

        It never runs twice at once for one key, nor for an object that is gone or being deleted,
        and the caches show its earlier writes. If it raises, it is retried with backoff.

        Args:
            condition: The type of a condition, such as "Ready", that tells how the last reconcile
                ended. This controller then also writes `status.observedGeneration`, and an Event
                when the condition fails for a new reason, or recovers.
            finalize: Called in place of `reconcile` once the object is being deleted, which waits
                until this succeeds. The finalizer is stored before the first `reconcile`.
            finalizer: Its name, by default `finalizers.informers/<name>`.
            owns_elsewhere: Informers of children that an owner reference cannot reach: in other
                namespaces, cluster-scoped, or on attached clusters. A label names their owner, and
                the finalizer deletes them after `finalize`, unless the deletion orphans them.
            workers: Reconciles that may run at once. By default 1.
            owns: Informers of children. A change to one wakes its controlling owner.
            watches: For each further informer, a function from an object to the keys it wakes.
            when: Tests of a `Change` in `source`, which must all pass to wake its key. An object
                that is being deleted always passes.
            timeout: Seconds after which a reconcile is cancelled and fails. By default, none.
            prune: After a success, delete the children that were applied before but not this time.
                A reconcile that calls `ctx.requeue_after` prunes nothing.
            every: Also reconcile each key this many seconds, give or take a tenth, after its last
                reconcile. A key that raised `Terminal` still waits for a change.
            permissions: What it needs beyond status, Events, its finalizer and the owned kinds.
            limiter: Sets the delay of retries. By default it doubles from 5 ms to 1000 s, with
                jitter.
            debounce: Seconds of quiet to wait for before a reconcile; ten times that at most.
        """
        if not isinstance(owns_elsewhere, Sequence):
            raise UsageError("write owns_elsewhere=[informer, ...]")
        elsewhere = [(c, self.plan.cluster_of(c)) for c in map(self._own_cache, owns_elsewhere)]
        finalize = finalize or (_nothing if elsewhere else None)
        if finalizer and not finalize:
            raise UsageError(f"controller {name!r}: finalizer= only names the one of finalize=")
        rest = {"condition": condition, "finalize": finalize, "reconcile": reconcile}
        finalizer = finalizer or f"{FINALIZER_PREFIX}{name}"
        return self._add_controller(
            name, source, options, finalizer=finalizer, owns_elsewhere=elsewhere, **rest
        )

    def key_controller(
        self,
        name: str,
        reconcile: Callable[[Key, Context], Awaitable[None]],
        *,
        source: Informer[Any] | None = None,
        **options: Unpack[ControllerOptions],
    ) -> Controller:
        """Like `controller`, but `reconcile(key, ctx)` runs whether or not there is an object.

        Keys come from `source`, deletes included, from `owns` and `watches`, and from `enqueue`.
        Here `when` filters deletes too.
        """
        return self._add_controller(name, source, options, reconcile=reconcile, by_key=True)

    def daemon(
        self,
        name: str,
        source: Informer[T],
        run: Callable[[T, Context], Awaitable[None]],
        *,
        permissions: Sequence[Permission] = (),
    ) -> None:
        """Keep `run(obj, ctx)` running for each object of `source` that this replica owns.

        It is cancelled when the object is deleted, and has ended before any `finalize` runs. It is
        cancelled and started again when the object's generation changes. If it raises, it starts
        again with backoff. If it returns or raises `Terminal`, it waits for the next generation.
        """
        limiter = Jitter(Exponential(*_DAEMON_BACKOFF))
        options: ControllerOptions = {"permissions": permissions, "limiter": limiter}
        self._add_controller(name, source, options, reconcile=run, is_daemon=True)

    def lifespan(
        self,
        open: Callable[[], AbstractAsyncContextManager[T]],
        *,
        name: str | None = None,
        permissions: Sequence[Permission] = (),
    ) -> Lifespan[T]:
        """Enter `open()` before any other work starts, and leave it after all has ended.

        This happens on every replica. The cluster is connected by then, but no informer is synced.
        Lifespans open in the order of their declaration and close in reverse. If one raises, at any
        time, the manager stops and raises the same. `name` is by default the function's.
        """
        self._check_unused()
        if not callable(open) or isinstance(open, AbstractAsyncContextManager):
            raise UsageError("setup only declares, so pass a function: lifespan(lambda: ...)")
        name = name or getattr(open, "__name__", "<lambda>")
        name = f"number {len(self._lifespans) + 1}" if name == "<lambda>" else str(name)
        self.plan.lifespans.append(declared := DeclaredLifespan(name, open, permissions))
        self._lifespans.append(Lifespan(declared))
        return self._lifespans[-1]

    @property
    def lifespans(self) -> Sequence[Lifespan[Any]]:
        """Those declared so far, in order. A test can call `replace` on them after `setup`."""
        return tuple(self._lifespans)

    def task(
        self,
        name: str,
        run: Callable[[], Awaitable[None]],
        *,
        leader_only: bool = True,
        permissions: Sequence[Permission] = (),
    ) -> None:
        """Run `await run()` once the informers are synced, and cancel it when the manager stops.

        It may return. If it raises, the manager stops and raises the same. If `leader_only`, it
        starts each time that this replica becomes the leader, and is cancelled when that ends;
        from then on its writes raise `Fenced`.
        """
        self._check_unused()
        if problem := handler_problem(run):
            raise UsageError(f"task {name!r}: {problem}")
        self.plan.tasks.append(BackgroundTask(name, run, leader_only, permissions))

    def before_start(
        self, check: Callable[[], Awaitable[None]], *, permissions: Sequence[Permission] = ()
    ) -> None:
        """Run `await check()` on every replica once connected, before anything is installed.

        If it raises, the manager does not start, and raises the same.
        """
        self._check_unused()
        if problem := handler_problem(check):
            raise UsageError(f"before_start: {problem}")
        self.plan.checks.append(BackgroundTask("before_start", check, False, permissions))

    def _add_controller(
        self, name: str, source: Informer[Any] | None, options: ControllerOptions, **rest: Any
    ) -> Controller:
        self._check_unused()
        plan, when = self.plan, options.get("when", ())
        if unknown := options.keys() - ControllerOptions.__annotations__.keys():
            raise TypeError(f"a controller takes no keyword argument {min(unknown)!r}")
        if any(each.name == name for each in plan.controllers):
            raise UsageError(f"there is already a controller or a daemon named {name!r}")
        owns, watches = options.get("owns", ()), options.get("watches", {})
        if not isinstance(owns, Sequence) or not isinstance(watches, Mapping):
            raise UsageError("write owns=[informer, ...] and watches={informer: function, ...}")
        cache = None if source is None else self._own_cache(source)
        declared = Declaration(
            name=name,
            cluster=plan.cluster if cache is None else plan.cluster_of(cache),
            source=cache,
            workers=options.get("workers", 1),
            owns=[self._own_cache(informer) for informer in owns],
            watches=[(self._own_cache(informer), mapper) for informer, mapper in watches.items()],
            when=when if isinstance(when, Sequence) else [when],
            timeout=in_seconds(options.get("timeout")),
            prune=options.get("prune", False),
            every=in_seconds(options.get("every")),
            permissions=options.get("permissions", ()),
            limiter=options.get("limiter"),
            debounce=in_seconds(options.get("debounce", 0)),
            **rest,
        )
        plan.controllers.append(declared)
        return Controller(name, partial(self._enqueue, name))

    def _own_cache(self, informer: object) -> Cache:
        if not isinstance(informer, Informer):
            name = informer.__name__ if isinstance(informer, type) else "Kind"
            raise UsageError(
                f"expected an informer, such as manager.informer({name}), not {informer!r}"
            )
        if informer not in self._caches:
            raise UsageError(f"{informer!r} is not this manager's: make it with manager.informer()")
        return self._caches[informer]

    def _check_unused(self) -> None:
        if self._used:
            raise UsageError("the manager has already been started: declare everything before that")
        # Every declaration comes by here, while `setup` still holds its settings.
        self.plan.secret_settings |= secret_fields_in_use()


async def _nothing(obj: object, ctx: Context) -> None:
    """The `finalize` of a controller that needs its finalizer only for `owns_elsewhere`."""
