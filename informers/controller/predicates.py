"""Ready-made tests for `when=`. Each lets adds and deletes through, and filters updates."""

from collections.abc import Callable
from typing import Any

from informers.cache.changes import Change

Predicate = Callable[[Change[Any]], object]


def generation_changed(change: Change[Any]) -> bool:
    """For `when=`: pass adds, deletes and updates that change `metadata.generation`.

    That drops resyncs, and changes of status alone. A kind that keeps no generation, such as
    ConfigMap, has all its updates dropped.
    """
    return _changed(change, "generation")


def labels_changed(change: Change[Any]) -> bool:
    """For `when=`: pass adds, deletes and updates that change a label."""
    return _changed(change, "labels")


def annotations_changed(change: Change[Any]) -> bool:
    """For `when=`: pass adds, deletes and updates that change an annotation."""
    return _changed(change, "annotations")


def _changed(change: Change[Any], name: str) -> bool:
    old, new = change.old, change.object
    return old is None or bool(getattr(old.metadata, name) != getattr(new.metadata, name))
