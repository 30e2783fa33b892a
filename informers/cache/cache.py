"""The objects of one kind, over one namespace, many, or a shard. All reading goes through this.

A cache has its own namespaces, indexes, subscribers and resync. Its watches may be shared.
"""

import asyncio
import contextlib
import functools
import math
from collections.abc import Hashable, Iterable
from typing import Any

from informers.cache.absentees import Indexer
from informers.cache.partial import Partial, Share
from informers.cache.reflector import Reflector
from informers.cache.spec import Subscriber, WatchSpec, check_namespace
from informers.cache.store import IndexTables, Misfit, Store
from informers.cache.watches import Watches
from informers.client import errors
from informers.errors import ConfigError, InformersError, UsageError
from informers.objects import Key, LabelSelector, ObjectMeta, Resource, resource_type
from informers.objects.resource import holds_secrets
from informers.objects.selectors import failing_fields, identity_fields
from informers.tasks import Pacer, Signal, jittered, stop

_HOPELESS = (
    errors.Unauthorized,
    errors.Forbidden,
    errors.InvalidRequest,
    errors.Untrusted,
    ConfigError,
)
_FIRST_WATCH_TIMEOUT = 2.0
Namespaces = Iterable[str] | LabelSelector


class NotSynced(InformersError):
    """The cache has not been filled, so it cannot say what exists."""


class Widening(NotSynced):
    """A cache of some shards was read beyond them, and has yet to become whole."""

    def __init__(self, cache: "Cache") -> None:
        super().__init__(f"the informer for {cache.spec} is fetching the other shards")
        self.cache = cache


class _Namespace(Resource, api="v1", kind="Namespace"):
    pass


