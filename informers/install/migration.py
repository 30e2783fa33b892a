"""Rewrite a kind's objects in its storage version, so that older versions can be dropped.

An object also names old versions in its `managedFields`. Once such a version is gone, the server
fails every apply to that object, so those entries are moved to the storage version too.
"""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Any

import msgspec

from informers.client import errors
from informers.client.api import list_call, pages
from informers.client.call import Call
from informers.client.codec import codec_for
from informers.cluster import Cluster
from informers.errors import InformersError
from informers.install.crds import MIGRATED_FROM
from informers.objects import Key, ResourceType, Unstructured
from informers.objects.convert import encode
from informers.objects.unstructured import metadata_class
from informers.webhooks.declared import CRDS
from informers.webhooks.review import MIGRATION
from informers.webhooks.trust import Target
from informers.webhooks.upkeep import persistently

Json = dict[str, Any]
Progress = Callable[[int, int], object]
_WORKERS = 8
_MOST_FAILURES = 20
_PATIENCE = 5.0
_SECONDS_TO_SWITCH = 5.0
"""An API server goes on storing the old version until it has heard of the CRD's change."""


class MigrationError(InformersError):
    """A migration could not be finished. It is safe to run it again."""


async def migrate_kind(cluster: Cluster, kind: ResourceType, progress: Progress) -> int:
    """Returns how many objects it rewrote. `progress` is told how many are done, of how many."""
    before = await _installed(cluster, kind)
    is_mixed = before["status"]["storedVersions"] != [kind.version]
    retired = _retired(before, kind)
    served = {each["name"] for each in before["spec"]["versions"] if each["served"]}
    objects = _Objects(cluster, kind, {f"{kind.group}/{name}" for name in served - retired})
    if is_mixed:
        await asyncio.sleep(_SECONDS_TO_SWITCH)
    keys = await objects.keys(every=is_mixed)
    await objects.rewrite_all(keys, progress)

    async def trim() -> None:
        crd = await _installed(cluster, kind)
        was, now = before.metadata, crd.metadata
        if (was.uid, was.generation) != (now.uid, now.generation):
            raise MigrationError(f"the CRD {kind} has changed meanwhile: run this again")
        note = {"annotations": {MIGRATED_FROM: ",".join(sorted(retired))}}
        crd = await cluster.patch(crd, {"metadata": note})
        stored = {"status": {"storedVersions": [kind.version]}}
        await cluster.patch(crd, stored, subresource="status")

    if is_mixed:
        await persistently(trim)
    return len(keys)


async def _installed(cluster: Cluster, kind: ResourceType) -> Unstructured:
    crd = await Target(CRDS, str(kind)).read(cluster)
    if crd is None:
        raise MigrationError(f"the CRD {kind} is not installed")
    stored = next(each["name"] for each in crd["spec"]["versions"] if each["storage"])
    if stored != kind.version:
        raise MigrationError(
            f"the CRD {kind} stores {stored}, but setup declares {kind.version}: "
            "install the new CRD first"
        )
    return crd


def _retired(crd: Unstructured, kind: ResourceType) -> set[str]:
    """The versions that were once the storage version, and are not now."""
    earlier = crd.metadata.annotations.get(MIGRATED_FROM, "").split(",")
    return {*earlier, *crd["status"]["storedVersions"]} - {"", kind.version}


class _Objects:
    def __init__(self, cluster: Cluster, kind: ResourceType, staying: set[str]) -> None:
        """`staying` holds each `apiVersion` that `managedFields` may go on naming."""
        self._request = cluster.connection.api.transport.request
        self._kind, self._staying = kind, staying
        self._codec = codec_for(metadata_class(kind))

    async def keys(self, *, every: bool) -> list[Key]:
        """Without `every`, only those whose `managedFields` need to change."""
        keys: list[Key] = []
        try:
            async for page in pages(self._request, list_call(self._codec, "", "", "")):
                if page is None:
                    keys.clear()
                    continue
                for item in page.items or ():
                    metadata = msgspec.json.decode(item)["metadata"]
                    if every or self._moved_entries(metadata):
                        keys.append(Key(metadata.get("namespace", ""), metadata["name"]))
        except errors.ApiError as error:
            if error.status < 429:
                raise
            raise MigrationError(f"{error}\nThe operator must be running to convert.") from None
        return keys

    async def rewrite_all(self, keys: list[Key], progress: Progress) -> None:
        waiting, failures, done = iter(keys), list[str](), 0
        progress(0, len(keys))

        async def work() -> None:
            nonlocal done
            while len(failures) < _MOST_FAILURES and (key := next(waiting, None)) is not None:
                try:
                    await persistently(partial(self._rewrite, key), _PATIENCE)
                except InformersError as error:
                    failures.append(str(error))
                else:
                    done += 1
                    progress(done, len(keys))

        async with asyncio.TaskGroup() as workers:
            for _ in range(_WORKERS):
                workers.create_task(work())
        if failures:
            raise MigrationError(
                f"{len(keys) - done} of {len(keys)} {self._kind} are not rewritten, so the stored "
                "versions stay as they were:" + "".join(f"\n  - {each}" for each in failures)
            )

    async def _rewrite(self, key: Key) -> None:
        """Even an empty patch makes the server store an object again, if its version is old."""
        call = partial(Call, target=self._kind, namespace=key.namespace, name=key.name)
        try:
            answer = await self._request(call("get", accept=self._codec.accept_one))
            metadata, changes = msgspec.json.decode(answer)["metadata"], {}
            if entries := self._moved_entries(metadata):
                changes = {"resourceVersion": metadata["resourceVersion"], "managedFields": entries}
            body, merge = encode({"metadata": changes}), "application/merge-patch+json"
            query = {"fieldManager": MIGRATION}
            await self._request(call("patch", query=query, body=body, content_type=merge))
        except errors.NotFound as error:
            if "does not serve" in str(error):  # It is the kind that is gone, not the object.
                raise

    def _moved_entries(self, metadata: Json) -> list[Json] | None:
        """The `managedFields` in the versions that stay, or None if they are so already."""
        entries = metadata.get("managedFields") or ()
        if all(each["apiVersion"] in self._staying for each in entries):
            return None
        moved: dict[tuple[str, ...], Json] = {}
        for entry in entries:
            if entry["apiVersion"] not in self._staying:
                entry = {**entry, "apiVersion": self._kind.api}
            owner = tuple(map(entry.get, ("manager", "operation", "subresource", "apiVersion")))
            fields = _union(moved.get(owner, {}).get("fieldsV1", {}), entry.get("fieldsV1", {}))
            moved[owner] = {**entry, "fieldsV1": fields}
        return list(moved.values())


def _union(first: Json, second: Json) -> Json:
    return {name: _union(first.get(name, {}), second.get(name, {})) for name in first | second}
