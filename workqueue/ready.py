"""The order in which ready keys leave: by priority, then by group, then by arrival."""

from bisect import bisect_left, insort
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)

AGED_TURN = 5  # one turn in this many may go to a lower priority that has waited too long
NAMED_PRIORITIES = 25  # the most that get a metric series of their own


class RoundRobin(Generic[K]):
    """A FIFO in which groups take turns. It has the methods of OrderedDict that we need."""

    def __init__(self) -> None:
        self._groups: dict[K, Hashable] = {}
        self._turns: OrderedDict[Hashable, OrderedDict[K, None]] = OrderedDict()

    def __len__(self) -> int:
        return len(self._groups)

    def __setitem__(self, key: K, group: Hashable) -> None:
        if group not in self._turns:
            self._turns[group] = OrderedDict()
        self._turns[group][key] = None
        self._groups[key] = group

    def pop(self, key: K) -> Hashable:
        group = self._groups.pop(key)
        del self._turns[group][key]
        if not self._turns[group]:
            del self._turns[group]
        return group

    def popitem(self, last: bool) -> tuple[K, Hashable]:
        group, members = self._turns.popitem(False)
        key, _ = members.popitem(False)
        del self._groups[key]
        if members:
            self._turns[group] = members
        return key, group


class ReadyKeys(Generic[K]):
    """Ready keys in order of arrival. With one priority and no groups, they leave in that order.

    Otherwise each priority also gets a FIFO. Those are kept until no key is left, so that a key is
    copied into one at most once.
    """

    def __init__(self, aging: float | None, group: Callable[[K], Hashable] | None) -> None:
        self.entries: OrderedDict[K, tuple[int, float]] = OrderedDict()  # priority, due since
        self.named_priorities = {0}
        self._aging = aging
        self._group = group
        self._fifos: dict[int, OrderedDict[K, Hashable] | RoundRobin[K]] = {}  # none is empty
        self._priorities: list[int] = []  # those with a FIFO, ascending
        self._shared_priority = 0  # the priority of all keys while there are no FIFOs
        self._contested_turns = 0

    def push(self, key: K, priority: int, since: float) -> None:
        if self._group is not None:
            self._append(key, priority, self._group(key))
        elif self._fifos or priority != self._shared_priority:
            if self.entries:
                self._split_by_priority()
                self._append(key, priority, None)
            else:
                self._shared_priority = priority
                self._give_own_metric(priority)
        self.entries[key] = (priority, since)

    def pop(self, now: float) -> tuple[K, tuple[int, float]]:
        if not self._fifos:
            return self.entries.popitem(False)
        priority = self._priorities[0] if len(self._fifos) == 1 else self._next_priority(now)
        key, _ = self._fifos[priority].popitem(False)
        self._drop_fifo_if_empty(priority)
        return key, self.entries.pop(key)

    def promote(self, key: K, priority: int) -> None:
        """Move `key` to the end of the FIFO for `priority`, if that is a higher one."""
        current, since = self.entries[key]
        if priority > current:
            self._split_by_priority()
            self._append(key, priority, self._fifos[current].pop(key))
            self._drop_fifo_if_empty(current)
            self.entries[key] = (priority, since)

    def remove(self, key: K) -> None:
        entry = self.entries.pop(key, None)
        if entry is not None and self._fifos:
            self._fifos[entry[0]].pop(key)
            self._drop_fifo_if_empty(entry[0])

    def depths(self) -> dict[int, int]:
        if not self._fifos and self.entries:
            return {self._shared_priority: len(self.entries)}
        return {priority: len(fifo) for priority, fifo in self._fifos.copy().items()}

    def _next_priority(self, now: float) -> int:
        highest = self._priorities[-1]
        priority, since = next(iter(self.entries.values()))
        if self._aging is None or priority == highest or now - since < self._aging:
            return highest
        self._contested_turns += 1
        return highest if self._contested_turns % AGED_TURN else priority

    def _split_by_priority(self) -> None:
        if not self._fifos:
            self._fifos[self._shared_priority] = OrderedDict.fromkeys(self.entries)
            self._priorities.append(self._shared_priority)

    def _append(self, key: K, priority: int, group: Hashable) -> None:
        if priority not in self._fifos:
            self._fifos[priority] = OrderedDict() if self._group is None else RoundRobin()
            insort(self._priorities, priority)
            self._give_own_metric(priority)
        self._fifos[priority][key] = group

    def _drop_fifo_if_empty(self, priority: int) -> None:
        if not self._fifos[priority]:
            del self._fifos[priority]
            del self._priorities[bisect_left(self._priorities, priority)]

    def _give_own_metric(self, priority: int) -> None:
        if len(self.named_priorities) < NAMED_PRIORITIES:
            self.named_priorities.add(priority)
