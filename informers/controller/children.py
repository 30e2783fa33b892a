"""Apply an object's children, only when that would change something, and prune the rest.

What to do is decided from the cache, so every write names the version that was seen. If that was
out of date the server refuses, and we decide again from the object as the server has it.
"""

import base64
import contextlib
import logging
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from informers.cache.cache import Cache
from informers.cache.informer import Index
from informers.client.codec import codec_for
from informers.client.errors import Conflict, InvalidRequest
from informers.cluster import Cluster
from informers.controller.attempt import Attempt, name_of
from informers.controller.declaration import Declaration
from informers.controller.leftovers import may_be_about_leftovers, remove_leftovers
from informers.controller.outcomes import NotOwned
from informers.controller.taken_names import Holder, TakenNames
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
from informers.objects.applied import (
    HASH_PREFIX,
    applied_fields,
    as_sole_owner,
    fingerprint,
    has_other_authors,
    is_applied,
    managed_fields,
    with_hash,
)
from informers.objects.convert import encode
from informers.objects.resource import holds_secrets, same_kind
from informers.objects.unstructured import unstructured_class

log = logging.getLogger("informers.controller")
Json = dict[str, Any]

FOREIGN_PREFIX = "foreign.informers/"
"""Marks an object that existed before we applied to it with `owned=False`. It is stored."""
_SET_BY_THE_SERVER = (
    "uid", "resourceVersion", "generation", "creationTimestamp", "managedFields",
    "deletionTimestamp", "deletionGracePeriodSeconds",
)  # fmt: skip
_ONLY_IF_ABSENT = {"resourceVersion": "1"}
"""No object has this version, and the server ignores a version when it creates one."""
_TRIES = 5
_REMEMBERED = 10_000


@dataclass
class _Child:
    """One call of `ctx.apply`."""

    attempt: Attempt
    home: Cluster
    """Where the reconciled object lives."""
    cluster: Cluster
    kind: ResourceType
    key: Key
    body: Json
    owned: bool
    adopt: bool

    def __str__(self) -> str:
        return f"{self.kind.kind} {self.key}"

    async def read(self) -> Any:
        found = await self.cluster.connection.api.read(self.kind, self.key)
        return found and codec_for(unstructured_class(self.kind)).decode(encode(found))


