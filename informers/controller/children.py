"""Apply an object's children, only when that would change something.

What to do is decided from the cache, so every write names the version that was seen. If that was
out of date the server refuses, and we decide again from the object as the server has it.
"""

import contextlib
import logging
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from typing import Any

from informers.cache.cache import Cache
from informers.client.api import Prepared
from informers.client.codec import codec_for
from informers.client.errors import Conflict, InvalidRequest, NotFound
from informers.controller.attempt import Attempt, name_of
from informers.controller.child import ApplyOptions, Child, Json, confirm_owner
from informers.controller.declaration import Declaration
from informers.controller.elsewhere import Elsewhere
from informers.controller.leftovers import may_be_about_leftovers, remove_leftovers
from informers.controller.outcomes import Blocked, NotOwned
from informers.controller.recreation import is_about_immutability, make_room
from informers.controller.taken_names import Holder, TakenNames
from informers.controller.unchanged import Unchanged
from informers.controller.watching import KeyWatches
from informers.errors import UsageError
from informers.objects import (
    Key,
    Resource,
    controller_reference,
    from_dict,
    resource_type,
    to_dict,
)
from informers.objects.applied import (
    HASH_PREFIX,
    WITHOUT_VALUES,
    applied_fields,
    as_sole_owner,
    fingerprint,
    has_other_authors,
    is_applied,
    managed_fields,
    with_hash,
)
from informers.objects.convert import encode
from informers.objects.metadata import OWNER_ANNOTATION, OWNER_LABEL, owner_text, owner_uid
from informers.objects.resource import holds_secrets, same_kind
from informers.objects.unstructured import unstructured_class

log = logging.getLogger("informers.controller")

FOREIGN_PREFIX = "foreign.informers/"
"""Marks an object that existed before we applied to it with `owned=False`. It is stored."""
_ONLY_IF_ABSENT = {"resourceVersion": "1"}
"""No object has this version, and the server ignores a version when it creates one."""
_TRIES = 5
_REMEMBERED = 10_000


