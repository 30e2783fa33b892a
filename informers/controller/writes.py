"""Keep the record of a reconcile's writes, and tell from it which changes are their echoes.

The version in a write's answer does not prove an echo. A write that changes nothing is answered
with the current version, which somebody else may have just made.
"""

import logging
from collections.abc import Iterable
from typing import Any

import msgspec

from informers.client.codec import codec_for
from informers.client.scope import Write
from informers.controller.attempt import Attempt, name_of
from informers.controller.declaration import Declaration
from informers.controller.gate import Gate
from informers.controller.triggers import Cause
from informers.objects import InvalidObject, to_dict
from informers.objects.convert import includes
from informers.objects.unstructured import unstructured_class

log = logging.getLogger("informers.controller")
_WRITES_KEPT, _WRITES_KEPT_OF_A_DAEMON = 1000, 10
_ANYTHING = object()
_SET_BY_EVERY_WRITE = dict.fromkeys(("resourceVersion", "generation", "managedFields"), _ANYTHING)
_SET_BY_A_DELETE = dict.fromkeys(
    ("deletionTimestamp", "deletionGracePeriodSeconds", "finalizers"), _ANYTHING
)


class WriteLog:
    """Adds each write to `attempt.writes`, which the schedule and the history read."""

    def __init__(self, declared: Declaration, gate: Gate) -> None:
        self._declared, self._gate = declared, gate
        self._checked: set[tuple[str, str, str]] = set()

    def note(self, attempt: Attempt, write: Write) -> None:
        self._gate.expect(attempt.key, write)
        self._warn_if_undeclared(attempt, write)
        kept = _WRITES_KEPT_OF_A_DAEMON if self._declared.is_daemon else _WRITES_KEPT
        attempt.writes = (*attempt.writes[-kept:], write)
        if write.outcome != "rejected" and not self._declared.is_daemon:
            attempt.written.add(name_of(write.kind, write.key))
        # A later write to the same object must be guarded by the version that this one made.
        obj, written, source = attempt.latest, write.metadata, self._declared.source
        is_own_object = obj is not None and written and written.uid == obj.metadata.uid
        is_whole = source and write.kind == source.kind and write.call.subresource != "scale"
        if is_own_object and source and is_whole:
            try:
                attempt.latest = codec_for(source.spec.cls).decode(write.answer)
            except InvalidObject:
                attempt.latest = codec_for(unstructured_class(write.kind)).decode(write.answer)

    def _warn_if_undeclared(self, attempt: Attempt, write: Write) -> None:
        """Even if the write worked, since it will not under the generated roles."""
        verb, kind, subresource = write.call.verb, write.kind, write.call.subresource
        if (verb, str(kind), subresource) in self._checked:
            return
        self._checked.add((verb, str(kind), subresource))
        if not self._declared.may(verb, kind, subresource):
            more = f", subresource={subresource!r}" if subresource else ""
            log.warning(
                "the right to %s is not declared: add permissions=[Permission(%s, %r%s)]",
                *(write.call, kind.kind, verb, more),
                extra=attempt.log_fields,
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
