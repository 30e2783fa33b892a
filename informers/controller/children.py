"""Apply an object's children, only when that would change something, and prune the rest."""

import base64
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from typing import Any

from informers.cache.feed import Feed
from informers.cache.informer import Index
from informers.cache.reflector import Reflector
from informers.client.codec import codec_for
from informers.client.errors import NotFound
from informers.cluster import Cluster, watches_of
from informers.controller.attempt import Attempt
from informers.controller.declaration import Declaration
from informers.controller.outcomes import NotOwned
from informers.errors import UsageError
from informers.objects import (
    Key,
    Resource,
    ResourceType,
    controller_reference,
    from_dict,
    resource_type,
    to_dict,
)
from informers.objects.applied import HASH_PREFIX, fingerprint, is_applied, with_hash
from informers.objects.convert import encode
from informers.objects.resource import holds_secrets, same_kind
from informers.objects.unstructured import unstructured_class

_SET_BY_THE_SERVER = (
    "uid", "resourceVersion", "generation", "creationTimestamp", "managedFields",
    "deletionTimestamp", "deletionGracePeriodSeconds",
)  # fmt: skip
_REMEMBERED = 10_000


class Children:
    def __init__(self, declaration: Declaration, feeds: Sequence[Feed]) -> None:
        self._declared, self._feeds = declaration, feeds
        self._as_good_as_it_gets: OrderedDict[int, None] = OrderedDict()
        """Fingerprints of children that looked changed, but that an apply left as they were."""
        self._prunable = [
            Index[str, Any](feed, feed.add_index(self._applied_for))
            for feed in (declaration.owns if declaration.prune else ())
        ]

    async def apply(self, attempt: Attempt, child: Any, owned: bool, cluster: Cluster) -> Any:
        manager = self._declared.name
        cls, body, key = await cluster._prepare(child)
        kind, owner = resource_type(cls), attempt.object
        namespace = key.namespace or attempt.key.namespace or cluster.namespace
        key = Key(namespace if kind.namespaced else "", key.name)
        if not key.name:
            raise UsageError(f"ctx.apply needs the {kind.kind}'s metadata.name")
        _tidy(body, kind, key)
        if owned:
            self._check_ownable(attempt, kind, key, cluster)
            others = body["metadata"].get("ownerReferences") or ()
            body["metadata"]["ownerReferences"] = [
                *(each for each in others if each.get("uid") != owner.metadata.uid),
                to_dict(controller_reference(owner)),
            ]
        body = with_hash(body, manager)
        attempt.applied |= {(kind.group, kind.plural, key)}

        cache = self._cache_of(cls, key, cluster)
        cached_as = cache.spec.cls if cache else unstructured_class(kind)
        live = await _current(cache, cached_as, key, cluster)
        holder = None if live is None else live.metadata.controller
        if holder and holder.uid != (owner and owner.metadata.uid):
            raise NotOwned(
                f"{kind.kind} {key} is controlled by {holder.kind} {holder.name} "
                f"(uid {holder.uid}), and was left alone"
            )
        if live is None or self._differs(body, live):
            stored = await cluster.apply(body, field_manager=manager, force=True)
            if live and live.metadata.resource_version == stored.metadata.resource_version:
                self._remember(stored)
            # As the cache will show it, so that the result is the same with or without a write.
            live = from_dict(cached_as, to_dict(stored))
        if isinstance(child, Mapping) or type(live) is cls:
            return live
        # What the cached class lacks is as we applied it, and `cls` may require it.
        return codec_for(cls).decode(encode(body | to_dict(live)))

    def _differs(self, body: dict[str, Any], live: Resource) -> bool:
        manager = self._declared.name
        if is_applied(body, live, manager):
            return False
        name = HASH_PREFIX + manager
        same_body = live.metadata.annotations.get(name) == body["metadata"]["annotations"][name]
        return not (same_body and fingerprint(live.metadata, manager) in self._as_good_as_it_gets)

    def _remember(self, stored: Resource) -> None:
        """A webhook may drop a field, or others fill an empty list: no apply would change that."""
        self._as_good_as_it_gets[fingerprint(stored.metadata, self._declared.name)] = None
        if len(self._as_good_as_it_gets) > _REMEMBERED:
            self._as_good_as_it_gets.popitem(last=False)

    async def prune(self, attempt: Attempt) -> None:
        for index in self._prunable:
            for child in index.get(attempt.object.metadata.uid):
                kind = resource_type(type(child))
                if (kind.group, kind.plural, child.key) not in attempt.applied:
                    await self._declared.cluster.delete(child)

    def _applied_for(self, child: Resource) -> list[str]:
        metadata = child.metadata
        ours = HASH_PREFIX + self._declared.name in metadata.annotations
        owner = metadata.controller
        return [owner.uid] if ours and owner and not metadata.deletion_timestamp else []

    def _cache_of(self, cls: type, key: Key, cluster: Cluster) -> Reflector | None:
        kind, owns = resource_type(cls), self._declared.owns
        for feed in (*(feed for feed in owns if feed.spec.cls is cls), *owns, *self._feeds):
            fits = feed.watches is watches_of(cluster) and issubclass(feed.spec.cls, Resource)
            reflector = feed.reflector_for(key.namespace) if fits else None
            if reflector and feed.kind.api == kind.api and same_kind(feed.kind, kind):
                return reflector if reflector.store.synced else None
        return None

    def _check_ownable(self, attempt: Attempt, kind: ResourceType, key: Key, to: Cluster) -> None:
        what = f"ctx.apply cannot make {attempt.key} the owner of {kind.kind} {key}"
        if attempt.object is None:
            raise UsageError(f"{what}, as there is no such object: pass owned=False")
        if to is not self._declared.cluster or attempt.key.namespace not in ("", key.namespace):
            raise UsageError(f"{what}, which is not in its namespace and cluster: pass owned=False")
        if not any(same_kind(feed.kind, kind) for feed in self._declared.owns):
            raise UsageError(f"{what}: add owns=[manager.informer({kind.kind})] to the controller")


async def _current(cache: Reflector | None, cls: type, key: Key, cluster: Cluster) -> Any:
    """The live object, from the server only if the cache cannot tell."""
    if cache is not None and key not in cache.store.misfits:
        spec, found = cache.spec, cache.store.objects.get(key)
        if found is not None or not (spec.labels or spec.fields or spec.accepts):
            return found
    try:
        return await cluster.get(cls, key)
    except NotFound:
        return None


def _tidy(body: dict[str, Any], kind: ResourceType, key: Key) -> None:
    body.pop("status", None)
    for name in _SET_BY_THE_SERVER:
        body["metadata"].pop(name, None)
    if kind.namespaced:
        body["metadata"]["namespace"] = key.namespace
    # The server moves stringData into data, where no manager would own it or notice it change.
    if holds_secrets(kind) and (text := body.pop("stringData", None)):
        if not all(isinstance(value, str) for value in text.values()):
            raise UsageError(f"every value in the stringData of Secret {key} must be text")
        encoded = {name: base64.b64encode(value.encode()).decode() for name, value in text.items()}
        body["data"] = {**(body.get("data") or {}), **encoded}
