"""The informer: a live, read-only view of one kind of object."""

import asyncio
from collections.abc import Callable, Hashable, Iterable, Iterator
from datetime import timedelta
from typing import Any, Generic, Self, TypeVar

from informers.cache.cache import Cache, NotSynced
from informers.cache.changes import Backlog, Changes
from informers.cache.store import IndexTables
from informers.errors import UsageError
from informers.objects import InvalidObject, Key
from informers.objects.durations import in_seconds
from informers.objects.secrets import note_secrets

T = TypeVar("T")
V = TypeVar("V", bound=Hashable)


class Informer(Generic[T]):
    """Cached objects that follow the server. Get one from `cluster.informer` or `manager.informer`.

    Reading makes no request. Until the cache is synced, and after it is left, every read raises
    `NotSynced`. The objects are frozen, and shared with other readers.
    """

    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self._backlogs: set[Backlog] = set()
        cache.halted.listeners.append(self._end_subscriptions)

    async def __aenter__(self) -> Self:
        self._cache.start()
        try:
            await self._cache.wait_until_synced()
        except BaseException:
            await self._cache.stop()
            raise
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._cache.stop()

    def __repr__(self) -> str:
        return f"<Informer {self._cache.spec}>"

    def __bool__(self) -> bool:
        return len(self) > 0

    def __len__(self) -> int:
        return sum(len(store.objects) for store in self._cache.stores())

    def __iter__(self) -> Iterator[T]:
        """The objects as they are now; it is safe to await while iterating."""
        return iter(self._objects())

    def __contains__(self, key: Key | str) -> bool:
        return self.get(key) is not None

    def get(self, key: Key | str) -> T | None:
        """The object, or None if there is none. As text, a key is `namespace/name` or `name`.

        Of an object that does not fit the class, this is the last version that did; with no such
        version it raises `InvalidObject`. In a namespace not yet listed, it raises `NotSynced`.
        An object outside the informer's namespaces or selectors reads as None.
        """
        cache = self._cache
        key = key if type(key) is Key else self._key(key)
        reflector = cache.reflectors.get(key.namespace) or cache.reflectors.get("")
        if reflector is None or not reflector.store.synced:
            cache.require_synced()
            if reflector is None:
                return None
            why = reflector.health.failure or "its first list has not arrived"
            raise NotSynced(f"{reflector.spec} is not synced: {why}")
        obj: T | None = reflector.store.objects.get(key)
        if obj is None and key in reflector.store.misfits:
            raise InvalidObject(reflector.store.misfits[key].summary)
        if obj is not None and cache.holds_secrets:
            note_secrets([obj])
        if obj is None and hash(key) in reflector.store.elsewhere.by_hash:
            cache.require_whole()
        return obj

    def index(self, values: Callable[[T], Iterable[V]]) -> "Index[V, T]":
        """Look objects up by the values, none or many, that a pure function gives for each.

        It may be added at any time, and lasts as long as the informer. If the function raises,
        that is logged and the object is left out.
        """
        return Index(self._cache, self._cache.add_index(values, for_users=True))

    def changes(self) -> Changes[T]:
        """Every cached object as an initial ADDED, then each change, with no gap or duplicate.

        The subscription begins at this call. A slow reader delays nobody: while it is busy,
        changes to one object merge, so it may skip states but always ends at the latest.
        """
        backlog = Backlog(self._objects())
        self._backlogs.add(backlog)
        self._cache.subscribe(backlog)
        return Changes(backlog, lambda: self._unsubscribe(backlog), self._cache.holds_secrets)

    async def wait_for(
        self,
        key: Key | str,
        condition: Callable[[T], object] | None = None,
        *,
        timeout: float | timedelta | None = None,
    ) -> T:
        """Return the object once it exists and meets `condition`.

        Raises `TimeoutError` after `timeout` seconds; by default it waits for ever. A state that
        passes quickly may be missed.
        """

        def met() -> bool:
            obj = self.get(key)
            return obj is not None and (condition is None or bool(condition(obj)))

        await self._wait(met, in_seconds(timeout), f"{key} was not as awaited")
        return self.get(key)  # type: ignore[return-value]

    async def wait_for_deletion(
        self, key: Key | str, *, timeout: float | timedelta | None = None
    ) -> None:
        """Return once the object now under `key`, if any, is gone. Times out as `wait_for`."""

        def uid() -> str | None:
            obj: Any = self.get(key)
            return None if obj is None else obj.metadata.uid

        if (awaited := uid()) is not None:
            await self._wait(lambda: uid() != awaited, in_seconds(timeout), f"{key} still existed")

    def set_namespaces(self, namespaces: Iterable[str]) -> None:
        """Change the list given as `namespaces=`. Objects that leave it are seen as deleted."""
        if not self._cache.several or self._cache.namespace_selector or isinstance(namespaces, str):
            raise UsageError(
                "set_namespaces takes a list, on an informer made with namespaces=[...]"
            )
        self._cache.cover(namespaces)

    @property
    def is_served(self) -> bool:
        """False while the server lacks the kind, which only `optional=True` allows."""
        self._cache.require_synced()
        return self._cache.is_served

    @property
    def problem(self) -> str | None:
        """Why the cache is unsynced or may be stale; None while it is healthy."""
        return self._cache.problem()

    @property
    def degraded(self) -> dict[str, str]:
        """Those of `namespaces=` that are forbidden, with the reason. They are being retried."""
        return self._cache.degraded()

    @property
    def set_aside(self) -> dict[Key, str]:
        """The objects that do not fit the class, with the reason."""
        stores = self._cache.stores()
        return {key: misfit.reason for store in stores for key, misfit in store.misfits.items()}

    def _objects(self) -> list[T]:
        objects: list[T] = []
        for store in self._cache.stores():
            objects += store.objects.values()
        note_secrets(objects if self._cache.holds_secrets else ())
        return objects

    def _key(self, text: object) -> Key:
        if not isinstance(text, str):
            raise UsageError(f"a key is Key(namespace, name) or text, not a {type(text).__name__}")
        key, cache = Key.parse(text), self._cache
        if key.namespace or not cache.kind.namespaced:
            return key
        if not cache.spec.namespace:
            raise UsageError(f"{self!r} covers many namespaces: ask for 'namespace/{text}'")
        return Key(cache.spec.namespace, key.name)

    async def _wait(self, met: Callable[[], bool], timeout: float | None, failure: str) -> None:
        def met_if_readable() -> bool:
            self._cache.require_synced()
            try:
                return met()
            except (InvalidObject, NotSynced):
                return False

        try:
            async with asyncio.timeout(timeout):
                await self._cache.progress.until(met_if_readable)
        except TimeoutError:
            raise TimeoutError(f"{self._cache.kind.kind} {failure} after {timeout} s") from None

    def _end_subscriptions(self) -> None:
        for backlog in list(self._backlogs):
            self._unsubscribe(backlog)

    def _unsubscribe(self, backlog: Backlog) -> None:
        self._backlogs.discard(backlog)
        self._cache.unsubscribe(backlog)
        backlog.close()


class Index(Generic[V, T]):
    """An informer's objects by some value of theirs. It changes together with the cache."""

    def __init__(self, cache: Cache, tables: IndexTables) -> None:
        self._cache, self._tables = cache, tables

    def get(self, value: V) -> list[T]:
        """The objects that have `value`."""
        objects = map(self._cache.cached, self.keys_for(value))
        # An impure function can leave keys behind.
        found: list[T] = [obj for obj in objects if obj is not None]
        if self._cache.holds_secrets:
            note_secrets(found)
        return found

    def keys_for(self, value: V) -> list[Key]:
        """The keys of the objects that have `value`."""
        self._cache.require_synced()
        self._cache.require_all_with(self._tables, value)
        return self._tables.keys_for(value)
