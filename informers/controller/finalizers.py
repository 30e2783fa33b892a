"""Put a controller's finalizer on its objects, find those that wait for it, and take it off.

An informer with a selector stops showing an object that no longer matches, but the finalizer is
still on it. So beside the finalizer goes a claim: an annotation that holds the selector. A second
watch, of metadata and with no selector, finds the deleted objects that carry our claim. Another
manager that runs the same controller for other labels has another claim, and keeps its objects.
"""

import asyncio
import contextlib
import logging
from typing import Any

from informers.client.errors import Conflict, Forbidden, NotFound
from informers.client.scope import WriteScope, write_scope
from informers.controller.attempt import Attempt
from informers.controller.declaration import CLAIM_PREFIX, WITNESS_PREFIX, Declaration
from informers.coordination.ownership import Keys, Ownership
from informers.errors import InformersError, UsageError
from informers.objects import Key, LabelSelector, ObjectMeta, to_dict
from informers.objects.resource import same_kind
from informers.objects.selectors import fields_match, identity_fields
from informers.objects.unstructured import metadata_class
from informers.tasks import Backoff, now

log = logging.getLogger("informers.controller")

TIME_TO_CLAIM = 2.0
"""How long a manager that now selects a deleted object has to claim it, before we finalize it."""
_CLAIMS_KEPT = 100
_RETRY_FORBIDDEN_AFTER = 30


