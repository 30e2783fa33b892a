"""Work out, from the controllers' declarations, which objects of a cache a shard needs."""

from collections.abc import Callable, Sequence

from informers.cache.cache import Cache
from informers.cache.partial import shares_suffice
from informers.controller.attempt import current_attempt
from informers.controller.runner import Runner
from informers.controller.tasks import in_leader_task
from informers.controller.triggers import Cause
from informers.objects import Key, ObjectMeta


class ShardShare:
    """The `Share` of a cache: the objects that are reconciled here, and their children."""

    def __init__(
        self, cache: Cache, runners: Sequence[Runner], is_ours: Callable[[Key], bool]
    ) -> None:
        self._cache, self._kind, self._is_ours = cache, cache.kind.kind, is_ours
        self._readers = [runner for runner in runners if runner.declared.source is cache]
        parents = [runner.declared for runner in runners if cache in runner.declared.owns]
        kinds = (each.source.kind for each in parents if each.source)
        self._owners = {(kind.group, kind.kind): kind.namespaced for kind in kinds}

    def accepts(self, metadata: ObjectMeta) -> bool:
        namespace = metadata.namespace or ""
        if self._readers and self._is_ours(Key(namespace, metadata.name)):
            return True
        if not self._owners:
            return False
        # Not `metadata.controller`, which the models of kubernetes_asyncio lack.
        owner = next((each for each in metadata.owner_references or () if each.controller), None)
        group = owner.api_version.rpartition("/")[0] if owner else ""
        if owner is None or (group, owner.kind) not in self._owners:
            return True  # it is nobody's child, so any reconciler may want to read or adopt it
        return self._is_ours(Key(namespace if self._owners[group, owner.kind] else "", owner.name))

    def deleted_elsewhere(self, key: Key) -> None:
        """If that shard's holder is dead, whoever takes over finds no object to start from."""
        for runner in self._readers:
            if runner.declared.by_key:
                runner.wake(key, Cause("deleted", self._kind, key))

    def is_enough(self) -> bool:
        if (enough := shares_suffice.get()) is not None:
            return self._cache in enough
        # What else runs on every replica, such as a task for each, works on its replica's share.
        return current_attempt.get() is None and not in_leader_task.get()


def share_of(
    cache: Cache, runners: Sequence[Runner], is_ours: Callable[[Key], bool]
) -> ShardShare | None:
    """None if every replica needs all of the cache."""
    declared = [runner.declared for runner in runners]
    is_mapped = any(cache in each.whole_caches for each in declared)
    is_divisible = any(cache is each.source or cache in each.owns for each in declared)
    return ShardShare(cache, runners, is_ours) if is_divisible and not is_mapped else None
