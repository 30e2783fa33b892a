"""Recognise an apply that has nothing to do, without comparing the child field by field.

If the reconciler asks for the very bytes that it asked for last time, and the child has not changed
since we found it right, then it is still right. Anything else gets the full comparison.
"""

from typing import Any, NamedTuple

import msgspec

from informers.cache.cache import Cache
from informers.controller.attempt import Attempt, name_of
from informers.controller.child import ApplyOptions, Child
from informers.objects import Key, Resource
from informers.objects.applied import managed_bytes
from informers.objects.convert import encode


class _Match(NamedTuple):
    cache: Cache
    key: Key
    state: int
    by_label: bool


class Unchanged:
    """For each key, it keeps only the applies of the last reconcile that made any."""

    def __init__(self) -> None:
        self._by_key: dict[Key, dict[int, _Match]] = {}

    def request_of(self, attempt: Attempt, given: Any, options: ApplyOptions) -> int | None:
        """A digest of all that decides what an apply does, apart from the child's state."""
        owner = attempt.object
        if not isinstance(given, Resource) or owner is None or owner.metadata.deletion_timestamp:
            return None
        return hash((type(given), encode(given), owner.metadata.uid, options))

    def find(self, attempt: Attempt, request: int) -> tuple[_Match, Any] | None:
        """The cached child, if this request is known to leave it as it is."""
        if attempt.matches is None:
            attempt.earlier_matches = self._by_key.get(attempt.key, {})
            attempt.matches = self._by_key[attempt.key] = {}
        if match := attempt.earlier_matches.get(request):
            live, misfit = match.cache.find(match.key)
            is_written = attempt.writes and name_of(match.cache.kind, match.key) in attempt.written
            if live and not (misfit or is_written) and _state_of(live) == match.state:
                attempt.matches[request] = match
                return match, live
        return None

    def note(self, request: int, child: Child, cache: Cache, live: Resource) -> None:
        assert child.attempt.matches is not None
        child.attempt.matches[request] = _Match(cache, child.key, _state_of(live), child.by_label)

    def forget(self, key: Key) -> None:
        self._by_key.pop(key, None)


def _state_of(live: Resource) -> int:
    """Where a kind keeps a generation, a change of the status alone leaves this as it is."""
    metadata = live.metadata
    if not metadata.generation:
        return hash((metadata.uid, metadata.resource_version))
    rest = msgspec.structs.replace(metadata, resource_version="")  # type: ignore[type-var]
    return hash((encode(rest), managed_bytes(live)))
