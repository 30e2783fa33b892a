"""Keep, of each informer that allows it, only the objects of this replica's shards."""

import logging
from collections.abc import Collection, Sequence

from informers.cache.feed import Feed, NotSynced
from informers.cache.reflector import Reflector
from informers.client.scope import write_scope
from informers.controller.attempt import Attempt
from informers.controller.declaration import Declaration
from informers.controller.runner import Runner
from informers.controller.triggers import Cause
from informers.manager.plan import Plan
from informers.manager.replicas.shards import shard_of
from informers.objects import Key, ObjectMeta
from informers.tasks import Pacer

log = logging.getLogger("informers.manager")


class Widening(NotSynced):
    """A sharded cache was read beyond its share, and has yet to become whole."""


class Share:
    """The part of one informer that the controllers of the held shards need."""

    def __init__(
        self,
        feed: Feed,
        shards: int,
        held: Collection[int],
        readers: Sequence[Runner],
        parents: Sequence[Declaration],
    ) -> None:
        """`feed` is the source of `readers`, and is in the `owns=` of `parents`."""
        self.feed, self.whole = feed, False
        self._shards, self._held, self._readers = shards, held, readers
        self._parents = {each.name for each in parents}
        kinds = (each.source.kind for each in parents if each.source)
        self._owners = {(kind.group, kind.kind): kind.namespaced for kind in kinds}
        self._filling: list[tuple[Reflector, int]] = []
        feed.spec = feed.spec._replace(accepts=self.accepts, deleted_elsewhere=self._note_deletion)
        feed.before_read = self._check_read

    def accepts(self, metadata: ObjectMeta) -> bool:
        namespace = metadata.namespace or ""
        if self.whole or (self._readers and self._holds(Key(namespace, metadata.name))):
            return True
        if not self._owners:
            return False
        # Not `metadata.controller`, which the models of kubernetes_asyncio lack.
        owner = next((each for each in metadata.owner_references or () if each.controller), None)
        group = owner.api_version.rpartition("/")[0] if owner else ""
        if owner is None or (group, owner.kind) not in self._owners:
            return True  # nobody's child: any reconciler may want to read or adopt it
        return self._holds(Key(namespace if self._owners[group, owner.kind] else "", owner.name))

    async def shed(self) -> None:
        """Drop what is no longer accepted. That takes no request."""
        pacer = Pacer()
        for store in [reflector.store for reflector in self.feed.reflectors.values()]:
            async with store.announcing:
                for key in [*store.objects, *store.misfits]:
                    if (metadata := store.metadata_of(key)) and not self.accepts(metadata):
                        store.remove(key)
                        store.elsewhere.add(hash(key))
                    if pacer.due():
                        await pacer.rest()

    def _holds(self, key: Key) -> bool:
        return shard_of(key, self._shards) in self._held

    def _note_deletion(self, key: Key) -> None:
        """Its holder may be dead, and whoever takes over will find no object to start from."""
        for runner in self._readers:
            if runner.declared.by_key:
                runner.wake(key, Cause("deleted", self.feed.kind.kind, key))

    def _check_read(self, key: Key | None = None) -> None:
        """Work that looks beyond the share must not take what it misses for absent."""
        scope = write_scope.get()
        if scope is None:  # a watches= function, say, which needs only this replica's keys
            return
        if key is None and isinstance(scope, Attempt) and scope.controller in self._parents:
            return  # it looks for its children, and they are all here
        reflectors = self.feed.reflectors.values()
        if not self.whole:
            self.whole = True
            self._filling = [(r, r.request_relist("unsharded", at_once=True)) for r in reflectors]
            log.warning(
                "the informer for %s is read beyond this replica's shards, so it now caches all",
                self.feed.spec,
            )
        self._filling = [
            (each, ticket)
            for each, ticket in self._filling
            if each.requests_served < ticket
            and each in reflectors
            and not self.feed.lacks(each.spec.namespace)
        ]
        if self._filling:
            raise Widening(f"the informer for {self.feed.spec} is fetching the other shards")


def share_out(plan: Plan, shards: int, held: Collection[int]) -> list[Share]:
    """Narrow every informer that is only a source, or owned. Call it before they start."""
    shares = []
    for feed in plan.feeds:
        declared = [runner.declared for runner in plan.runners]
        readers = [runner for runner in plan.runners if runner.declared.source is feed]
        parents = [each for each in declared if feed in each.owns]
        mapped = any(watched is feed for each in declared for watched, _ in each.watches)
        if (readers or parents) and not mapped:
            shares.append(Share(feed, shards, held, readers, parents))
    return shares
