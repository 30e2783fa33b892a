"""What a validator or a mutator is given, and how it refuses."""

from dataclasses import dataclass, field
from typing import Generic, Literal, TypeVar

from informers.api.authentication_v1 import UserInfo
from informers.errors import InformersError
from informers.objects import Key

T = TypeVar("T")
Operation = Literal["CREATE", "UPDATE", "DELETE", "CONNECT"]


class Denied(InformersError):
    """Raise it in a validator or a mutator to refuse the request. The requester sees `message`.

    With `field`, a path such as "spec.cron", the answer is 422 Invalid. Otherwise it is 403.
    """

    def __init__(self, message: str, *, field: str = "") -> None:
        super().__init__(f"{field}: {message}" if field else message)
        self.message: str = message
        """Why the request is refused."""
        self.field: str = field
        """The path of the field at fault, in JSON's names. It may be empty."""


@dataclass(frozen=True, kw_only=True)
class Admission(Generic[T]):
    """A write that the API server asks about. Build one yourself to test a handler."""

    object: T
    """The object as it would be stored. For a delete, the object that would be deleted."""
    old: T | None = None
    """The stored object. It is None for a create, and if it does not fit the class."""
    operation: Operation = "CREATE"
    """What the requester is doing. A patch is an update."""
    key: Key = field(default=Key("", ""))
    """The namespace and name in the request. A name that is yet to be generated is empty."""
    subresource: str = ""
    """Such as "status". It is empty for the object itself."""
    user: UserInfo = field(default=UserInfo())
    """Who asks: `username`, `groups`, `uid` and `extra`."""
    dry_run: bool = False
    """If true, nothing will be stored, and the handler must change nothing either."""
    warnings: list[str] = field(default_factory=list)
    """What `warn` was given so far."""

    def warn(self, message: str) -> None:
        """Show the requester a warning, whether or not the request is allowed."""
        self.warnings.append(message)
