"""Tell the client on whose behalf it writes.

A reconciler calls `cluster.patch` with nothing that names its reconcile. So whoever runs such code
first sets the context variable `write_scope`, which tasks and threads inherit. The client asks the
scope for permission just before each write leaves, and tells it afterwards what became of it.
Only the client reads the variable. `request_tracer` reaches the client in the same way.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import Any, Literal

import msgspec
from msgspec.structs import replace

from informers.client.call import Call
from informers.client.codec import Header
from informers.errors import InformersError
from informers.objects import Key, ObjectMeta, ResourceType
from informers.objects.applied import DEFAULT_MANAGER


class Fenced(InformersError):
    """A write was held back: its reconcile has ended, or this replica may have lost its Lease."""


class Write(msgspec.Struct, frozen=True):
    """The record of a write that was sent."""

    server: object
    """Identifies the cluster."""
    call: Call
    kind: ResourceType
    key: Key
    outcome: Literal["done", "rejected", "unknown"]
    uid: str = ""
    """Of the object that was addressed, if known."""
    read_version: str = ""
    """Of the object as the writer had read it, if known."""
    guarded: bool = False
    """Whether the server was to refuse the write unless `read_version` was still current."""
    metadata: ObjectMeta | None = None
    """Of the object as the write left it, if the answer tells."""
    answer: bytes = b""
    status: int = 0
    """The HTTP status of an error."""

    def __repr__(self) -> str:
        """Without the answer, which may be a Secret."""
        return f"<Write {self.call}: {self.outcome}>"

    def __rich_repr__(self) -> list[Any]:
        return [self.call, self.outcome]

    def answered(self, header: Header, answer: bytes) -> "Write":
        """This write, once the server has accepted it."""
        if not (header.metadata and header.kind in (self.kind.kind, "Scale")):
            return replace(self, outcome="done")
        key = Key(self.key.namespace, header.metadata.name)
        return replace(self, outcome="done", key=key, metadata=header.metadata, answer=answer)


class WriteScope:
    field_manager = DEFAULT_MANAGER
    """The name under which the server records the fields that creates and patches set."""

    def __init__(self, may_write: Callable[[], bool]) -> None:
        self._may_write = may_write

    def before_write(self) -> None:
        """Called at the last moment before bytes leave. Raises `Fenced` to hold them back."""
        if not self._may_write():
            raise Fenced("a write was held back, as this replica has lost the Lease for it")

    def after_write(self, write: Write) -> None:
        pass


request_tracer: ContextVar[Callable[[Call, str], AbstractContextManager[dict[str, str]]] | None] = (
    ContextVar("request_tracer", default=None)
)
"""While tracing is on: surrounds a request to a host, and gives the headers to send with it."""
write_scope: ContextVar[WriteScope | None] = ContextVar("write_scope", default=None)