class Finalizers:
    def __init__(self, declared: Declaration) -> None:
        self._declared, self._annotation = declared, CLAIM_PREFIX + declared.name
        self._other_claims: set[str] = set()
        self._reclaimed: set[Key] = set()
        self._first_seen: dict[Key, float] = {}
        self._may_release = True
        source = declared.source
        self._selector = source.changeable_selector() if source else ""
        self._claim = self._selector if declared.finalize else ""
        self.strays = None
        """The deleted objects that have our finalizer, whether or not the source selects them."""
        if source and self._claim:
            cls, fields = metadata_class(source.kind), identity_fields(source.spec.fields)
            self.strays = source.companion(
                cls=cls, labels="", fields=fields, accepts=self._awaits_us
            )

    def forget(self, key: Key) -> None:
        self._reclaimed.discard(key)
        self._first_seen.pop(key, None)

    def stray_delay(self, key: Key) -> float:
        """The seconds until an object that the source does not show may be finalized."""
        return self._first_seen.setdefault(key, now()) + TIME_TO_CLAIM - now()

    def is_our_stray(self, attempt: Attempt, live: dict[str, Any]) -> bool:
        """Logs why not, as the deletion then waits for somebody else."""
        claim = live["metadata"].get("annotations", {}).get(self._annotation)
        selecting = (each for each in self._other_claims if _selects(each, live))
        other = next(selecting, None) if _includes(self._claim, claim) else claim
        if other is not None:
            message = (
                "its deletion is left to the manager that selects %r. If there is none any more, "
                "make it match %r"
            )
            log.warning(message, other, self._claim, extra=attempt.log_fields)
        elif claim is None:
            message = (
                "its deletion waits for our finalizer, but it does not match %r and nothing shows "
                "that it ever did: make it match, and it will be finalized"
            )
            log.warning(message, self._claim, extra=attempt.log_fields)
        return claim is not None and other is None

    def changes_for(self, obj: Any, key: Key, *, may_add: bool) -> dict[str, Any]:
        """The metadata that must be stored before the user's function may run."""
        declared, metadata = self._declared, obj.metadata
        stored, deleting = metadata.finalizers or (), metadata.deletion_timestamp
        if declared.finalize is None:
            unused = declared.default_finalizer in stored and (self._may_release or deleting)
            return self._release(metadata) if unused else {}
        changes: dict[str, Any] = {}
        if may_add and not deleting and declared.finalizer not in stored:
            changes["finalizers"] = [*stored, declared.finalizer]
        if self._claim and (changes or declared.has_finalizer(metadata)):
            claim = (metadata.annotations or {}).get(self._annotation)
            # Two managers whose selectors overlap must not take an object back and forth.
            is_shared = claim and key in self._reclaimed and _selects(claim, to_dict(obj))
            if claim != self._claim and not is_shared:
                changes["annotations"] = {self._annotation: self._claim}
        if declared.owns_elsewhere and may_add and not deleting:
            witness = WITNESS_PREFIX + declared.name
            if witness not in (metadata.annotations or ()):
                changes["annotations"] = {**changes.get("annotations", {}), witness: "true"}
        return changes

    async def store(self, attempt: Attempt, changes: dict[str, Any]) -> None:
        was_claimed = self._annotation in (attempt.latest.metadata.annotations or ())
        try:
            await self._patch(attempt, changes)
        except Forbidden as error:
            if self._declared.finalize:
                raise
            self._may_release = False
            if attempt.latest.metadata.deletion_timestamp:
                attempt.requeue_after = _RETRY_FORBIDDEN_AFTER
            message = "the finalizer %s is no longer used, and holds up deletions: %s"
            log.warning(message, self._declared.default_finalizer, error, extra=attempt.log_fields)
        if was_claimed and self._claim:
            self._reclaimed.add(attempt.key)

    async def remove(self, attempt: Attempt) -> None:
        if self._declared.has_finalizer(attempt.latest.metadata):
            await self._patch(attempt, self._release(attempt.latest.metadata))

    @property
    def may_have_unused(self) -> bool:
        """Whether an earlier version may have left our finalizer where the source cannot see it.

        Few controllers did, so it is looked for only if the right to remove it is declared.
        """
        declared, source = self._declared, self._declared.source
        own = (p for p in declared.permissions if source and same_kind(p.kind, source.kind))
        may_patch = any("patch" in each.verbs and not each.subresource for each in own)
        is_plain = not (declared.finalize or declared.by_key or declared.is_daemon)
        return bool(self._selector) and may_patch and is_plain

    async def release_unused(self, keys: Keys, ownership: Ownership) -> None:
        """List the kind's metadata once, and free the objects that have left the selector."""
        backoff = Backoff()
        while True:
            try:
                return await self._release_unselected(keys, ownership)
            except InformersError as error:
                level = logging.DEBUG if isinstance(error, Conflict) else logging.WARNING
                message = "the finalizer %s is no longer used, and may hold up deletions: %s"
                log.log(level, message, self._declared.default_finalizer, error)
                if isinstance(error, Forbidden):
                    return None
            await asyncio.sleep(backoff.next())

    async def _release_unselected(self, keys: Keys, ownership: Ownership) -> None:
        declared, source = self._declared, self._declared.source
        assert source is not None
        cls, fields = metadata_class(source.kind), identity_fields(source.spec.fields)
        for namespace in source.namespaces:
            for obj in await declared.cluster.list(cls, namespace=namespace, fields=fields):
                claim = obj.metadata.annotations.get(self._annotation)
                is_stray = _includes(self._selector, claim) and not source.metadata_of(obj.key)
                is_ours = keys(obj.key) and ownership.owns(obj.key)
                if is_stray and is_ours and declared.has_finalizer(obj.metadata):
                    write_scope.set(WriteScope(ownership.fence(obj.key)))
                    await declared.cluster.patch(obj, {"metadata": self._release(obj.metadata)})

    def _release(self, metadata: Any) -> dict[str, Any]:
        ours = (self._declared.finalizer, self._declared.default_finalizer)
        return {"finalizers": [each for each in metadata.finalizers if each not in ours]}

    async def _patch(self, attempt: Attempt, metadata: dict[str, Any]) -> None:
        """Guarded by the object's version, so that nobody else's finalizer is lost or revived."""
        try:
            await self._declared.cluster.patch(attempt.latest, {"metadata": metadata})
        except NotFound as gone:
            raise Conflict(str(gone), status=404) from None

    def _awaits_us(self, metadata: ObjectMeta) -> bool:
        if not self._declared.has_finalizer(metadata):
            return False
        claim = metadata.annotations.get(self._annotation)
        if claim and claim != self._claim and len(self._other_claims) < _CLAIMS_KEPT:
            self._other_claims.add(claim)
        return metadata.deletion_timestamp is not None


def _includes(selector: str, claim: str | None) -> bool:
    """Whether all that `claim` selects is ours, as when an upgrade has widened the selector."""
    labels, _, fields = selector.partition(";")
    claimed, _, claimed_fields = (claim or "").partition(";")
    if not claim or not {*fields.split(",")} <= {"", *claimed_fields.split(",")}:
        return False
    try:
        wide, narrow = (LabelSelector.parse(each).match_expressions for each in (labels, claimed))
    except UsageError:
        return False
    # Values that no term names all behave alike, so one of them stands for the rest.
    values = {"?", *(value for term in (*wide, *narrow) for value in term.values)}
    return all(
        term.matches(case) or not all(n.matches(case) for n in narrow if n.key == term.key)
        for term in wide
        for case in ({}, *({term.key: value} for value in values))
    )


def _selects(claim: str, body: dict[str, Any]) -> bool:
    labels, _, fields = claim.partition(";")
    with contextlib.suppress(UsageError):  # anyone who may edit the object could have written it
        selector = LabelSelector.parse(labels)
        return selector.matches(body["metadata"].get("labels") or {}) and fields_match(fields, body)
    return False
