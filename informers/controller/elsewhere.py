"""Delete the children that an owner reference cannot reach, unless their owner was orphaned.

A label names their owner, and our finalizer deletes them. But the garbage collector takes the
`orphan` finalizer off an owner without waiting for ours, so the owner cannot tell us how it was
deleted. Each owner therefore gets a witness: an empty ControllerRevision with an owner reference.
An orphaning delete strips that reference, and any other delete leaves it. A finalizer keeps the
witness until we have read it, even through a foreground delete or the end of its namespace.
"""

import asyncio
import contextlib
import logging
import re
from collections.abc import AsyncIterator
from typing import Any

from informers.client.errors import AlreadyExists, Forbidden, NotFound
from informers.client.scope import WriteScope, write_scope
from informers.cluster import Cluster
from informers.controller.attempt import Attempt, name_of
from informers.controller.child import confirm_owner
from informers.controller.declaration import WITNESS_PREFIX, WITNESSES, Declaration
from informers.coordination.ownership import Ownership
from informers.errors import InformersError
from informers.objects import Key, ObjectMeta, controller_reference, replace, to_dict
from informers.objects.applied import managed_fields
from informers.objects.metadata import OWNER_ANNOTATION, OWNER_LABEL, owner_text, owner_uid
from informers.objects.unstructured import metadata_class
from informers.tasks import jittered

log = logging.getLogger("informers.controller")
_BETWEEN_SWEEPS = 5.0
_DISOWN = {"metadata": {"labels": {OWNER_LABEL: None}, "annotations": {OWNER_ANNOTATION: None}}}


class Elsewhere:
    def __init__(self, declared: Declaration) -> None:
        self._declared, self._cluster = declared, declared.cluster
        self._mark = WITNESS_PREFIX + declared.name
        """A witness's label and finalizer, and the annotation on an owner that may have one."""
        self._may_retire = not declared.owns_elsewhere
        self.witnesses = None
        if declared.source and declared.owns_elsewhere:
            cls = metadata_class(WITNESSES)
            self.witnesses = declared.source.companion(cls=cls, labels=self._mark, fields="")
            self._ending = self.witnesses.add_index(lambda w: [bool(w.metadata.deletion_timestamp)])

    async def ensure_witness(self, attempt: Attempt) -> None:
        """Call this before a child is written."""
        assert self.witnesses is not None
        owner, key = attempt.object, self._witness_of(attempt)
        is_there = self.witnesses.cached(key) or name_of(WITNESSES, key) in attempt.written
        if is_there or owner.metadata.deletion_timestamp:
            return
        await confirm_owner(attempt, self._cluster)
        # A controlling reference would block a foreground delete, and others might act on it.
        reference = replace(controller_reference(owner), controller=None, block_owner_deletion=None)
        metadata = {
            "namespace": key.namespace,
            "name": key.name,
            "labels": {self._mark: owner.metadata.uid},
            "annotations": {OWNER_ANNOTATION: owner_text(reference, attempt.key)},
            "finalizers": [self._mark],
            "ownerReferences": [to_dict(reference)],
        }
        body = {"apiVersion": WITNESSES.api, "kind": WITNESSES.kind, "metadata": metadata}
        with contextlib.suppress(AlreadyExists):
            await self._cluster.create({**body, "revision": 1, "data": {}})
        attempt.written.add(name_of(WITNESSES, key))

    async def finalize(self, attempt: Attempt) -> None:
        """The witness goes last, so this may be cut short at any point and run again."""
        owner, key = attempt.latest.metadata, self._witness_of(attempt)
        witness = await self._cluster.connection.api.read(WITNESSES, key)
        is_collected = witness is not None and witness["metadata"].get("ownerReferences")
        async for cluster, child in self._children_of(owner.uid):
            if is_collected and "orphan" not in owner.finalizers:
                await cluster.delete(child)
            else:
                if witness is None:
                    message = "%s is kept, as nothing shows whether it was to be orphaned"
                    log.warning(message, child.key, extra=attempt.log_fields)
                with contextlib.suppress(NotFound):
                    await cluster.patch(child, _DISOWN)
        if witness is not None:
            await self._remove_witness(key)

    async def retire_witness(self, attempt: Attempt) -> None:
        """An earlier version may have declared `owns_elsewhere=`, and left a witness."""
        if self._may_retire and self._mark in (attempt.latest.metadata.annotations or ()):
            try:
                await self._remove_witness(self._witness_of(attempt))
                unmark = {"metadata": {"annotations": {self._mark: None}}}
                await self._cluster.patch(attempt.latest, unmark)
            except Forbidden as error:
                self._may_retire = False
                message = "the finalizer %s is no longer used, and holds up deletions: %s"
                log.warning(message, self._mark, error, extra=attempt.log_fields)

    async def sweep(self, ownership: Ownership) -> None:
        """If someone takes our finalizer off an owner, its witness must not stay for ever."""
        assert self.witnesses is not None
        while True:
            await asyncio.sleep(jittered(_BETWEEN_SWEEPS))
            for key in self._ending.keys_for(True):
                if witness := self.witnesses.cached(key):
                    with contextlib.suppress(InformersError):  # the next sweep tries again
                        await self._remove_if_abandoned(witness, ownership)

    async def _remove_if_abandoned(self, witness: Any, ownership: Ownership) -> None:
        source, uid = self._declared.source, witness.metadata.labels[self._mark]
        owner = Key.parse(witness.metadata.annotations.get(OWNER_ANNOTATION, "").partition(" ")[2])
        assert source is not None
        if ownership.owns(owner) and getattr(source.metadata_of(owner), "uid", None) != uid:
            write_scope.set(WriteScope(ownership.fence(owner)))
            live = await self._cluster.connection.api.read(source.kind, owner, by_list=True)
            if live is None or live["metadata"]["uid"] != uid:
                await self._remove_witness(witness.key)

    async def _children_of(self, uid: str) -> AsyncIterator[tuple[Cluster, Any]]:
        """From the server, as a cache may lack a child, and this is our last chance to find it."""
        for cache, cluster in self._declared.owns_elsewhere:
            cls: Any = metadata_class(cache.kind)
            for namespace in cache.namespaces:
                try:
                    found = await cluster.list(cls, namespace=namespace, labels={OWNER_LABEL: uid})
                except NotFound:
                    if not cache.spec.optional:
                        raise
                    continue  # a kind that is not served has no objects
                for child in found:
                    # A user's copy of a child has the label too, but we did not write it there.
                    is_ours = any(
                        e["manager"] == self._declared.name for e in managed_fields(child)
                    )
                    if is_ours and owner_uid(child.metadata) == uid:
                        yield cluster, child

    async def _remove_witness(self, key: Key) -> None:
        witness = metadata_class(WITNESSES)(
            metadata=ObjectMeta(namespace=key.namespace, name=key.name)
        )
        with contextlib.suppress(NotFound):
            await self._cluster.patch(witness, {"metadata": {"finalizers": []}}, if_unchanged=False)
            await self._cluster.delete(witness)

    def _witness_of(self, attempt: Attempt) -> Key:
        name = f"{re.sub('[_.]', '-', self._declared.name)}-{attempt.latest.metadata.uid}"
        return Key(attempt.key.namespace or "default", name)
