"""Let the code around a reconciler see, and veto, the writes that it makes."""

from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Literal, Protocol

from informers.client.call import Call
from informers.errors import InformersError
from informers.objects import Key, ObjectMeta, ResourceType


class Fenced(InformersError):
    """A write was held back: its reconcile has ended, or this replica may have lost its Lease."""


@dataclass(frozen=True, slots=True)
class Write:
    """A write that was sent."""

    server: object
    """Identifies the cluster."""
    call: Call
    kind: ResourceType
    key: Key
    outcome: Literal["done", "rejected", "unknown"]
    uid: str = ""
    """Of the object that was addressed, if known."""
    metadata: ObjectMeta | None = None
    """Of the object as the write left it, if the answer tells."""
    answer: bytes = field(default=b"", repr=False)
    status: int = 0
    """The HTTP status of an error."""
    read_version: str = ""
    """Of the object as the writer had read it, if known."""
    guarded: bool = False
    """Whether the server was to refuse the write unless `read_version` was still current."""


class WriteScope(Protocol):
    @property
    def field_manager(self) -> str:
        """The name under which the server records the fields that creates and patches set."""

    def before_write(self) -> None:
        """Called at the last moment before bytes leave. Raises `Fenced` to hold them back."""

    def after_write(self, write: Write) -> None: ...


write_scope: ContextVar[WriteScope | None] = ContextVar("write_scope", default=None)
