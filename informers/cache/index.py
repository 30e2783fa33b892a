"""The table behind one index of one store."""

import logging
from collections.abc import Callable, Hashable, Iterable
from typing import Any

from informers.objects import Key
from informers.objects.secrets import Callback

log = logging.getLogger("informers.cache")
Indexer = Callable[[Any], Iterable[Hashable]]
_SINGLE_VALUES = (str, Key)


class IndexTable:
    __slots__ = ("indexer", "keys")

    def __init__(self, indexer: Indexer) -> None:
        self.indexer = indexer
        self.keys: dict[Hashable, dict[Key, None]] = {}

    def update(self, key: Key, old: Any, new: Any) -> None:
        if old is not None and new is not None:
            try:
                if [*self.indexer(old)] == [*self.indexer(new)]:
                    return  # as after most updates
            except Exception:
                pass  # `_values` will say what is wrong
        before = () if old is None else self._values(key, old)
        after = () if new is None else self._values(key, new)
        if before == after:
            return
        for value in before:
            if (keys := self.keys.get(value)) is not None:
                keys.pop(key, None)
                if not keys:
                    del self.keys[value]
        for value in after:
            self.keys.setdefault(value, {})[key] = None

    def _values(self, key: Key, obj: Any) -> tuple[Hashable, ...]:
        with Callback(log, "{} is left out of an index, whose function failed", key, obj):
            found = self.indexer(obj)
            if isinstance(found, _SINGLE_VALUES):
                raise TypeError("an index function returns a list of values: write [value]")
            values = tuple(found)
            hash(values)
            return values
        return ()
