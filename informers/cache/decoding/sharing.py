"""Let the replicas of a workload hold one copy of the parts they have in common.

That takes a Pod down to a third of its size. Only equal values are swapped, and only in objects
that were just decoded, so no reader can tell.
"""

from collections.abc import Mapping
from itertools import compress, count
from operator import ne
from typing import Any

import msgspec
from msgspec.structs import astuple, replace

from informers.cache.decoding.traits import equal_means_same
from informers.objects import Key
from informers.objects.struct import declared_types, slot_of

_MOST_WORKLOADS = 4096


class Sharing:
    """Replicas are the objects of one `generateName`. Others are left as they are."""

    def __init__(self, cls: type) -> None:
        self._cls = cls
        self._latest: dict[str, Key] = {}  # one replica of each workload
        slots = {
            name: slot_of(cls, name)
            for name, annotation in declared_types(cls).items()
            if equal_means_same(annotation)
        }
        metadata = slots.pop("metadata", None)
        self._write_metadata = metadata and metadata.__set__
        self._parts = [(slot.__get__, slot.__set__, name == "spec") for name, slot in slots.items()]

    def apply(self, key: Key, new: Any, objects: Mapping[Key, Any]) -> None:
        """Share with the version under `key` in `objects`, or else with another replica."""
        metadata = new.metadata
        if type(new) is not self._cls or not (self._write_metadata and metadata.generate_name):
            return
        like: Any = objects.get(key)
        if like is None:
            like = objects.get(self._swap_latest(metadata.generate_name, key))
        if type(like) is not self._cls:  # there is none, or a transform made it something else
            return
        # Reading a map freezes it. Done later, that would give each replica a copy of its own.
        _ = like.metadata.labels, like.metadata.annotations
        # Mostly, nothing in the metadata has changed but the version.
        guess = replace(like.metadata, resource_version=metadata.resource_version)
        self._write_metadata(new, guess if guess == metadata else _remade(metadata, guess))
        for read, write, is_spec in self._parts:
            mine, theirs = read(new), read(like)
            if mine == theirs:
                write(new, theirs)
            elif is_spec:  # other parts change too often to be worth taking apart
                write(new, _remade(mine, theirs))

    def _swap_latest(self, workload: str, key: Key) -> Key:
        if len(self._latest) >= _MOST_WORKLOADS:
            self._latest.clear()
        previous, self._latest[workload] = self._latest.get(workload, key), key
        return previous


def _remade(value: Any, like: Any) -> Any:
    """Something equal to `value`, made as far as possible of the parts of `like`."""
    if type(value) is not type(like):
        return value
    if type(value) is tuple:
        common = [b if a == b else _remade(a, b) for a, b in zip(value, like, strict=False)]
        return (*common, *value[len(like) :])
    if not isinstance(value, msgspec.Struct):
        return value
    names, mine, theirs = like.__struct_fields__, astuple(value), astuple(like)
    changes = {}
    for at in compress(count(), map(ne, mine, theirs)):
        part = mine[at]
        changes[names[at]] = part if type(part) is str else _remade(part, theirs[at])
    return replace(like, **changes)
