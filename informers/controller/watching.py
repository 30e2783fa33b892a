"""The watches that reconciles ask for with `ctx.watch`. Each runs while some key needs it."""

import logging
from collections.abc import Callable, Iterable
from typing import Any

from informers.cache.cache import Cache
from informers.cache.informer import Informer
from informers.cache.spec import WatchSpec
from informers.cluster import Cluster
from informers.controller.attempt import Attempt
from informers.controller.declaration import Declaration
from informers.controller.outcomes import Blocked
from informers.controller.triggers import Cause, Trigger, Wake
from informers.coordination.ownership import Keys
from informers.objects import Key
from informers.objects.secrets import Callback

log = logging.getLogger("informers.controller")
Filter = Callable[[Any], object] | None
_FILTERS_OF_A_DAEMON = 32


class _Watch(Trigger):
    """Wakes the keys that asked for it."""

    def __init__(self, declared: Declaration, cache: Cache, cluster: Cluster, wake: Wake) -> None:
        super().__init__(declared, cache, wake)
        self.cluster, self.informer = cluster, Informer[Any](cache)
        self.filters: dict[Key, list[Filter]] = {}
        self.was_usable: bool | None = None
        """As a reconcile was last told. None while the first is waiting to hear."""
        cache.subscribe(self)
        cache.progress.listeners.append(self._wake_if_usability_changed)
        cache.start()

    @property
    def is_usable(self) -> bool:
        return self.cache.synced and self.cache.is_served

    def keys(self, key: Key, old: Any, new: Any, initial: bool) -> Iterable[Key]:
        if initial:  # whoever asked reads the cache only once it is filled
            return ()
        states = [each for each in (old, new) if each is not None]
        return [
            target
            for target, filters in self.filters.items()
            if any(self._passes(test, key, obj) for test in filters for obj in states)
        ]

    def _passes(self, test: Filter, key: Key, obj: Any) -> bool:
        with Callback(self._log, self._failure, key, obj):
            return test is None or bool(test(obj))
        return True

    def _wake_if_usability_changed(self) -> None:
        if self.was_usable is not None and self.was_usable != self.is_usable:
            self.was_usable = self.is_usable
            for key in list(self.filters):
                self._wake(key, Cause("kind"))


class KeyWatches:
    def __init__(self, declared: Declaration, wake: Wake) -> None:
        self._declared, self._wake = declared, wake
        self._running: dict[tuple[Cluster, WatchSpec], _Watch] = {}
        self.by_key: dict[Key, set[_Watch]] = {}
        self._warned: set[str] = set()

    async def watch(
        self, attempt: Attempt, cluster: Cluster, cache: Cache, when: Filter, *, optional: bool
    ) -> Informer[Any]:
        """`cache` has not been started, and is dropped if an equal one runs."""
        if (cluster, cache.spec) not in self._running:
            self._warn_if_undeclared(attempt, cache)
            self._running[cluster, cache.spec] = _Watch(self._declared, cache, cluster, self._wake)
        watch, key = self._running[cluster, cache.spec], attempt.key
        cache = watch.cache
        if watch not in attempt.watched:
            watch.filters[key], attempt.watched = [], (*attempt.watched, watch)
        filters = watch.filters.setdefault(key, [])
        filters.append(when)
        if self._declared.is_daemon and len(filters) > _FILTERS_OF_A_DAEMON:
            filters[:] = [None]  # it may ask for ever, and waking it too often does no harm
        self.by_key.setdefault(key, set()).add(watch)
        await cache.progress.until(lambda: cache.synced or cache.is_failing() or not cache.running)
        if watch.was_usable is None:
            watch.was_usable = watch.is_usable
        if not cache.synced:
            raise Blocked("WatchFailed", str(cache.problem()))
        if not (cache.is_served or optional):
            raise Blocked("KindNotServed", f"the server has no {cache.kind} in {cache.kind.api}")
        return watch.informer

    def of(self, key: Key) -> list[tuple[Cache, Cluster]]:
        return [(each.cache, each.cluster) for each in self.by_key.get(key, ()) if each.is_usable]

    def working(self) -> list[Cache]:
        caches = (each.cache for each in self._running.values())
        return [cache for cache in caches if cache.synced and not cache.is_failing()]

    def after(self, attempt: Attempt) -> None:
        """A reconcile that was cut short may not have reached all that it needs."""
        # Only a success prunes, and it finds the children of an earlier pass through their watch.
        ends = ("success",) if self._declared.prune else ("success", "blocked", "terminal")
        if attempt.result in ends and attempt.requeue_after is None:
            self.release(attempt.key, keep=attempt.watched)

    def release_all(self, keys: Keys) -> None:
        for key in [key for key in self.by_key if keys(key)]:
            self.release(key)

    def release(self, key: Key, keep: Iterable[Any] = ()) -> None:
        for watch in self.by_key.pop(key, set()).difference(keep):
            del watch.filters[key]
            if not watch.filters:
                del self._running[watch.cluster, watch.cache.spec]
                watch.cache.halt()
        if keep:
            self.by_key[key] = {each for each in keep if key in each.filters}

    def _warn_if_undeclared(self, attempt: Attempt, cache: Cache) -> None:
        if str(cache.kind) not in self._warned and not self._declared.may("watch", cache.kind):
            self._warned.add(str(cache.kind))
            log.warning(
                "the right to watch %s is not declared: grant it, or add "
                "permissions=[Permission(%s, 'list', 'watch')]",
                *(cache.kind, cache.kind.kind),
                extra=attempt.log_fields,
            )
