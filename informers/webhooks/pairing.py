"""Tell which items of an edited list continue those of the list before."""

from collections import defaultdict, deque
from collections.abc import Callable
from typing import Any

import msgspec

_NAMES = ("uid", "name")
_MOST_COMPARISONS = 250_000
"""Past this, items with nothing to tell them apart pair up in order."""

canonical = msgspec.json.Encoder(order="sorted").encode


def pair(
    old: list[Any], new: list[Any], known: dict[int, int] | None = None, *, renames: bool = False
) -> dict[int, int]:
    """For each new item that continues an old one, that one's position. Items are JSON.

    `known` holds pairs that are certain. Records with different names never pair up, unless
    `renames` is true and the name is all that differs.
    """
    sources = dict(known or {})
    free = set(range(len(old))) - set(sources.values())

    def take(position: int, source: int) -> None:
        sources[position] = source
        free.remove(source)

    def groups(key: Callable[[Any], bytes]) -> list[tuple[list[int], deque[int]]]:
        found: defaultdict[bytes, tuple[list[int], deque[int]]] = defaultdict(lambda: ([], deque()))
        for position, item in enumerate(new):
            if position not in sources:
                found[key(item)][0].append(position)
        for source in sorted(free):
            found[key(old[source])][1].append(source)
        return list(found.values())

    def in_order(key: Callable[[Any], bytes]) -> None:
        for positions, candidates in groups(key):
            for position, source in zip(positions, candidates, strict=False):
                take(position, source)

    # Items that look the same can differ in what is not shown, so none moves without need.
    for position in range(len(new) if len(new) == len(old) else 0):
        if position in free and position not in sources and old[position] == new[position]:
            take(position, position)
    in_order(canonical)
    for positions, candidates in groups(_name):
        if len(positions) * len(candidates) <= _MOST_COMPARISONS:
            ranked = [(-_shared(old[s], new[p]), p, s) for p in positions for s in candidates]
            for likeness, position, source in sorted(ranked):
                if likeness and position not in sources and source in free:
                    take(position, source)
    # What is left shares no value. It was edited in place only if nothing came or went.
    for positions, candidates in groups(_name):
        if len(positions) == len(candidates):
            for position, source in zip(positions, candidates, strict=True):
                if _has_same_fields(old[source], new[position]):
                    take(position, source)
    if renames:
        in_order(_all_but_name)
    return sources


def _name(item: Any) -> bytes:
    names = [item[each] for each in _NAMES if each in item] if isinstance(item, dict) else []
    return canonical(names[:1])


def _all_but_name(item: Any) -> bytes:
    return canonical({**item, "name": None} if isinstance(item, dict) else item)


def _shared(old: Any, new: Any) -> int:
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return 0
    if any(old.get(each) != new.get(each) for each in ("type", "key")):
        return 0
    return sum(name in old and old[name] == value for name, value in new.items())


def _has_same_fields(old: Any, new: Any) -> bool:
    if isinstance(old, dict) and isinstance(new, dict):
        same_sort = all(old.get(each) == new.get(each) for each in ("type", "key"))
        return same_sort and (old.keys() <= new.keys() or new.keys() <= old.keys())
    return isinstance(old, dict) == isinstance(new, dict)
