"""Delete the children that a controller applied before, and a finished reconcile did not."""

import contextlib
import logging
from collections.abc import Iterable
from typing import Any
from weakref import WeakKeyDictionary

from informers.cache.cache import Cache
from informers.client.errors import Conflict, Forbidden
from informers.cluster import Cluster
from informers.controller.attempt import Attempt, name_of
from informers.controller.declaration import Declaration
from informers.controller.inventory import Inventory, Place
from informers.objects import Resource, ResourceType, resource_type
from informers.objects.applied import HASH_PREFIX, applied_fields, managed_fields
from informers.objects.metadata import owner_uid

log = logging.getLogger("informers.controller")


class Pruner:
    def __init__(self, declared: Declaration, inventory: Inventory) -> None:
        self._manager, self._cluster, self._inventory = declared.name, declared.cluster, inventory
        self._declared = [(cache, declared.cluster) for cache in declared.owns]
        self._declared += declared.owns_elsewhere
        self._by_owner = WeakKeyDictionary[Cache, Any]()
        for cache, _ in self._declared if declared.prune else ():
            self._index_of(cache)

    async def prune(self, attempt: Attempt, watched: Iterable[tuple[Cache, Cluster]]) -> None:
        """`watched` are the caches that the key has asked for with `ctx.watch`."""
        for cache, cluster in (*self._declared, *watched):
            for child in self._children_in(cache, attempt.object.metadata.uid):
                if self._is_unwanted(attempt, cluster, cache.kind, child):
                    with contextlib.suppress(Conflict):  # that change will wake the owner
                        await cluster.delete(child)
        for place in self._inventory.dropped(attempt):
            try:
                await self._prune_unwatched(attempt, place)
            except Forbidden as error:  # the right may have gone with the kind
                message = "children that are no longer watched cannot be pruned: %s"
                log.warning(message, error, extra=attempt.log_fields)

    async def _prune_unwatched(self, attempt: Attempt, place: Place) -> None:
        for child in await self._inventory.objects_in(attempt, place):
            is_ours = attempt.object.metadata.uid in self._owner_if_applied(child)
            kind = resource_type(type(child))
            if is_ours and self._is_unwanted(attempt, self._cluster, kind, child):
                await self._cluster.delete(child)
        await self._inventory.forget(attempt, place)

    def _is_unwanted(
        self, attempt: Attempt, cluster: Cluster, kind: ResourceType, child: Resource
    ) -> bool:
        is_wanted = (cluster, name_of(kind, child.key)) in attempt.applied
        # A user's copy of a child has its owner and annotation, but we never applied it.
        return not is_wanted and bool(applied_fields(managed_fields(child), self._manager))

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
