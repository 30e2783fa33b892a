"""Rewrite a kind's objects in its storage version, so that older versions can be dropped."""

import asyncio
from collections.abc import Callable
from typing import Any

from informers.client import errors
from informers.client.call import Call
from informers.client.client import Client
from informers.client.codec import codec_for, read_header
from informers.client.listing import list_call, pages
from informers.client.transport import Transport
from informers.cluster import Cluster
from informers.errors import InformersError
from informers.install.crds import MIGRATED_FROM
from informers.objects import Key, ResourceType, Unstructured
from informers.objects.unstructured import metadata_class
from informers.webhooks.declared import CRDS
from informers.webhooks.review import MIGRATION
from informers.webhooks.trust import Target
from informers.webhooks.upkeep import persistently

_WORKERS = 8
_MOST_FAILURES = 20
_SECONDS_TO_SWITCH = 5.0
"""An API server goes on storing the old version until it has heard of the CRD's change."""


class MigrationError(InformersError):
    """A migration could not be finished. It is safe to run it again."""


async def migrate_kind(
    client: Cluster, kind: ResourceType, progress: Callable[[int, int], object]
) -> int | None:
    """Returns how many objects there were, or None if only `kind.version` was stored already.

    `progress` is told how many objects are done, and of how many.
    """
    transport = client.connection.api.transport
    before = await _installed(client, kind)
    if before["status"]["storedVersions"] == [kind.version]:
        return None
    await asyncio.sleep(_SECONDS_TO_SWITCH)
    keys = await _keys(transport, kind)
    await _rewrite_all(transport, kind, keys, progress)

    async def trim() -> None:
        crd = await _installed(client, kind)
        was, now = before.metadata, crd.metadata
        if (was.uid, was.generation) != (now.uid, now.generation):
            raise MigrationError(f"the CRD {kind} has changed meanwhile: run this again")
        earlier = now.annotations.get(MIGRATED_FROM, "").split(",")
        left = sorted({*earlier, *crd["status"]["storedVersions"]} - {"", kind.version})
        crd = await client.patch(
            crd, {"metadata": {"annotations": {MIGRATED_FROM: ",".join(left)}}}
        )
        stored = {"status": {"storedVersions": [kind.version]}}
        await client.patch(crd, stored, subresource="status")

    await persistently(trim)
    return len(keys)


async def _installed(client: Client, kind: ResourceType) -> Unstructured:
    crd = await Target(CRDS, str(kind)).read(client)
    if crd is None:
        raise MigrationError(f"the CRD {kind} is not installed")
    versions: list[dict[str, Any]] = crd["spec"]["versions"]
    stored = next(each["name"] for each in versions if each["storage"])
    if stored != kind.version:
        raise MigrationError(
            f"the CRD {kind} stores {stored}, but setup declares {kind.version}: "
            "install the new CRD first"
        )
    return crd


async def _keys(transport: Transport, kind: ResourceType) -> list[Key]:
    keys: list[Key] = []
    call = list_call(codec_for(metadata_class(kind)), "", "", "")
    try:
        async for page in pages(transport.request, call):
            if page is None:
                keys.clear()
                continue
            found = (read_header(item).metadata for item in page.items or ())
            keys += (Key(each.namespace, each.name) for each in found if each)
    except errors.ApiError as error:
        if error.status < 429:
            raise
        raise MigrationError(f"{error}\nThe operator must be running, as it converts.") from None
    return keys


async def _rewrite_all(
    transport: Transport,
    kind: ResourceType,
    keys: list[Key],
    progress: Callable[[int, int], object],
) -> None:
    waiting, failures, done = iter(keys), list[str](), 0
    progress(0, len(keys))

    async def work() -> None:
        nonlocal done
        while len(failures) < _MOST_FAILURES and (key := next(waiting, None)) is not None:
            try:
                await _rewrite(transport, kind, key)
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
            f"{len(keys) - done} of {len(keys)} {kind} are not rewritten, so the stored versions "
            "stay as they were:" + "".join(f"\n  - {each}" for each in failures)
        )


async def _rewrite(transport: Transport, kind: ResourceType, key: Key) -> None:
    """The server answers an empty patch by storing the object again, if its encoding is old."""
    query, merge = {"fieldManager": MIGRATION}, "application/merge-patch+json"
    call = Call("patch", kind, key.namespace, key.name, query=query, body=b"{}", content_type=merge)
    try:
        await persistently(lambda: transport.request(call), 3)
    except errors.NotFound as error:
        if "does not serve" in str(error):
            raise
