"""One wait's view of its namespace."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from informers import Resource

from .source import Source

R = TypeVar("R", bound=Resource)


class View:
    """Remembers what was looked up, and sets `changed` when any of that changes.

    So diagnoses stay plain functions, and a kind is watched only once one of them asks for it.
    """

    def __init__(self, source_for: Callable[[type[Any]], Source[Any]]) -> None:
        self.changed = asyncio.Event()
        self.sources: dict[type[Any], Source[Any]] = {}
        self._source_for = source_for
        self._topics: set[tuple[Source[Any], str]] = set()

    def source(self, cls: type[R]) -> Source[R]:
        if cls not in self.sources:
            self.sources[cls] = self._source_for(cls)
            self.sources[cls].users.add(self.changed)
        return self.sources[cls]

    def forget(self) -> None:
        self.changed.clear()
        for source, topic in self._topics:
            source.unlisten(self.changed, topic)
        self._topics.clear()

    def known(self, cls: type[Resource]) -> bool:
        return self.source(cls).synced

    def named(self, cls: type[R], name: str) -> R | None:
        return self._follow(cls, name).named(name)

    def children(self, cls: type[R], parent: Resource) -> Sequence[R]:
        return self._follow(cls, parent.metadata.uid).children(parent.metadata.uid)

    def _follow(self, cls: type[R], topic: str) -> Source[R]:
        source = self.source(cls)
        source.start()
        source.listen(self.changed, topic)
        self._topics.add((source, topic))
        return source
