"""What a store remembers of the objects that it leaves out: enough to know when it lacks one."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from typing import Any

from informers.objects import Key, ObjectMeta

Indexer = Callable[[Any], Iterable[Hashable]]
_ANY_VALUE = object()


class _NeedsMore(BaseException):
    """No `Exception`, so that an index function cannot take it for a field that is absent."""


class _OnlyMetadata:
    """Stands in for an object of which nothing else was decoded."""

    def __init__(self, key: Key, metadata: ObjectMeta) -> None:
        self.key, self.metadata = key, metadata

    def __getattribute__(self, name: str) -> Any:
        if name != "metadata" and name != "key":
            raise _NeedsMore
        return object.__getattribute__(self, name)


class Absentees:
    def __init__(self, indexers: Iterable[Indexer] = ()) -> None:
        """`indexers` are tried on the metadata of each absent object."""
        self.by_hash: dict[int, tuple[int, ...]] = {}
        """For the hash of each key, the hashes of its object's values in the indexes."""
        self._indexers, self._counts = tuple(indexers), Counter[int]()

    def add(self, key: Key, metadata: ObjectMeta) -> None:
        marks = self._marks_of(_OnlyMetadata(key, metadata)) if self._indexers else ()
        if self.by_hash.get(hash(key)) != marks:
            self.discard(key)
            self.by_hash[hash(key)] = marks
            for mark in marks:
                self._counts[mark] += 1

    def discard(self, key: Key) -> None:
        for mark in self.by_hash.pop(hash(key), ()):
            self._counts[mark] -= 1
            if not self._counts[mark]:
                del self._counts[mark]

    def may_have(self, indexer: Indexer, value: Hashable) -> bool:
        """Whether an absent object might be in that index under `value`."""
        if not any(each is indexer for each in self._indexers):
            return bool(self.by_hash)
        return _mark(indexer, value) in self._counts or _mark(indexer, _ANY_VALUE) in self._counts

    def _marks_of(self, obj: _OnlyMetadata) -> tuple[int, ...]:
        marks: list[int] = []
        for indexer in self._indexers:
            try:
                marks += [_mark(indexer, value) for value in indexer(obj)]
            except (Exception, _NeedsMore):
                marks.append(_mark(indexer, _ANY_VALUE))
        return tuple(marks)


def _mark(indexer: Indexer, value: Hashable) -> int:
    return hash((id(indexer), value))
