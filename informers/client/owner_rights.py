"""Write children on a server that guards `blockOwnerDeletion`, as OpenShift does.

There, setting it takes the right to update the owner's `finalizers`. Nothing but a refusal tells
that a server is of this sort.
"""

from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from informers.client.api import Api
from informers.client.call import Call
from informers.client.errors import MAY_NOT_BLOCK, Forbidden
from informers.client.scope import write_scope

_ADVICE = (
    "blockOwnerDeletion is left out, so deleting an owner in the foreground does not wait for its "
    "children. To have it set, allow `update` on the owner's `finalizers` subresource"
)


async def write_child(
    api: Api, call: Call, body: Any, dump: Callable[[Any], bytes], **about: Any
) -> bytes:
    """Send `body`. A controller or task that may not block the owner's deletion goes without."""
    try:
        return await api.write(replace(call, body=dump(body)), **about)
    except Forbidden as refusal:
        is_about_blocking = MAY_NOT_BLOCK in str(refusal) and write_scope.get() is not None
        if not is_about_blocking or (milder := _unblocked(body)) == body:
            raise
    answer = await api.write(replace(call, body=dump(milder)), **about)
    api.transport.warnings.log_once(call, _ADVICE)
    return answer


def _unblocked(body: Any) -> Any:
    """An object, a merge patch or a JSON patch, in which the controlling owner is not blocked."""
    if isinstance(body, list):
        return [
            step | {"value": _unblocked_references(step["value"])}
            if step.get("op") in ("add", "replace")
            and step["path"].startswith("/metadata/ownerReferences")
            else step
            for step in body
        ]
    if references := body["metadata"].get("ownerReferences"):
        changed = {"ownerReferences": _unblocked_references(references)}
        return {**body, "metadata": body["metadata"] | changed}
    return body


def _unblocked_references(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(map(_unblocked_references, value))
    if isinstance(value, dict) and value.get("controller"):
        return {name: part for name, part in value.items() if name != "blockOwnerDeletion"}
    return value
