"""Catch code that changes a cached object, which every other reader shares."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import msgspec

from informers.cache import watches
from informers.cache.spec import Subscriber
from informers.objects import Key, ResourceType
from informers.objects.convert import differing_paths, encode


class _Witness(Subscriber):
    """Remembers how each object of one cache arrived."""

    def __init__(self, kind: str, findings: list[str]) -> None:
        self._kind, self._findings = kind, findings
        self._arrived: dict[Key, tuple[Any, bytes]] = {}

    def changed(self, key: Key, old: Any, new: Any, initial: bool) -> None:
        if key in self._arrived:
            self._compare(key)
        if new is not None:
            self._arrived[key] = new, encode(new)

    def finish(self) -> None:
        for key in list(self._arrived):
            self._compare(key)

    def _compare(self, key: Key) -> None:
        obj, before = self._arrived.pop(key)
        if (after := encode(obj)) != before:
            paths = differing_paths(msgspec.json.decode(before), msgspec.json.decode(after))
            self._findings.append(
                f"the cached {self._kind} {key} was changed at {', '.join(paths)}"
            )


@contextmanager
def noting_mutation() -> Iterator[Callable[[], list[str]]]:
    """Yields a function to call at the end, which describes each cached object that was changed."""
    findings: list[str] = []
    witnesses: list[_Witness] = []

    def attend(kind: ResourceType) -> _Witness:
        witnesses.append(_Witness(kind.kind, findings))
        return witnesses[-1]

    def changes() -> list[str]:
        for witness in witnesses:
            witness.finish()
        return findings

    watches.on_start.append(attend)
    try:
        yield changes
    finally:
        watches.on_start.remove(attend)


@contextmanager
def forbid_mutation() -> Iterator[None]:
    """Raise `AssertionError` on leaving, if an object of a watch started inside was changed."""
    __tracebackhide__ = True
    with noting_mutation() as changes:
        yield
    if findings := changes():
        advice = "Cached objects are shared: build a new one with replace(), or copy the mapping."
        raise AssertionError("\n".join([*findings[:10], advice]))
