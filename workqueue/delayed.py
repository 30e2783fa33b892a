"""Keys that are not due yet, in order of their deadlines."""

from collections.abc import Hashable, Iterator
from heapq import heapify, heappop, heappush
from itertools import count
from typing import Generic, NamedTuple, TypeVar

K = TypeVar("K", bound=Hashable)


class Delay(NamedTuple, Generic[K]):
    due: float
    order: int  # unique, so that ties keep their order and the heap never compares keys
    key: K
    priority: int
    latest: float  # how far a debounce may push `due` back


class DelayedKeys(Generic[K]):
    """One delay per key. Replaced delays stay in the heap until they outnumber the live ones."""

    def __init__(self) -> None:
        self.entries: dict[K, Delay[K]] = {}
        self._heap: list[Delay[K]] = []
        self._order = count()

    def schedule(self, key: K, priority: int, due: float) -> None:
        """Make `key` due at `due`, unless it is due sooner."""
        old = self.entries.get(key)
        self._merge(key, priority, due if old is None else min(due, old.due), due)

    def debounce(self, key: K, priority: int, due: float, latest: float) -> None:
        """Move `key` to `due`, but not past `latest` or any deadline that it was given before."""
        self._merge(key, priority, due, latest)

    def remove(self, key: K) -> Delay[K] | None:
        delay = self.entries.pop(key, None)
        self._compact()
        return delay

    def clear(self) -> None:
        self.entries.clear()
        self._heap.clear()

    def shift(self, seconds: float) -> None:
        for key, delay in self.entries.items():
            due, latest = delay.due + seconds, delay.latest + seconds
            self.entries[key] = delay._replace(due=due, latest=latest)
        self._rebuild()

    def earliest(self) -> float | None:
        while self._heap:
            first = self._heap[0]
            if self.entries.get(first.key) is first:
                return first.due
            heappop(self._heap)
        return None

    def pop_due(self, now: float) -> Iterator[Delay[K]]:
        while (due := self.earliest()) is not None and due <= now:
            yield self.entries.pop(heappop(self._heap).key)

    def _merge(self, key: K, priority: int, due: float, latest: float) -> None:
        old = self.entries.get(key)
        if old is not None:
            priority, latest = max(priority, old.priority), min(latest, old.latest)
        due = min(due, latest)
        order = old.order if old is not None and old.due == due else next(self._order)
        delay = self.entries[key] = Delay(due, order, key, priority, latest)
        heappush(self._heap, delay)
        self._compact()

    def _compact(self) -> None:
        if len(self._heap) > 2 * len(self.entries):
            self._rebuild()

    def _rebuild(self) -> None:
        self._heap = list(self.entries.values())
        heapify(self._heap)
