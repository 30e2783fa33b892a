"""A cache that holds only the objects of this replica's shards, until a reader needs them all."""

import logging
from collections.abc import Container, Mapping
from contextvars import ContextVar
from typing import Protocol

from informers.cache.reflector import Reflector
from informers.client.errors import Forbidden
from informers.objects import Key, ObjectMeta
from informers.tasks import Pacer

log = logging.getLogger("informers.manager")
shares_suffice: ContextVar[Container[object] | None] = ContextVar("shares_suffice", default=None)
"""While a user's callback runs: the caches of which it needs only this replica's share."""


class Share(Protocol):
    """Which objects this replica needs."""

    def accepts(self, metadata: ObjectMeta) -> bool: ...

    def deleted_elsewhere(self, key: Key) -> None:
        """An object that was not accepted has been deleted."""

    def is_enough(self) -> bool:
        """Whether the code now running has no need of the objects of other shards."""


class Partial:
    def __init__(self, share: Share, reflectors: Mapping[str, Reflector], name: str) -> None:
        self._share, self._reflectors, self._name = share, reflectors, name
        self.is_whole = False
        self._lists: list[tuple[Reflector, int]] = []

    def accepts(self, metadata: ObjectMeta) -> bool:
        return self.is_whole or self._share.accepts(metadata)

    def can_answer(self) -> bool:
        """If the reader needs more than the share, fetch the rest, and say no until it is here."""
        if self._share.is_enough():
            return True
        reflectors = self._reflectors.values()
        if not self.is_whole:
            self.is_whole = True
            self._lists = [(r, r.request_relist("unsharded", at_once=True)) for r in reflectors]
            message = (
                "the informer for %s is read beyond this replica's shards, so it now caches all"
            )
            log.warning(message, self._name)
        return not self.is_widening()

    def is_widening(self) -> bool:
        """Whether the rest has been asked for, and has yet to arrive."""
        reflectors = self._reflectors.values()
        self._lists = [
            (each, ticket)
            for each, ticket in self._lists
            if each.requests_served < ticket
            and each in reflectors
            and each.store.synced
            and not isinstance(each.health.failure, Forbidden)
        ]
        return bool(self._lists)

    async def shed(self) -> None:
        """Drop the objects that are no longer accepted. That takes no request."""
        pacer = Pacer()
        for store in [reflector.store for reflector in self._reflectors.values()]:
            async with store.announcing:
                for key in [*store.objects, *store.misfits]:
                    if (metadata := store.metadata_of(key)) and not self.accepts(metadata):
                        store.remove(key)
                        store.elsewhere.add(key, metadata)
                    if pacer.due():
                        await pacer.rest()