class Children:
    def __init__(self, declared: Declaration, caches: Sequence[Cache], names: TakenNames) -> None:
        self._declared, self._caches, self._names = declared, caches, names
        self._manager = declared.name
        self._futile: OrderedDict[int, None] = OrderedDict()
        """Fingerprints of the writes that we know would achieve nothing."""
        self._prunable = [
            Index[str, Any](cache, cache.add_index(self._applied_for))
            for cache in (declared.owns if declared.prune else ())
        ]

    async def apply(
        self, attempt: Attempt, given: Any, cluster: Cluster, *, owned: bool, adopt: bool
    ) -> Any:
        cls, body, key = await cluster.connection.api.prepare(given)
        kind = resource_type(cls)
        namespace = key.namespace or attempt.key.namespace or cluster.namespace
        key = Key(namespace if kind.namespaced else "", key.name)
        if not key.name:
            raise UsageError(f"ctx.apply needs the {kind.kind}'s metadata.name")
        attempt.applied.add(name_of(kind, key))
        _tidy(body, kind, key)
        child = _Child(attempt, self._declared.cluster, cluster, kind, key, body, owned, adopt)
        if owned:
            self._check_ownable(child)
        cache = self._cache_of(child, cls)
        live = await self._converge(child, cache)
        if holds_secrets(kind):
            attempt.secrets.add([live])
        # As the cache will show it, so that the result is the same with or without a write.
        if cache is not None and live is not cache.cached(key):
            live = cache.spec.transformed(from_dict(cache.spec.cls, to_dict(live)))
        if isinstance(given, Mapping) or type(live) is cls:
            return live
        # What the cached class lacks is as we applied it, and `cls` may require it.
        return codec_for(cls).decode(encode(body | to_dict(live)))

    async def prune(self, attempt: Attempt) -> None:
        for index in self._prunable:
            for child in index.get(attempt.object.metadata.uid):
                is_wanted = name_of(resource_type(type(child)), child.key) in attempt.applied
                if not is_wanted and applied_fields(managed_fields(child), self._manager):
                    with contextlib.suppress(Conflict):  # that change will wake the owner
                        await self._declared.cluster.delete(child)

    async def _converge(self, child: _Child, cache: Cache | None) -> Any:
        """Returns the child once it is as wanted."""
        is_written = name_of(child.kind, child.key) in child.attempt.written
        from_cache = cache is not None and cache.can_tell(child.key) and not is_written
        live = cache.cached(child.key) if cache and from_cache else await child.read()
        for _ in range(_TRIES):
            _check_not_revived(child, live)
            if not (refusal := self._why_not_ours(child, live)):
                if child.owned and cache and live and not from_cache:
                    await _bring_into_view(child, live, cache)
                body = with_hash(await self._with_owner(child, live), self._manager)
                if live is not None and self._is_up_to_date(body, live):
                    return live
                # A cache that lacks a Secret's values cannot tell whether they are the same.
                unsure = from_cache and live and _lacks_values(body, live, self._manager)
                if not unsure and (stored := await self._write(child, body, live)):
                    return stored
            elif not from_cache:
                self._wake_when_changed(child, live)
                raise NotOwned(f"{child} {refusal}")
            live, from_cache = await child.read(), False
        raise Conflict(f"{child} keeps changing while it is being applied", status=409)

    def _why_not_ours(self, child: _Child, live: Any) -> str | None:
        if live is None:
            return None
        owner = child.attempt.object
        if holder := live.metadata.controller:
            if owner is not None and holder.uid == owner.metadata.uid:
                return None
            whose = f"{holder.kind} {holder.name} (uid {holder.uid})"
            return f"is controlled by {whose}, and was left alone"
        if not child.owned or self._was_made_here(live):
            return None
        if child.adopt and not owner.metadata.deletion_timestamp:
            return None
        return "already exists and was not made by this controller, so it was left alone"

    def _was_made_here(self, live: Resource) -> bool:
        """The hash annotation alone proves nothing, as a user's copy of a child has it too."""
        is_foreign = FOREIGN_PREFIX + self._manager in live.metadata.annotations
        return not is_foreign and bool(applied_fields(managed_fields(live), self._manager))

    async def _with_owner(self, child: _Child, live: Any) -> Json:
        owner, metadata = child.attempt.object, dict(child.body["metadata"])
        if not child.owned:
            if live is not None and not self._was_made_here(live):
                mark = {FOREIGN_PREFIX + self._manager: "true"}
                metadata["annotations"] = (metadata.get("annotations") or {}) | mark
            return {**child.body, "metadata": metadata}
        references = metadata.pop("ownerReferences", None) or ()
        references = [each for each in references if each.get("uid") != owner.metadata.uid]
        is_orphan = live is not None and live.metadata.controller is None
        if is_orphan and owner.metadata.deletion_timestamp:
            # The deletion has set it free. With the reference back, it would be collected.
            self._wake_when_changed(child, live)
        else:
            if is_orphan:
                await self._confirm_owner(child)
            references.append(to_dict(controller_reference(owner)))
        if references:
            metadata["ownerReferences"] = references
        return {**child.body, "metadata": metadata}

    async def _confirm_owner(self, child: _Child) -> None:
        """If the cache is behind an orphaning delete, the collector would take what we adopt."""
        owner, key = child.attempt.object, child.attempt.key
        kind = resource_type(type(owner))
        live = await child.cluster.connection.api.read(kind, key, by_list=True)
        metadata = live["metadata"] if live else {}
        if metadata.get("uid") != owner.metadata.uid or metadata.get("deletionTimestamp"):
            raise Conflict(f"{child} was not adopted, as {key} has been deleted", status=409)

    def _wake_when_changed(self, child: _Child, live: Any) -> None:
        holder = Holder(child.cluster, child.kind, child.key, live.metadata.resource_version)
        self._names.add(child.attempt.key, holder)

    def _is_up_to_date(self, body: Json, live: Resource) -> bool:
        if self._futile and fingerprint(body, live, self._manager) in self._futile:
            return True
        found = is_applied(body, live, self._manager)
        if found and holds_secrets(resource_type(type(live))):
            self._remember(fingerprint(body, live, self._manager))
        return found

    async def _write(self, child: _Child, body: Json, live: Any) -> Any:
        """The child as it is stored, or None if we must look at it again."""
        version = live and live.metadata.resource_version
        guard = {"uid": live.metadata.uid, "resourceVersion": version} if live else _ONLY_IF_ABSENT
        guarded = {**body, "metadata": body["metadata"] | guard}
        try:
            if live and await self._take_over_fields(child, live):
                return None
            try:
                stored = await child.cluster.apply(guarded, field_manager=self._manager, force=True)
            except InvalidRequest as refusal:
                if live and await self._clear_the_way(child, body, live, refusal):
                    return None
                raise
        except Conflict:
            return None
        # A webhook may drop a field, or others fill an empty list: no apply would change that.
        if version == stored.metadata.resource_version or holds_secrets(child.kind):
            self._remember(fingerprint(body, stored, self._manager))
        return stored

    async def _take_over_fields(self, child: _Child, live: Resource) -> bool:
        """Let this apply drop fields that we first set by a create. True if there are any."""
        entries = managed_fields(live)
        if as_sole_owner(entries, self._manager) == entries:
            return False
        whole = await child.cluster.connection.api.read(child.kind, child.key)
        if whole and whole["metadata"]["resourceVersion"] == live.metadata.resource_version:
            entries = as_sole_owner(whole["metadata"].get("managedFields", []), self._manager)
            stored = from_dict(unstructured_class(child.kind), whole)
            await child.cluster.patch(stored, {"metadata": {"managedFields": entries}})
        return True

    async def _clear_the_way(
        self, child: _Child, body: Json, live: Resource, refusal: InvalidRequest
    ) -> bool:
        """Whether the child has changed, by us or by others, so that another try may work."""
        if any(field == "metadata.uid" for field, _ in refusal.causes):
            return True
        version = live.metadata.resource_version
        search = hash((version, fingerprint(body, live, self._manager)))
        if search in self._futile or not may_be_about_leftovers(refusal):
            return False
        whole = await child.cluster.connection.api.read(child.kind, child.key)
        if whole is None or whole["metadata"]["resourceVersion"] != version:
            return True
        cls, removed = unstructured_class(child.kind), []
        entries = whole["metadata"].get("managedFields", [])
        if child.owned or not has_other_authors(entries, self._manager):
            removed = await remove_leftovers(child.cluster, cls, whole, body, refusal)
        if removed:
            message = "removed %s from %s, as the server refused what we apply beside that"
            log.warning(message, ", ".join(removed), child, extra=child.attempt.log_fields)
        else:
            self._remember(search)
        return bool(removed)

    def _remember(self, futile: int) -> None:
        self._futile[futile] = None
        if len(self._futile) > _REMEMBERED:
            self._futile.popitem(last=False)

    def _applied_for(self, child: Resource) -> list[str]:
        metadata = child.metadata
        ours = HASH_PREFIX + self._manager in metadata.annotations
        owner = metadata.controller
        return [owner.uid] if ours and owner and not metadata.deletion_timestamp else []

    def _cache_of(self, child: _Child, cls: type) -> Cache | None:
        """The informer that shows the child best: one that selects it, and of its own class."""
        caches = [
            cache
            for cache in (*self._declared.owns, *self._caches)
            if cache.kind == child.kind
            and cache.watches is child.cluster.connection.watches
            and issubclass(cache.spec.cls, Resource)
            and cache.has_listed(child.key.namespace)
        ]
        if len(caches) > 1:
            rank = {c: (c not in self._declared.owns, c.spec.cls is not cls) for c in caches}
            caches.sort(key=lambda cache: (bool(cache.misses(child.body)), rank[cache]))
        return caches[0] if caches else None

    def _check_ownable(self, child: _Child) -> None:
        attempt, declared = child.attempt, self._declared
        what = f"ctx.apply cannot make {attempt.key} the owner of {child}"
        if attempt.object is None:
            raise UsageError(f"{what}, as there is no such object: pass owned=False")
        is_beside = attempt.key.namespace in ("", child.key.namespace)
        if child.cluster is not declared.cluster or not is_beside:
            raise UsageError(f"{what}, which is not in its namespace and cluster: pass owned=False")
        caches = [cache for cache in declared.owns if same_kind(cache.kind, child.kind)]
        if not caches:
            fix = f"add owns=[manager.informer({child.kind.kind})] to the controller"
            raise UsageError(f"{what}: {fix}")
        if all(missed := [cache.misses(child.body) for cache in caches]):
            raise UsageError(f"{what}, which its informer in owns= would never see: {missed[0]}")


