"""Note on an owner which watches of `ctx.watch` hold its children.

Pruning finds such children through their watch. After a restart only this note leads to those of a
watch that the reconciler no longer asks for.
"""

import contextlib
import logging
from collections.abc import Mapping
from typing import Annotated, Any

import msgspec

from informers.cache.cache import Cache
from informers.client.errors import Conflict, Forbidden, InvalidRequest, NotFound
from informers.controller.attempt import Attempt
from informers.controller.declaration import Declaration
from informers.controller.watching import KeyWatches
from informers.errors import UsageError
from informers.objects import resource_type, to_dict
from informers.objects.unstructured import metadata_class

log = logging.getLogger("informers.controller")

INVENTORY_PREFIX = "children.informers/"
"""It is followed by the controller's name, and stored on users' objects: never change it."""


class Place(msgspec.Struct, frozen=True, order=True, omit_defaults=True):
    resource: str
    """As kubectl names it, with no version, since that may not be served for ever."""
    namespace: str = ""
    """Only under a cluster-scoped owner. Another's children are in its own namespace."""
    labels: str = ""
    fields: str = ""


_read = msgspec.json.Decoder(Annotated[frozenset[Place], msgspec.Meta(max_length=256)]).decode


class Inventory:
    def __init__(self, declared: Declaration, watches: KeyWatches) -> None:
        self._declared, self._watches = declared, watches
        self._annotation = INVENTORY_PREFIX + declared.name
        self._has_warned = False

    async def note(self, attempt: Attempt, child: Any) -> None:
        """Call this before an owned child is applied, so that no crash leaves one unnoted."""
        if attempt.key not in self._watches.by_key or attempt.object is None:
            return
        api, kind = _api_and_kind(child)
        caches = [c for c in self._watched(attempt) if (c.kind.api, c.kind.kind) == (api, kind)]
        if not caches or {_place(attempt, each) for each in caches} <= self._noted(attempt):
            return
        body = to_dict(child)
        metadata = body["metadata"] = body.get("metadata") or {}
        if caches[0].kind.namespaced and not metadata.get("namespace"):
            metadata["namespace"] = attempt.key.namespace or self._declared.cluster.namespace
        owns = (each for each in self._declared.owns if str(each.kind) == str(caches[0].kind))
        if all(each.misses(body) for each in owns):
            places = {_place(attempt, each) for each in caches if not each.misses(body)}
            async with attempt.noting:  # applies may run side by side
                await self._store(attempt, self._noted(attempt) | places)

    def dropped(self, attempt: Attempt) -> frozenset[Place]:
        """The noted places that no running watch of this key covers."""
        noted = self._noted(attempt)
        return noted and noted - {_place(attempt, each) for each in self._watched(attempt)}

    async def objects_in(self, attempt: Attempt, place: Place) -> list[Any]:
        """Their metadata, from the server. Raises `Forbidden`."""
        cluster = self._declared.cluster
        # The kind may be gone, and anyone who may edit the owner could have written the note.
        with contextlib.suppress(NotFound, InvalidRequest, UsageError):
            kind = resource_type(await cluster.discover(place.resource))
            namespace = attempt.key.namespace or place.namespace
            return await cluster.list(
                metadata_class(kind), namespace=namespace, labels=place.labels, fields=place.fields
            )
        return []

    async def forget(self, attempt: Attempt, place: Place) -> None:
        await self._store(attempt, self._noted(attempt) - {place})

    async def _store(self, attempt: Attempt, places: frozenset[Place]) -> None:
        if places == self._noted(attempt):
            return
        text = msgspec.json.encode(sorted(places)).decode() if places else None
        patch = {"metadata": {"annotations": {self._annotation: text}}}
        try:
            await self._declared.cluster.patch(attempt.latest, patch)
        except NotFound as gone:
            raise Conflict(str(gone), status=404) from None
        except Forbidden as error:
            if not self._has_warned:
                self._has_warned = True
                message = "children of ctx.watch may not be pruned after a restart: %s"
                log.warning(message, error, extra=attempt.log_fields)

    def _watched(self, attempt: Attempt) -> list[Cache]:
        return [c for c, where in self._watches.of(attempt.key) if where is self._declared.cluster]

    def _noted(self, attempt: Attempt) -> frozenset[Place]:
        if text := (attempt.latest.metadata.annotations or {}).get(self._annotation):
            with contextlib.suppress(msgspec.DecodeError, RecursionError):
                return frozenset(_read(text))
        return frozenset()


def _place(attempt: Attempt, cache: Cache) -> Place:
    spec = cache.spec
    namespace = "" if attempt.key.namespace else spec.namespace
    return Place(str(cache.kind), namespace, spec.labels, spec.fields)


def _api_and_kind(child: Any) -> tuple[Any, Any]:
    if isinstance(child, Mapping):
        return child.get("apiVersion"), child.get("kind")
    kind = resource_type(type(child))
    return kind.api, kind.kind
