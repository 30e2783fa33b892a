"""For `recreate=True`: delete a child whose immutable field must change."""

import asyncio
import contextlib
import logging
import re
from typing import Any

from msgspec.structs import replace

from informers.client.errors import AlreadyExists, InvalidRequest
from informers.controller.child import Child, Json
from informers.objects.convert import encode

log = logging.getLogger("informers.controller")
_IMMUTABLE = re.compile(
    r"immutable|oldSelf|updates to|(may |can|can |must )not (be )?(chang|updat|modif)", re.I
)
_PAUSES = (0, 0.05, 0.1, 0.25, 0.5, 1)
"""Most objects go at once. For one that takes longer than these, no worker waits."""


def is_about_immutability(refusal: InvalidRequest) -> bool:
    return any(_IMMUTABLE.search(said) for _, said in refusal.causes)


async def make_room(child: Child, body: Json, live: Any) -> Any:
    """Delete `live`. Returns what has its name a moment later, which is None once it is gone."""
    if not live.metadata.deletion_timestamp:
        await _check_creatable(child, body)
        message = "deleting %s to make it again, as a field that cannot be changed differs"
        log.info(message, child, extra=child.attempt.log_fields)
        # The Pods of the old Job must end first, or its work would run twice at once.
        is_job = (child.kind.group, child.kind.kind) == ("batch", "Job")
        await child.cluster.delete(
            live, if_unchanged=True, propagation="Foreground" if is_job else "Background"
        )
    for pause in _PAUSES:
        await asyncio.sleep(pause)
        found = await child.read()
        if found is None or found.metadata.uid != live.metadata.uid:
            break
    return found


async def _check_creatable(child: Child, body: Json) -> None:
    """If the new child would be refused too, the old one must stay."""
    api, query = child.cluster.connection.api, {"dryRun": "All", "fieldValidation": "Strict"}
    call = api.call("create", child.kind, child.key, body=encode(body), query=query)
    try:
        with contextlib.suppress(AlreadyExists):  # the server says so only after all its checks
            await api.write(replace(call, name=None))
    except InvalidRequest as refusal:
        # The old Service still holds its ports and addresses.
        if not (refusal.causes and all("already allocated" in said for _, said in refusal.causes)):
            raise
