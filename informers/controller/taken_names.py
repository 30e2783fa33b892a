"""Wake a key when an object changes that stood in the way of one of its children."""

import asyncio
import contextlib
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from informers.cache.cache import Cache
from informers.cluster import Cluster
from informers.controller.attempt import ObjectName, name_of
from informers.controller.triggers import Cause
from informers.errors import InformersError
from informers.objects import Key, ResourceType
from informers.objects.resource import same_kind
from informers.tasks import jittered

_BETWEEN_ROUNDS = 2.0
_BETWEEN_READS = 0.1


class Holder(NamedTuple):
    """The object that has the name, at the version that we saw."""

    cluster: Cluster
    kind: ResourceType
    key: Key
    version: str


class TakenNames:
    """The informers in `owns=` report the holders that they select. The others are polled."""

    def __init__(self, owns: Sequence[Cache], wake: Callable[[Key, Cause], None]) -> None:
        self._owns, self._wake = owns, wake
        self._holders: dict[Key, list[Holder]] = {}
        self._waiting: dict[ObjectName, set[Key]] = {}

    def add(self, waiter: Key, holder: Holder) -> None:
        self._holders.setdefault(waiter, []).append(holder)
        self._waiting.setdefault(name_of(holder.kind, holder.key), set()).add(waiter)

    def forget(self, waiter: Key) -> None:
        for name in {name_of(each.kind, each.key) for each in self._holders.pop(waiter, ())}:
            self._waiting[name].discard(waiter)
            if not self._waiting[name]:
                del self._waiting[name]

    def __bool__(self) -> bool:
        return bool(self._holders)

    def waiting_for(self, kind: ResourceType, key: Key) -> Iterable[Key]:
        return tuple(self._waiting.get(name_of(kind, key), ())) if self._waiting else ()

    async def run(self) -> None:
        while True:
            await asyncio.sleep(jittered(_BETWEEN_ROUNDS))
            await self.poll(_BETWEEN_READS)

    async def poll(self, pause: float) -> None:
        holders = {each for holders in self._holders.values() for each in holders}
        for holder in (each for each in holders if not self._is_cached(each)):
            with contextlib.suppress(InformersError):  # the next round asks again
                live = await holder.cluster.connection.api.read(holder.kind, holder.key)
                if live is None or live["metadata"]["resourceVersion"] != holder.version:
                    cause = Cause("modified" if live else "deleted", holder.kind.kind, holder.key)
                    for waiter in self.waiting_for(holder.kind, holder.key):
                        self.forget(waiter)
                        self._wake(waiter, cause)
            await asyncio.sleep(pause)

    def _is_cached(self, holder: Holder) -> bool:
        caches = (cache for cache in self._owns if same_kind(cache.kind, holder.kind))
        cached = filter(None, (cache.metadata_of(holder.key) for cache in caches))
        return any(metadata.resource_version == holder.version for metadata in cached)
