"""Tell whether a change that a watch reports is one that our own write caused.

The version in a write's answer is not proof. A write that changes nothing is answered with the
current version, which somebody else may have just made.
"""

from collections.abc import Iterable
from typing import Any

import msgspec

from informers.client.scope import Write
from informers.controller.triggers import Cause
from informers.objects import to_dict
from informers.objects.difference import includes

_ANYTHING = object()
_SET_BY_EVERY_WRITE = dict.fromkeys(("resourceVersion", "generation", "managedFields"), _ANYTHING)
_SET_BY_A_DELETE = dict.fromkeys(
    ("deletionTimestamp", "deletionGracePeriodSeconds", "finalizers"), _ANYTHING
)


def judged(cause: Cause, old: Any, new: Any, writes: Iterable[Write]) -> Cause:
    """`cause`, marked as an echo if one of `writes` turned `old` into `new`."""
    if cause.uid and not cause.is_echo and any(_is_echo(write, old, new) for write in writes):
        return msgspec.structs.replace(cause, is_echo=True)
    return cause


def _is_echo(write: Write, old: Any, new: Any) -> bool:
    """Whether `write`, and nothing else, turned the cached `old` into `new`."""
    made, verb = write.metadata, write.call.verb
    seen = (old if new is None else new).metadata
    if write.outcome != "done" or seen.uid != (made.uid if made else write.uid):
        return False
    if new is None:
        return verb == "delete"
    if made is None or made.resource_version != seen.resource_version:
        return False
    if old is None:
        return verb == "create" or (write.guarded and write.read_version != made.resource_version)
    if write.guarded:
        return bool(write.read_version == old.metadata.resource_version)
    return _explains(_fields_set_by(write), to_dict(old), to_dict(new))


def _fields_set_by(write: Write) -> dict[str, Any]:
    sent = msgspec.json.decode(write.call.body or b"{}")
    if write.call.verb == "delete":
        sent = {"metadata": _SET_BY_A_DELETE}
    elif isinstance(sent, list):
        sent = _as_tree(sent)
    if text := sent.get("stringData"):  # the server moves it into `data`
        sent["data"] = {**sent.get("data", {}), **dict.fromkeys(text, _ANYTHING)}
    return {**sent, "metadata": {**(sent.get("metadata") or {}), **_SET_BY_EVERY_WRITE}}


def _as_tree(operations: list[dict[str, Any]]) -> dict[str, Any]:
    """A JSON patch in the shape of a merge patch, with a list's positions as keys."""
    tree: dict[str, Any] = {}
    for operation in (each for each in operations if each["op"] != "test" and each["path"]):
        names = [n.replace("~1", "/").replace("~0", "~") for n in operation["path"].split("/")[1:]]
        node = tree
        for name in names[:-1]:
            node[name] = dict(node[name]) if isinstance(node.get(name), dict) else {}
            node = node[name]
        node[names[-1]] = operation.get("value")
    return tree


def _explains(sent: Any, old: Any, new: Any) -> bool:
    """Whether every difference between `old` and `new` is one that `sent` asks for."""
    if old == new or sent is _ANYTHING:
        return True
    if not isinstance(sent, dict):
        return new is None if sent is None else includes(new, sent) and not includes(old, sent)
    if "-" in sent and isinstance(new, list):  # an item was appended
        return new[:-1] == (old or []) and includes(new[-1], sent["-"])
    before, after = _parts(old), _parts(new)
    changed = (name for name in {*before, *after} if before.get(name) != after.get(name))
    return all(n in sent and _explains(sent[n], before.get(n), after.get(n)) for n in changed)


def _parts(value: Any) -> dict[str, Any]:
    if isinstance(value, list):
        return {str(position): item for position, item in enumerate(value)}
    return value if isinstance(value, dict) else {}
