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
        group, members = self._turns.popitem(False)
        key, _ = members.popitem(False)
        del self._groups[key]
        if members:
            self._turns[group] = members
        return key, group


class ReadyKeys(Generic[K]):
    """Keys in order of arrival, and in one line per priority whenever that order is not enough.

    Lines are formed when a second priority or a group appears, and last until no key is left, so
    each key pays for that at most once.
    """

    def __init__(self, aging: float | None, group: Callable[[K], Hashable] | None) -> None:
        self.entries: OrderedDict[K, tuple[int, float]] = OrderedDict()  # priority, due since
        self.named_priorities = {0}
        self._aging = aging
        self._group = group
        self._lines: dict[int, OrderedDict[K, Hashable] | RoundRobin[K]] = {}  # none is empty
        self._priorities: list[int] = []  # of the lines, ascending
        self._shared_priority = 0  # that of every key, while there are no lines
        self._contested_turns = 0

    def push(self, key: K, priority: int, since: float) -> None:
        if self._group is not None:
            self._join_line(key, priority, self._group(key))
        elif self._lines or priority != self._shared_priority:
            if self.entries:
                self._form_lines()
                self._join_line(key, priority, None)
            else:
                self._shared_priority = priority
                self._name(priority)
        self.entries[key] = (priority, since)

    def pop(self, now: float) -> tuple[K, tuple[int, float]]:
        if not self._lines:
            return self.entries.popitem(False)
        priority = self._priorities[0] if len(self._lines) == 1 else self._whose_turn(now)
        key, _ = self._lines[priority].popitem(False)
        self._close_line_if_empty(priority)
        return key, self.entries.pop(key)

    def promote(self, key: K, priority: int) -> None:
        """Move `key` to the end of the line for `priority`, if that is a higher one."""
        current, since = self.entries[key]
        if priority > current:
            self._form_lines()
            self._join_line(key, priority, self._lines[current].pop(key))
            self._close_line_if_empty(current)
            self.entries[key] = (priority, since)

    def remove(self, key: K) -> None:
        entry = self.entries.pop(key, None)
        if entry is not None and self._lines:
            self._lines[entry[0]].pop(key)
            self._close_line_if_empty(entry[0])

    def depths(self) -> dict[int, int]:
        if not self._lines and self.entries:
            return {self._shared_priority: len(self.entries)}
        return {priority: len(line) for priority, line in self._lines.copy().items()}

    def _whose_turn(self, now: float) -> int:
        highest = self._priorities[-1]
        priority, since = next(iter(self.entries.values()))
        if self._aging is None or priority == highest or now - since < self._aging:
            return highest
        self._contested_turns += 1
        return highest if self._contested_turns % AGED_TURN else priority

    def _form_lines(self) -> None:
        if not self._lines:
            self._lines[self._shared_priority] = OrderedDict.fromkeys(self.entries)
            self._priorities.append(self._shared_priority)

    def _join_line(self, key: K, priority: int, group: Hashable) -> None:
        if priority not in self._lines:
            self._lines[priority] = OrderedDict() if self._group is None else RoundRobin()
            insort(self._priorities, priority)
            self._name(priority)
        self._lines[priority][key] = group

    def _close_line_if_empty(self, priority: int) -> None:
        if not self._lines[priority]:
            del self._lines[priority]
            del self._priorities[bisect_left(self._priorities, priority)]

    def _name(self, priority: int) -> None:
        if len(self.named_priorities) < NAMED_PRIORITIES:
            self.named_priorities.add(priority)
