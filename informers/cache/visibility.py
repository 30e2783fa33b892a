"""Tell when a cache has caught up with one of our own writes."""

import asyncio
from collections.abc import Callable
from typing import Any

import msgspec

from informers.cache.reflector import Reflector
from informers.client.scope import Write
from informers.objects import LabelSelector, ObjectMeta
from informers.objects.metadata import is_older
from informers.objects.selectors import fields_match
from informers.tasks import now

RELIST_AFTER = 10.0
_IN_FLIGHT = 1.0
"""A write whose connection broke may be stored a moment later, so a list must not be too early."""


class Expectation:
    """One watch is to show one write. If it does not do so in time, it is made to list again."""

    def __init__(
        self,
        watch: str,
        write: Write,
        reflector: Reflector,
        is_shown: Callable[[], bool],
        task: "asyncio.Task[None]",
    ) -> None:
        self.watch, self.write, self.progress, self.since = watch, write, reflector.progress, now()
        self._reflector, self._is_shown, self._task = reflector, is_shown, task
        self._ticket: int | None = None

    def is_met(self) -> bool:
        has_listed = self._ticket is not None and self._reflector.requests_served >= self._ticket
        return has_listed or self._is_shown() or self._task.cancelled()

    def relist_if_late(self) -> None:
        delay = RELIST_AFTER
        if self.write.outcome == "unknown":
            delay = 0 if self.write.status in (500, 503) else _IN_FLIGHT
        elif self.write.call.verb == "deletecollection":
            delay = 0
        if self._ticket is None and now() >= self.since + delay:
            self._ticket = self._reflector.request_relist("unconfirmed_write")


def shows(reflector: Reflector, write: Write) -> Callable[[], bool] | None:
    """A test that passes once the cache shows `write`; None if it is no concern of this cache."""
    spec, store = reflector.spec, reflector.store
    if write.outcome == "rejected" or spec.namespace not in ("", write.key.namespace):
        return None
    key, metadata = write.key, write.metadata
    uid = metadata.uid if metadata else write.uid

    def cached() -> Any:
        found = store.metadata_of(key)
        return found if found is not None and uid in ("", found.uid) else None

    if write.outcome == "unknown" or write.call.verb == "deletecollection":
        return lambda: False  # only a list can tell
    if metadata is None:  # answered with a bare Status
        if write.call.verb == "delete":
            return lambda: cached() is None
        if write.call.subresource == "eviction":
            return lambda: cached() is None or cached().deletion_timestamp is not None
        if write.call.subresource == "binding" and write.read_version:
            # Not the version cached now: the event can arrive before the answer does.
            read = write.read_version
            return lambda: cached() is None or is_older(read, cached().resource_version)
        return None
    if _is_gone(write, metadata):
        return lambda: cached() is None

    def reached() -> bool:
        return reflector.is_served and not is_older(
            store.resource_version, metadata.resource_version
        )

    if _selects(reflector, write, metadata):
        return reached
    # The watch will never send this version, but it must stop showing an earlier one.
    return lambda: reached() or cached() is None


def _is_gone(write: Write, metadata: ObjectMeta) -> bool:
    """The answer to the write that removes an object need not carry the removal's version."""
    if metadata.deletion_timestamp is None:
        return write.call.verb == "delete"
    if (write.kind.api, write.kind.kind) == ("v1", "Namespace"):  # it has finalizers of its own
        spec = msgspec.json.decode(write.answer).get("spec") or {}
        if spec.get("finalizers"):
            return False
    return not metadata.finalizers and not metadata.deletion_grace_period_seconds


def _selects(reflector: Reflector, write: Write, metadata: ObjectMeta) -> bool:
    spec = reflector.spec
    if spec.labels and not LabelSelector.parse(spec.labels).matches(metadata.labels):
        return False
    return not spec.fields or fields_match(spec.fields, msgspec.json.decode(write.answer))
