"""The order in which ready keys leave: by priority, then by group, then by arrival."""

from bisect import bisect_left, insort
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)

AGED_TURN = 5  # one turn in this many may go to a lower priority that has waited too long
NAMED_PRIORITIES = 25  # the most that get a metric series of their own


class RoundRobin(Generic[K]):
    """A line of keys in which groups take turns. Stands in for the OrderedDict of a plain line."""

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
        group, members = next(iter(self._turns.items()))
        self._turns.move_to_end(group)
        key = next(iter(members))
        return key, self.pop(key)


class ReadyKeys(Generic[K]):
    """One line of keys per priority. No operation looks at more than a few keys."""

    def __init__(self, aging: float | None, group: Callable[[K], Hashable] | None) -> None:
        self.entries: OrderedDict[K, tuple[int, float]] = OrderedDict()
        """Each key's priority and when it came due, in order of arrival."""
        self.named_priorities = {0}
        self._aging = aging
        self._group = group
        self._lines: dict[int, OrderedDict[K, Hashable] | RoundRobin[K]] = {}
        self._priorities: list[int] = []  # ascending; an only line is kept when empty, for reuse
        self._contested_turns = 0

    def push(self, key: K, priority: int, since: float) -> None:
        group = None if self._group is None else self._group(key)
        if priority not in self._lines:
            self._open_line(priority)
        self._lines[priority][key] = group
        self.entries[key] = (priority, since)

    def pop(self, now: float) -> tuple[K, tuple[int, float]]:
        if len(self._priorities) == 1:
            key = self._lines[self._priorities[0]].popitem(False)[0]
        else:
            priority = self._whose_turn(now)
            key = self._lines[priority].popitem(False)[0]
            self._close_line_if_empty(priority)
        return key, self.entries.pop(key)

    def promote(self, key: K, priority: int) -> None:
        """Move `key` to the end of the line for `priority`, if that is a higher one."""
        current, since = self.entries[key]
        if priority > current:
            if priority not in self._lines:
                self._open_line(priority)
            self._lines[priority][key] = self._lines[current].pop(key)
            self.entries[key] = (priority, since)
            self._close_line_if_empty(current)

    def remove(self, key: K) -> None:
        if key in self.entries:
            priority, _ = self.entries.pop(key)
            self._lines[priority].pop(key)
            self._close_line_if_empty(priority)

    def depths(self) -> dict[int, int]:
        return {priority: len(line) for priority, line in self._lines.copy().items()}

    def _whose_turn(self, now: float) -> int:
        highest = self._priorities[-1]
        priority, since = next(iter(self.entries.values()))
        if self._aging is None or priority == highest or now - since < self._aging:
            return highest
        self._contested_turns += 1
        return highest if self._contested_turns % AGED_TURN else priority

    def _open_line(self, priority: int) -> None:
        if not self.entries:
            self._lines.clear()
            self._priorities.clear()
        self._lines[priority] = OrderedDict() if self._group is None else RoundRobin()
        insort(self._priorities, priority)
        if len(self.named_priorities) < NAMED_PRIORITIES:
            self.named_priorities.add(priority)

    def _close_line_if_empty(self, priority: int) -> None:
        if not self._lines[priority]:
            del self._lines[priority]
            del self._priorities[bisect_left(self._priorities, priority)]
