"""Follow up each write that a reconcile makes."""

import logging

from informers.client.codec import codec_for
from informers.client.scope import Write
from informers.controller.attempt import Attempt, name_of
from informers.controller.declaration import Declaration
from informers.controller.gate import Gate
from informers.objects import InvalidObject
from informers.objects.resource import same_kind
from informers.objects.unstructured import unstructured_class

log = logging.getLogger("informers.controller")
_WRITES_KEPT = 1000


class WriteLog:
    def __init__(self, declared: Declaration, gate: Gate) -> None:
        self._declared, self._gate = declared, gate
        self._checked: set[tuple[str, str, str]] = set()

    def note(self, attempt: Attempt, write: Write) -> None:
        self._gate.expect(attempt.key, write)
        self._warn_if_undeclared(attempt, write)
        attempt.writes = (*attempt.writes[-_WRITES_KEPT:], write)
        if write.outcome != "rejected":
            attempt.written.add(name_of(write.kind, write.key))
        # A later write to the same object must be guarded by the version that this one made.
        obj, written = attempt.latest, write.metadata
        if obj is not None and written is not None and written.uid == obj.metadata.uid:
            source = self._declared.source
            if source and write.kind == source.kind and write.call.subresource != "scale":
                try:
                    attempt.latest = codec_for(source.spec.cls).decode(write.answer)
                except InvalidObject:
                    attempt.latest = codec_for(unstructured_class(write.kind)).decode(write.answer)

    def _warn_if_undeclared(self, attempt: Attempt, write: Write) -> None:
        """Said even if the write worked, since it will not under the generated RBAC."""
        verb, subresource = write.call.verb, write.call.subresource
        if (verb, str(write.kind), subresource) in self._checked:
            return
        self._checked.add((verb, str(write.kind), subresource))
        for need in self._declared.needs:
            if same_kind(need.kind, write.kind) and need.subresource == subresource:  # noqa: SIM102
                if verb in need.verbs:
                    return
        more = f", subresource={subresource!r}" if subresource else ""
        log.warning(
            "the right to %s is not declared: add permissions=[Permission(%s, %r%s)]",
            *(write.call, write.kind.kind, verb, more),
            extra=attempt.log_fields,
        )
