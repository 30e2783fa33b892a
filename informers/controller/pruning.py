"""Delete the children that a controller applied before, and a finished reconcile did not."""

import contextlib
from collections.abc import Iterable
from typing import Any
from weakref import WeakKeyDictionary

from informers.cache.cache import Cache
from informers.client.errors import Conflict
from informers.cluster import Cluster
from informers.controller.attempt import Attempt, name_of
from informers.controller.declaration import Declaration
from informers.objects import Resource
from informers.objects.applied import HASH_PREFIX, applied_fields, managed_fields
from informers.objects.metadata import owner_uid


class Pruner:
    def __init__(self, declared: Declaration) -> None:
        self._manager = declared.name
        self._declared = [(cache, declared.cluster) for cache in declared.owns]
        self._declared += declared.owns_elsewhere
        self._by_owner = WeakKeyDictionary[Cache, Any]()
        for cache, _ in self._declared if declared.prune else ():
            self._index_of(cache)

    async def prune(self, attempt: Attempt, watched: Iterable[tuple[Cache, Cluster]]) -> None:
        """`watched` are the caches that the key has asked for with `ctx.watch`."""
        for cache, cluster in (*self._declared, *watched):
            for child in self._children_in(cache, attempt.object.metadata.uid):
                is_wanted = (cluster, name_of(cache.kind, child.key)) in attempt.applied
                # A user's copy of a child has its owner and annotation, but we never applied it.
                if not is_wanted and applied_fields(managed_fields(child), self._manager):
                    with contextlib.suppress(Conflict):  # that change will wake the owner
                        await cluster.delete(child)

    def _children_in(self, cache: Cache, uid: str) -> list[Any]:
        return [cache.cached(key) for key in self._index_of(cache).keys_for(uid)]

    def _index_of(self, cache: Cache) -> Any:
        if cache not in self._by_owner:
            self._by_owner[cache] = cache.add_index(self._owner_if_applied)
        return self._by_owner[cache]

    def _owner_if_applied(self, child: Resource) -> list[str]:
        metadata = child.metadata
        is_ours = HASH_PREFIX + self._manager in metadata.annotations
        owner = owner_uid(metadata) if is_ours and not metadata.deletion_timestamp else None
        return [owner] if owner else []