class Cache:
    def __init__(
        self,
        watches: Watches,
        spec: WatchSpec,
        namespaces: Namespaces | None,
        resync: float,
        sync_timeout: float | None,
    ) -> None:
        if isinstance(namespaces, str):
            raise UsageError("namespaces= takes a list or a LabelSelector; for one, use namespace=")
        if not (resync == 0 or 1 <= resync < math.inf):
            raise UsageError(f"resync must be 0, for never, or at least 1 second, not {resync}")
        self.watches, self.spec, self.kind = watches, spec, resource_type(spec.cls)
        self.holds_secrets = holds_secrets(self.kind)
        self.several = namespaces is not None
        """With several namespaces, one that fails is degraded; it does not fail the rest."""
        self.namespace_selector = namespaces if isinstance(namespaces, LabelSelector) else None
        self.namespaces = [spec.namespace]
        """The empty name stands for all of them."""
        self.reflectors: dict[str, Reflector] = {}
        self.progress, self.halted = Signal(), Signal()
        self.running = self._filled = False
        self._resync, self._sync_timeout = resync, sync_timeout
        self._partial: Partial | None = None
        self._companions: list[Cache] = []
        self._subscribers: list[Subscriber] = []
        self._indexes: list[IndexTables] = []
        self._resyncing: asyncio.Task[None] | None = None
        self._namespace_watch: Reflector | None = None
        if namespaces is not None:
            self.cover(() if isinstance(namespaces, LabelSelector) else namespaces)

    def start(self, share: Share | None = None) -> None:
        if self.running:
            raise UsageError(f"the informer for {self.spec} is already running")
        if share is not None:
            self._partial = partial = Partial(share, self.reflectors, str(self.spec))
            gone = share.deleted_elsewhere
            self.spec = self.spec._replace(accepts=partial.accepts, deleted_elsewhere=gone)
        if self.namespace_selector is not None:
            spec = WatchSpec(_Namespace, labels=str(self.namespace_selector))
            self._namespace_watch = self.watches.acquire(spec)
            self._namespace_watch.progress.listeners.append(self._follow_namespaces)
        for namespace in self.namespaces:
            self._add(namespace)
        self.running = True
        self.watches.users.add(self.halt)
        self._follow_namespaces()
        if self._resync:
            name = f"resync {self.spec}"
            self._resyncing = self.watches.tasks.spawn(self._resync_for_ever(), name)

    async def stop(self) -> None:
        await stop(self.halt())

    def halt(self) -> list[asyncio.Task[None]]:
        """The part of stopping that does not await, so that no cancellation leaves it half done."""
        self.running = self._filled = False
        self.watches.users.discard(self.halt)
        ending = [self._remove(namespace) for namespace in list(self.reflectors)]
        if watch := self._namespace_watch:
            watch.progress.listeners.remove(self._follow_namespaces)
            ending.append(self.watches.release(watch.spec))
        ending.append(self._resyncing)
        self._namespace_watch = self._resyncing = None
        self.halted.fire()
        self.progress.fire()
        return [task for task in ending if task is not None]

    def cover(self, namespaces: Iterable[str]) -> None:
        """Change the namespaces. To subscribers, objects that are no longer covered are deleted."""
        wanted = dict.fromkeys(namespaces)
        for name in wanted:
            check_namespace(name)
        self.namespaces = list(wanted)
        for companion in () if self.namespace_selector else self._companions:
            companion.cover(wanted)
        if not self.running:
            return
        for namespace in self.reflectors.keys() - wanted:
            store = self.reflectors[namespace].store
            known = [(subscriber, store.known_to(subscriber)) for subscriber in self._subscribers]
            self._remove(namespace)
            for subscriber, objects in known:
                subscriber.namespace_left(namespace, objects)
                for key, obj in objects.items():
                    subscriber.changed(key, obj, None, False)
        for namespace in wanted.keys() - self.reflectors:
            for key, obj in self._add(namespace).objects.items():
                for subscriber in self._subscribers:
                    subscriber.changed(key, None, obj, True)
        self.progress.fire()

    def reflector_for(self, namespace: str) -> Reflector | None:
        return self.reflectors.get(namespace) or self.reflectors.get("")

    def covers(self, namespace: str) -> bool:
        return self.reflector_for(namespace) is not None

    def has_listed(self, namespace: str) -> bool:
        reflector = self.reflector_for(namespace)
        return reflector is not None and reflector.store.synced

    def cached(self, key: Key) -> Any:
        """The object, or its last version that fitted the class, or None."""
        reflector = self.reflectors.get(key.namespace) or self.reflectors.get("")
        return reflector and reflector.store.objects.get(key)

    def find(self, key: Key) -> tuple[Any, Misfit | None]:
        """As `cached`, and also why the object's newest version does not fit, if it does not."""
        reflector = self.reflectors.get(key.namespace) or self.reflectors.get("")
        if reflector is None:
            return None, None
        return reflector.store.objects.get(key), reflector.store.misfits.get(key)

    def keys(self) -> list[Key]:
        return [key for reflector in self.reflectors.values() for key in reflector.store.objects]

    def misfits(self) -> list[Key]:
        return [key for reflector in self.reflectors.values() for key in reflector.store.misfits]

    def metadata_of(self, key: Key) -> Any:
        """The newest metadata under `key`, whether or not its object fits. None if absent."""
        reflector = self.reflector_for(key.namespace)
        return reflector and reflector.store.metadata_of(key)

    def has_left_with_its_shard(self, metadata: ObjectMeta) -> bool:
        """Whether an object that has gone from the cache may well be there on the server."""
        return self._partial is not None and not self._partial.accepts(metadata)

    @property
    def is_partial(self) -> bool:
        return self._partial is not None and not self._partial.is_whole

    async def shed(self) -> None:
        """Drop the objects of shards that this replica no longer has."""
        if self._partial is not None:
            await self._partial.shed()

    def require_whole(self) -> None:
        """Raises `Widening` rather than let a reader take another shard's object for absent."""
        if self._partial is not None and not self._partial.can_answer():
            raise Widening(self)

    def require_all_with(self, index: IndexTables, value: Hashable) -> None:
        """As `require_whole`, if another shard may have an object with `value` in `index`."""
        if self._partial is not None and index.may_lack(value):
            self.require_whole()

    def is_widening(self) -> bool:
        return self._partial is not None and self._partial.is_widening()

    async def wait_until_whole(self) -> None:
        await self.progress.until(lambda: not self.is_widening())

    def can_tell(self, key: Key) -> bool:
        """Whether `cached` gives the object as the server had it, and None only if it had none."""
        reflector, spec = self.reflector_for(key.namespace), self.spec
        if reflector is None or key in reflector.store.misfits:
            return False
        return key in reflector.store.objects or not (spec.labels or spec.fields or spec.accepts)

    def misses(self, body: dict[str, Any]) -> str | None:
        """Why an object that is written with this JSON would never be cached, if it would not."""
        metadata, spec = body["metadata"], self.spec
        if self.reflector_for(namespace := metadata.get("namespace", "")) is None:
            return f"it does not watch the namespace {namespace}"
        if not (spec.labels or spec.fields):
            return None
        terms = LabelSelector.parse(spec.labels).match_expressions if spec.labels else ()
        if lacking := [str(t) for t in terms if not t.matches(metadata.get("labels") or {})]:
            return f"give it labels that match {','.join(lacking)}"
        defaults = {"type": "Opaque"} if self.holds_secrets else {}
        if lacking := failing_fields(spec.fields, defaults | body, if_set=True):
            return f"it selects only {','.join(lacking)}"
        return None

    def changeable_selector(self) -> str:
        """`LABELS` or `LABELS;FIELDS` if an object could stop matching, and otherwise empty."""
        labels, fields = self.spec.labels, self.spec.fields
        return f"{labels};{fields}" if fields != identity_fields(fields) else labels

    def companion(self, **differences: Any) -> "Cache":
        """A cache of other objects, always in the same namespaces as this one."""
        spec = self.spec._replace(transform=None, **differences)
        if resource_type(spec.cls).namespaced and not self.kind.namespaced:
            spec = spec._replace(namespace="default")
        namespaces = (self.namespace_selector or self.namespaces) if self.several else None
        self._companions.append(Cache(self.watches, spec, namespaces, 0, self._sync_timeout))
        return self._companions[-1]

    def stores(self) -> list[Store]:
        self.require_synced()
        self.require_whole()
        return [reflector.store for reflector in self.reflectors.values()]

    def require_synced(self) -> None:
        """Raises `NotSynced` rather than let a cache that was never filled read as empty."""
        if not self.running:
            raise NotSynced(
                f"the informer for {self.spec} is not running: read it inside its `async with`, "
                "or under a manager, in reconcilers and tasks rather than in setup"
            )
        if not self.synced:
            raise NotSynced(f"the informer for {self.spec} is not synced: {self.problem()}")

    @property
    def synced(self) -> bool:
        """Once true it stays so: a namespace that joins later does not hold up the others."""
        if self.running and not self._filled:
            watch = self._namespace_watch
            listed = watch is None or (
                watch.store.synced and len(watch.store.objects) == len(self.reflectors)
            )
            reflectors = self.reflectors.values()
            self._filled = listed and all(r.store.synced or self._is_denied(r) for r in reflectors)
        return self._filled

    @property
    def is_served(self) -> bool:
        return all(each.is_served for each in self.reflectors.values())

    def lacks(self, namespace: str) -> bool:
        """Whether a namespace that is watched apart has yet to be listed, or is degraded."""
        reflector = self.reflectors.get(namespace)
        return reflector is not None and (not reflector.store.synced or self._is_denied(reflector))

    def why_unlisted(self, namespace: str) -> str | None:
        reflector = self.reflectors[namespace]
        why = f"the cache of {reflector.spec} to be filled. {reflector.health.failure or ''}"
        return None if reflector.store.synced else why.rstrip()

    def problem(self) -> str | None:
        """Why the informer as a whole is unsynced or stale."""
        if not self.running:
            return "not running"
        if self._namespace_watch is not None and (problem := _problem(self._namespace_watch)):
            return problem
        problems = (_problem(r) for r in self.reflectors.values() if not self._is_denied(r))
        return next(filter(None, problems), None)

    def is_failing(self) -> bool:
        """Whether a list or a watch has failed, and has not worked since."""
        return any(each.health.failure for each in self.reflectors.values())

    def degraded(self) -> dict[str, str]:
        return {
            namespace: str(reflector.health.failure)
            for namespace, reflector in list(self.reflectors.items())
            if self._is_denied(reflector)
        }

    async def wait_for_namespaces(self) -> None:
        """Let a selector try once to find them. A failure is left for the sync to raise."""
        if watch := self._namespace_watch:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(self._sync_timeout):
                    await watch.progress.until(lambda: watch.store.synced or watch.health.attempted)
            self._follow_namespaces()

    async def wait_until_synced(self) -> None:
        """Raises at once if retrying is hopeless, as when listing or watching is forbidden."""
        timeout = self._sync_timeout
        try:
            async with asyncio.timeout(timeout):
                await self.progress.until(lambda: all(r.store.synced for r in self._required()))
        except TimeoutError:
            raise NotSynced(
                f"{self.spec} did not sync within {timeout:g} s: {self.problem()}"
            ) from None
        self.require_synced()
        try:
            async with asyncio.timeout(_FIRST_WATCH_TIMEOUT):
                await self.progress.until(lambda: all(r.health.attempted for r in self._required()))
        except TimeoutError:
            pass

    def subscribe(self, subscriber: Subscriber) -> None:
        self._subscribers.append(subscriber)
        for reflector in self.reflectors.values():
            reflector.store.subscribe(subscriber)

    def unsubscribe(self, subscriber: Subscriber) -> None:
        self._subscribers = [each for each in self._subscribers if each is not subscriber]
        for reflector in self.reflectors.values():
            reflector.store.unsubscribe(subscriber)

    async def replay(self, subscriber: Subscriber) -> None:
        """Tell `subscriber` of everything that is cached, as if it had just been listed."""
        pacer = Pacer()
        for store in [reflector.store for reflector in self.reflectors.values()]:
            for key in list(store.objects):
                if (obj := store.objects.get(key)) is not None:
                    subscriber.changed(key, None, obj, True)
                if pacer.due():
                    await pacer.rest()
            for key, misfit in list(store.misfits.items()):
                subscriber.misfit_changed(key, misfit.metadata)

    def add_index(self, indexer: Indexer, *, for_users: bool = False) -> IndexTables:
        """Our own indexes are asked only about this replica's shards, and users' about any."""
        # A transform or a model would show the function other metadata than was decoded.
        is_plain = self.spec.transform is None and issubclass(self.spec.cls, Resource)
        index = IndexTables(indexer, several=self.several, of_absentees=for_users and is_plain)
        self._indexes.append(index)
        for reflector in self.reflectors.values():
            index.attach(reflector.store)
        return index

    def _required(self) -> list[Reflector]:
        if not self.running:
            raise NotSynced(f"the informer for {self.spec} was stopped before it had synced")
        required = [each for each in self.reflectors.values() if not self._is_denied(each)]
        required += [self._namespace_watch] if self._namespace_watch else []
        for reflector in required:
            if isinstance(failure := reflector.health.failure, _HOPELESS):
                raise failure
        return required

    def _is_denied(self, reflector: Reflector) -> bool:
        return self.several and isinstance(reflector.health.failure, errors.Forbidden)

    def _add(self, namespace: str) -> Store:
        reflector = self.watches.acquire(self.spec._replace(namespace=namespace))
        self.reflectors[namespace] = reflector
        reflector.progress.listeners.append(self.progress.fire)
        for index in self._indexes:
            index.attach(reflector.store)
        for subscriber in self._subscribers:
            reflector.store.subscribe(subscriber)
        return reflector.store

    def _remove(self, namespace: str) -> asyncio.Task[None] | None:
        reflector = self.reflectors.pop(namespace)
        reflector.progress.listeners.remove(self.progress.fire)
        for index in self._indexes:
            index.detach(reflector.store)
        for subscriber in self._subscribers:
            reflector.store.unsubscribe(subscriber)
        return self.watches.release(reflector.spec)

    def _follow_namespaces(self) -> None:
        # A terminating namespace stays listed until its objects' finalizers are done.
        if self._namespace_watch is not None and self._namespace_watch.store.synced:
            self.cover(key.name for key in self._namespace_watch.store.objects)

    async def _resync_for_ever(self) -> None:
        while True:
            await asyncio.sleep(jittered(self._resync))
            for namespace, reflector in list(self.reflectors.items()):
                async with reflector.store.announcing:
                    pacer = Pacer()
                    for key in list(reflector.store.objects):
                        if self.reflectors.get(namespace) is reflector:
                            self._announce_again(reflector.store, key)
                        if pacer.due():
                            await pacer.rest()

    def _announce_again(self, store: Store, key: Key) -> None:
        if (obj := store.objects.get(key)) is not None:
            for subscriber in self._subscribers:
                subscriber.changed(key, obj, obj, False)


async def catch_up(caches: Iterable[Cache], cause: str) -> None:
    """Return once the caches hold everything that was written before this call."""
    lists = [
        (cache, namespace, reflector, reflector.request_relist(cause, at_once=True))
        for cache in caches
        for namespace, reflector in cache.reflectors.items()
    ]

    def is_done(cache: Cache, namespace: str, reflector: Reflector, ticket: int) -> bool:
        is_dropped = cache.reflectors.get(namespace) is not reflector
        return reflector.requests_served >= ticket or is_dropped or namespace in cache.degraded()

    for each in lists:
        await each[0].progress.until(functools.partial(is_done, *each))


def _problem(reflector: Reflector) -> str | None:
    if not reflector.store.synced:
        return str(reflector.health.failure or "the first list has not arrived")
    return reflector.health.staleness()
