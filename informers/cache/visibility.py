"""Tell when a cache has caught up with one of our own writes."""

from collections.abc import Callable
from typing import Any

import msgspec

from informers.cache.reflector import Reflector
from informers.cache.versions import is_older
from informers.client.scope import Write
from informers.objects import LabelSelector, ObjectMeta
from informers.objects.resource import same_kind
from informers.objects.selectors import fields_match


def shows(reflector: Reflector, write: Write) -> Callable[[], bool] | None:
    """A test that passes once the cache shows `write`; None if it is no concern of this cache."""
    spec, kind, store = reflector.spec, reflector.codec.kind, reflector.store
    if not same_kind(kind, write.kind):
        return None
    if write.outcome == "rejected" or spec.namespace not in ("", write.key.namespace):
        return None
    key, metadata = write.key, write.metadata
    uid = metadata.uid if metadata else write.uid

    def cached() -> Any:
        found = store.metadata_of(key)
        return found if found is not None and uid in ("", found.uid) else None

    if write.outcome == "unknown":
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
        return not is_older(store.resource_version, metadata.resource_version)

    if _selects(reflector, write, metadata):
        return reached
    # The watch will never send this version, but it must stop showing an earlier one.
    return lambda: reached() or cached() is None


def _is_gone(write: Write, metadata: ObjectMeta) -> bool:
    """The answer to the write that removes an object need not carry the removal's version."""
    if metadata.deletion_timestamp is None:
        return write.call.verb == "delete"
    return not metadata.finalizers and not metadata.deletion_grace_period_seconds


def _selects(reflector: Reflector, write: Write, metadata: ObjectMeta) -> bool:
    spec = reflector.spec
    if spec.labels and not LabelSelector.parse(spec.labels).matches(metadata.labels):
        return False
    return not spec.fields or fields_match(spec.fields, msgspec.json.decode(write.answer))
