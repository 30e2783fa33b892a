"""One call of `ctx.apply`: what it asks for, and the checks that need nothing else."""

import base64
from dataclasses import dataclass
from typing import Any

import msgspec

from informers.cache.cache import Cache
from informers.client.codec import codec_for
from informers.client.errors import Conflict
from informers.cluster import Cluster
from informers.controller.attempt import Attempt
from informers.errors import UsageError
from informers.objects import Key, ResourceType, Unstructured, resource_type, to_dict
from informers.objects.convert import encode
from informers.objects.metadata import OWNER_ANNOTATION, OWNER_LABEL, owner_uid
from informers.objects.resource import holds_secrets, same_kind
from informers.objects.unstructured import unstructured_class

Json = dict[str, Any]
_SET_BY_THE_SERVER = (
    "uid", "resourceVersion", "generation", "creationTimestamp", "managedFields",
    "deletionTimestamp", "deletionGracePeriodSeconds",
)  # fmt: skip


class ApplyOptions(msgspec.Struct, frozen=True, kw_only=True):
    cluster: Cluster
    owned: bool
    adopt: bool
    once: bool
    recreate: bool

    def __post_init__(self) -> None:
        if self.once and self.recreate:
            raise UsageError("once=True never changes a child, so it cannot go with recreate=True")


@dataclass
class Child:
    attempt: Attempt
    kind: ResourceType
    key: Key
    body: Json
    options: ApplyOptions
    is_at_home: bool
    """Whether it is on the cluster of the reconciled object."""
    by_label: bool = False
    """Whether a label names its owner, as an owner reference cannot."""
    answer_class: type = Unstructured
    """What the answer to its apply is decoded into."""

    def __post_init__(self) -> None:
        if not self.key.name:
            raise UsageError(f"ctx.apply needs the {self.kind.kind}'s metadata.name")
        body, metadata = self.body, self.body["metadata"]
        body.pop("status", None)
        for name in _SET_BY_THE_SERVER:
            metadata.pop(name, None)
        # Metadata that was copied from another child would name that one's owner.
        (metadata.get("labels") or {}).pop(OWNER_LABEL, None)
        (metadata.get("annotations") or {}).pop(OWNER_ANNOTATION, None)
        if self.kind.namespaced:
            metadata["namespace"] = self.key.namespace
        # The server moves stringData into data, where no manager would own it or notice it change.
        if holds_secrets(self.kind) and (text := body.pop("stringData", None)):
            if not all(isinstance(value, str) for value in text.values()):
                raise UsageError(f"every value in the stringData of {self} must be text")
            data = {name: base64.b64encode(value.encode()).decode() for name, value in text.items()}
            body["data"] = {**(body.get("data") or {}), **data}

    def __str__(self) -> str:
        return f"{self.kind.kind} {self.key}"

    @property
    def cluster(self) -> Cluster:
        return self.options.cluster

    async def read(self) -> Any:
        found = await self.cluster.connection.api.read(self.kind, self.key)
        return found and codec_for(unstructured_class(self.kind)).decode(encode(found))

    def check_not_revived(self, live: Any) -> None:
        """An apply to the reconciled object itself must not create it again."""
        obj = self.attempt.object
        if obj is None or self.key != self.attempt.key or not self.is_at_home:
            return
        is_gone = live is None or live.metadata.uid != obj.metadata.uid
        if is_gone and same_kind(self.kind, resource_type(type(obj))):
            raise Conflict(f"{self} has been deleted", status=409)

    async def bring_into_view(self, live: Any, cache: Cache) -> None:
        """A child that lost its label looked absent to the reconciler, which may have made it anew.

        So it gets back only its labels, and the reconciler runs again and sees it.
        """
        stored, labels = to_dict(live), self.body["metadata"].get("labels") or {}
        metadata = stored["metadata"] | {"labels": live.metadata.labels | labels}
        would_be_seen = not cache.misses(stored | {"metadata": metadata})
        if owner_uid(live.metadata) and cache.misses(stored) and would_be_seen:
            await self.cluster.patch(live, {"metadata": {"labels": labels}})
            raise Conflict(f"{self} had lost its labels, and has them again", status=409)


async def confirm_owner(attempt: Attempt, cluster: Cluster) -> None:
    """If the cache is behind an orphaning delete, what we now claim would go with the owner."""
    owner = attempt.object
    live = await cluster.connection.api.read(resource_type(type(owner)), attempt.key, by_list=True)
    metadata = live["metadata"] if live else {}
    if metadata.get("uid") != owner.metadata.uid or metadata.get("deletionTimestamp"):
        raise Conflict(f"{attempt.key} has been deleted, so it adopts nothing", status=409)