class Children:
    def __init__(
        self,
        declared: Declaration,
        caches: Sequence[Cache],
        names: TakenNames,
        elsewhere: Elsewhere,
        watches: KeyWatches,
    ) -> None:
        self._declared, self._caches, self._names = declared, caches, names
        self._manager, self._elsewhere, self._watches = declared.name, elsewhere, watches
        self._futile: OrderedDict[int, None] = OrderedDict()
        """Fingerprints of the writes that we know would achieve nothing."""

        self.unchanged = Unchanged()

    async def apply(self, attempt: Attempt, given: Any, options: ApplyOptions) -> Any:
        # Nothing makes the caches show a daemon's writes before its next step.
        is_daemon = self._declared.is_daemon
        request = None if is_daemon else self.unchanged.request_of(attempt, given, options)
        if request is None or (found := self.unchanged.find(attempt, request)) is None:
            return await self._compare_and_apply(attempt, given, options, request)
        match, live = found
        if self._declared.prune:
            attempt.applied.add((options.cluster, name_of(match.cache.kind, match.key)))
        if match.by_label:
            await self._elsewhere.ensure_witness(attempt)
        if match.cache.holds_secrets:
            attempt.secrets.add([given, live])
        return live

    async def _compare_and_apply(
        self, attempt: Attempt, given: Any, options: ApplyOptions, request: int | None
    ) -> Any:
        cluster = options.cluster
        cls, body, key = await cluster.connection.api.prepare(given)
        kind = resource_type(cls)
        namespace = key.namespace or attempt.key.namespace or cluster.namespace
        key = Key(namespace if kind.namespaced else "", key.name)
        child = Child(attempt, kind, key, body, options, cluster is self._declared.cluster)
        if self._declared.prune:
            attempt.applied.add((cluster, name_of(kind, key)))
        if options.once and not self._declared.is_daemon:
            attempt.made_once += (name_of(kind, key),)
        child.by_label = options.owned and self._needs_a_label(child)
        if child.by_label:
            await self._elsewhere.ensure_witness(attempt)
        cache, is_manifest = self._cache_of(child, cls), isinstance(given, Mapping)
        # With `once`, `given` says nothing of what is stored, so it cannot fill the cache's gaps.
        has_gaps = cache is None or cache.spec.transform or cache.spec.cls is not cls
        needs_whole = options.once and has_gaps and not is_manifest
        child.answer_class = unstructured_class(kind) if has_gaps else cls
        live = await self._converge(child, cache, may_use_cache=not needs_whole)
        if holds_secrets(kind):
            attempt.secrets.add([live])
        if needs_whole:
            return from_dict(cls, to_dict(live))
        # As the cache will show it, so that the result is the same with or without a write.
        if cache and not has_gaps and request is not None:
            self.unchanged.note(request, child, cache, live)
        if cache and live is not cache.cached(key) and (has_gaps or type(live) is not cls):
            live = cache.spec.transformed(from_dict(cache.spec.cls, to_dict(live)))
        if is_manifest or type(live) is cls:
            return live
        # What the cached class lacks is as we applied it, and `cls` may require it.
        return codec_for(cls).decode(encode(body | to_dict(live)))

    async def _converge(self, child: Child, cache: Cache | None, *, may_use_cache: bool) -> Any:
        """Returns the child once it is as wanted."""
        is_written = name_of(child.kind, child.key) in child.attempt.written
        is_behind = is_written or self._declared.is_daemon
        from_cache = bool(may_use_cache and not is_behind and cache and cache.can_tell(child.key))
        live = cache.cached(child.key) if cache and from_cache else await child.read()
        for _ in range(_TRIES):
            child.check_not_revived(live)
            if not (refusal := self._why_not_ours(child, live)):
                if child.options.owned and cache and live and not from_cache:
                    await child.bring_into_view(live, cache)
                if result := await self._try(child, live, from_cache):
                    if live is not None and result is not live:
                        child.attempt.replaced = (*child.attempt.replaced[-9:], (live, result))
                    return result
            elif not from_cache:
                self._wake_when_changed(child, live)
                raise NotOwned(f"{child} {refusal}")
            live, from_cache = await child.read(), False
        raise Conflict(f"{child} keeps changing while it is being applied", status=409)

    async def _try(self, child: Child, live: Any, from_cache: bool) -> Any:
        """The child as it is stored, or None if we must look at it again."""
        body = await self._with_owner(child, live)
        if child.options.once and live is not None:
            return await self._adopt_as_it_is(child, body, live)
        body = with_hash(body, self._manager)
        if live is not None and self._is_up_to_date(body, live):
            return live
        # A cache that lacks a Secret's values cannot tell whether they are the same.
        if from_cache and live and _lacks_values(body, live, self._manager):
            return None
        return await self._write(child, body, live)

    async def _adopt_as_it_is(self, child: Child, body: Json, live: Any) -> Any:
        """Under `once`, an existing child gets at most its owner and labels."""
        is_orphan = child.options.owned and not owner_uid(live.metadata)
        if not is_orphan or child.attempt.object.metadata.deletion_timestamp:
            return live
        wanted = body["metadata"]
        metadata = {name: wanted[name] for name in ("labels", "annotations") if name in wanted}
        # This has the cache keep our managedFields entry, which proves that the child is ours.
        if HASH_PREFIX + self._manager not in live.metadata.annotations:
            mark = {HASH_PREFIX + self._manager: f"{WITHOUT_VALUES}unknown"}
            metadata["annotations"] = metadata.get("annotations", {}) | mark
        references = wanted.get("ownerReferences")
        if not applied_fields(managed_fields(live), self._manager):
            # Only what we have applied is pruned. A first apply removes no field.
            metadata |= {"ownerReferences": references} if references else {}
            metadata |= {name: wanted[name] for name in ("namespace", "name") if name in wanted}
            metadata |= {"uid": live.metadata.uid}
            metadata |= {"resourceVersion": live.metadata.resource_version}
            claim = {"apiVersion": child.kind.api, "kind": child.kind.kind, "metadata": metadata}
            with contextlib.suppress(Conflict):
                return await child.cluster.apply(claim, field_manager=self._manager, force=True)
            return None
        if references:
            added = {each["uid"] for each in references}
            others = (to_dict(each) for each in live.metadata.owner_references)
            metadata["ownerReferences"] = [
                *(o for o in others if o["uid"] not in added),
                *references,
            ]
        with contextlib.suppress(Conflict, NotFound):
            return await child.cluster.patch(live, {"metadata": metadata})
        return None

    def _why_not_ours(self, child: Child, live: Any) -> str | None:
        if live is None:
            return None
        owner, options = child.attempt.object, child.options
        if uid := owner_uid(live.metadata):
            if owner is not None and uid == owner.metadata.uid:
                return None
            holder, named = (
                live.metadata.controller,
                live.metadata.annotations.get(OWNER_ANNOTATION),
            )
            whose = f"{holder.kind} {holder.name}" if holder else named
            return f"is controlled by {whose} (uid {uid}), and was left alone"
        if not options.owned or self._was_made_here(live):
            return None
        if options.adopt and not owner.metadata.deletion_timestamp:
            return None
        return "already exists and was not made by this controller, so it was left alone"

    def _was_made_here(self, live: Resource) -> bool:
        """The hash annotation alone proves nothing, as a user's copy of a child has it too."""
        is_foreign = FOREIGN_PREFIX + self._manager in live.metadata.annotations
        return not is_foreign and bool(applied_fields(managed_fields(live), self._manager))

    async def _with_owner(self, child: Child, live: Any) -> Json:
        owner, metadata = child.attempt.object, dict(child.body["metadata"])

        def add(part: str, name: str, value: str) -> None:
            metadata[part] = (metadata.get(part) or {}) | {name: value}

        if not child.options.owned:
            if live is not None and not self._was_made_here(live):
                add("annotations", FOREIGN_PREFIX + self._manager, "true")
            return {**child.body, "metadata": metadata}
        references = metadata.pop("ownerReferences", None) or ()
        references = [each for each in references if each.get("uid") != owner.metadata.uid]
        is_orphan = live is not None and not owner_uid(live.metadata)
        if is_orphan and owner.metadata.deletion_timestamp:
            # The deletion has set it free. With its owner back, it would be deleted too.
            self._wake_when_changed(child, live)
        else:
            if is_orphan:
                await confirm_owner(child.attempt, self._declared.cluster)
            reference = controller_reference(owner)
            if child.by_label:
                add("labels", OWNER_LABEL, reference.uid)
                add("annotations", OWNER_ANNOTATION, owner_text(reference, child.attempt.key))
            else:
                references.append(to_dict(reference))
        if references:
            metadata["ownerReferences"] = references
        return {**child.body, "metadata": metadata}

    def _wake_when_changed(self, child: Child, live: Any) -> None:
        holder = Holder(child.cluster, child.kind, child.key, live.metadata.resource_version)
        self._names.add(child.attempt.key, holder)

    def _is_up_to_date(self, body: Json, live: Resource) -> bool:
        if self._futile and fingerprint(body, live, self._manager) in self._futile:
            return True
        found = is_applied(body, live, self._manager)
        if found and holds_secrets(resource_type(type(live))):
            self._remember(fingerprint(body, live, self._manager))
        return found

    async def _write(self, child: Child, body: Json, live: Any) -> Any:
        """The child as it is stored, or None if we must look at it again."""
        version = live and live.metadata.resource_version
        guard = {"uid": live.metadata.uid, "resourceVersion": version} if live else _ONLY_IF_ABSENT
        guarded = Prepared(child.answer_class, body, metadata=body["metadata"] | guard)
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

    async def _take_over_fields(self, child: Child, live: Resource) -> bool:
        """Let this apply drop fields that were set before we applied them. True if any were."""

        def taken_over(entries: list[Json]) -> list[Json]:
            return as_sole_owner(entries, self._manager, live.metadata, owned=child.options.owned)

        entries = managed_fields(live)
        if taken_over(entries) == entries:
            return False
        whole = await child.cluster.connection.api.read(child.kind, child.key)
        if whole and whole["metadata"]["resourceVersion"] == live.metadata.resource_version:
            entries = taken_over(whole["metadata"].get("managedFields", []))
            stored = from_dict(unstructured_class(child.kind), whole)
            await child.cluster.patch(stored, {"metadata": {"managedFields": entries}})
        return True

    async def _clear_the_way(
        self, child: Child, body: Json, live: Resource, refusal: InvalidRequest
    ) -> bool:
        """Whether the child has changed, by us or by others, so that another try may work."""
        if any(field == "metadata.uid" for field, _ in refusal.causes):
            return True
        may_recreate = child.options.recreate and self._may_delete(child, live)
        if may_recreate and is_about_immutability(refusal):
            found = await make_room(child, body, live)
            if found is not None and found.metadata.uid == live.metadata.uid:
                self._wake_when_changed(child, found)
                raise Blocked("Recreating", f"{child} is made again once the old one is gone")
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
        if child.options.owned or not has_other_authors(entries, self._manager):
            removed = await remove_leftovers(child.cluster, cls, whole, body, refusal)
        if removed:
            message = "removed %s from %s, as the server refused what we apply beside that"
            log.warning(message, ", ".join(removed), child, extra=child.attempt.log_fields)
        else:
            self._remember(search)
        return bool(removed)

    def _may_delete(self, child: Child, live: Resource) -> bool:
        """An ownerless object must be of our making, unless we were asked to adopt it."""
        if child.options.owned and child.attempt.object.metadata.deletion_timestamp:
            return bool(owner_uid(live.metadata))
        return child.options.owned or self._was_made_here(live)

    def _remember(self, futile: int) -> None:
        self._futile[futile] = None
        if len(self._futile) > _REMEMBERED:
            self._futile.popitem(last=False)

    def _cache_of(self, child: Child, cls: type) -> Cache | None:
        """The informer that shows the child best: one that selects it, and of its own class."""
        owning = self._owning_caches(child, by_label=child.by_label)
        caches = [
            cache
            for cache in dict.fromkeys((*owning, *self._caches))
            if cache.kind == child.kind
            and cache.watches is child.cluster.connection.watches
            and issubclass(cache.spec.cls, Resource)
            and cache.has_listed(child.key.namespace)
        ]
        if len(caches) > 1:
            rank = {cache: (cache not in owning, cache.spec.cls is not cls) for cache in caches}
            caches.sort(key=lambda cache: (bool(cache.misses(child.body)), rank[cache]))
        return caches[0] if caches else None

    def _owning_caches(self, child: Child, *, by_label: bool) -> list[Cache]:
        declared = self._declared
        owns = [(cache, declared.cluster) for cache in declared.owns]
        placed = declared.owns_elsewhere if by_label else owns + self._watches.of(child.attempt.key)
        return [
            c for c, where in placed if where is child.cluster and same_kind(c.kind, child.kind)
        ]

    def _needs_a_label(self, child: Child) -> bool:
        """Raises `UsageError` unless the child can have an owner, and its changes would be seen."""
        attempt, informer = child.attempt, f"[manager.informer({child.kind.kind})]"
        what = f"ctx.apply cannot make {attempt.key} the owner of {child}"
        if attempt.object is None:
            raise UsageError(f"{what}, as there is no such object: pass owned=False")
        is_beside = child.is_at_home and attempt.key.namespace in ("", child.key.namespace)
        beside = self._owning_caches(child, by_label=False) if is_beside else []
        if any(not cache.misses(child.body) for cache in beside):
            return False
        elsewhere = self._owning_caches(child, by_label=True)
        if any(not cache.misses(child.body) for cache in elsewhere):
            return True
        if caches := beside or elsewhere:
            option, why = "owns" if beside else "owns_elsewhere", caches[0].misses(child.body)
            raise UsageError(f"{what}, which its informer in {option}= would never see: {why}")
        if self._declared.is_daemon:
            raise UsageError(f"{what} in a daemon: apply it in a controller, or pass owned=False")
        if is_beside:
            raise UsageError(f"{what}: add owns={informer} to the controller")
        raise UsageError(
            f"{what}, which is not in its namespace and cluster: "
            f"add owns_elsewhere={informer} to the controller, or pass owned=False"
        )


def _lacks_values(body: Json, live: Resource, manager: str) -> bool:
    """Whether a cached Secret is as we applied it in all that its class shows."""
    name = HASH_PREFIX + manager
    same_shape = live.metadata.annotations.get(name) == body["metadata"]["annotations"][name]
    if not (same_shape and holds_secrets(resource_type(type(live)))):
        return False
    return not to_dict(live).get("data", {}).keys() >= (body.get("data") or {}).keys()