def _check_not_revived(child: _Child, live: Any) -> None:
    """An apply to the reconciled object itself must not create it again."""
    obj = child.attempt.object
    if obj is None or child.key != child.attempt.key or child.cluster is not child.home:
        return
    is_gone = live is None or live.metadata.uid != obj.metadata.uid
    if is_gone and same_kind(child.kind, resource_type(type(obj))):
        raise Conflict(f"{child} has been deleted", status=409)


async def _bring_into_view(child: _Child, live: Any, cache: Cache) -> None:
    """A child that lost its label looked absent to the reconciler, which may have made it anew.

    So it gets back only its labels, and the reconciler runs again and sees it.
    """
    stored, labels = to_dict(live), child.body["metadata"].get("labels") or {}
    labelled = stored | {"metadata": stored["metadata"] | {"labels": live.metadata.labels | labels}}
    if live.metadata.controller and cache.misses(stored) and not cache.misses(labelled):
        await child.cluster.patch(live, {"metadata": {"labels": labels}})
        raise Conflict(f"{child} had lost its labels, and has them again", status=409)


def _lacks_values(body: Json, live: Resource, manager: str) -> bool:
    """Whether a cached Secret is as we applied it in all that its class shows."""
    name = HASH_PREFIX + manager
    same_shape = live.metadata.annotations.get(name) == body["metadata"]["annotations"][name]
    if not (same_shape and holds_secrets(resource_type(type(live)))):
        return False
    return not to_dict(live).get("data", {}).keys() >= (body.get("data") or {}).keys()


def _tidy(body: Json, kind: ResourceType, key: Key) -> None:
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
