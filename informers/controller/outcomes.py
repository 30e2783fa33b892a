"""The exceptions with which a reconciler says that retrying will not help."""

import re

from informers.errors import InformersError, UsageError
from informers.text import shorten


def check_reason(reason: str) -> str:
    if not re.fullmatch(r"[A-Za-z]([A-Za-z0-9_,:]{0,126}[A-Za-z0-9_])?", reason):
        raise UsageError(
            f"the reason {reason[:80]!r} must be one CamelCase word, such as 'ConfigMapMissing': "
            "put the sentence in the message after it"
        )
    return reason


def as_text(message: object, longest: int) -> str:
    """Whatever was passed as a message, as text that JSON can carry."""
    return shorten(str(message), longest).encode(errors="replace").decode()


class _Explained(InformersError):
    reason: str
    """One CamelCase word. Anything else raises `UsageError`."""
    message: str

    def __init__(self, reason: str, message: str = "") -> None:
        super().__init__(check_reason(reason), message)
        self.reason, self.message = reason, str(message)

    def __str__(self) -> str:
        return f"{self.reason}: {self.message}" if self.message else self.reason


class Blocked(_Explained):
    """Raise when the object must wait for something that a watch will report.

    It is not an error and is not retried. The controller's condition turns False with this
    CamelCase `reason` and `message`. `ctx.requeue_after` still applies.
    """


class Terminal(_Explained):
    """Raise when the object is wrong as it stands, such as for an invalid spec.

    It counts as an error but is not retried until something changes. The controller's condition
    turns False with this CamelCase `reason` and `message`.
    """


def explanation_of(error: BaseException) -> Blocked | Terminal | None:
    """`raise ... from Terminal(...)` is terminal too."""
    if isinstance(error, Blocked):
        return error
    cause: BaseException | None = error
    for _ in range(16):
        if isinstance(cause, Terminal):
            return cause
        cause = cause and cause.__cause__
    return None


class NotOwned(InformersError):
    """`ctx.apply` found an object of the child's name that is not ours, and left it alone.

    The key is reconciled again when that object changes or goes, even if you catch this.
    """


class AwaitedCancelled(RuntimeError):
    """A `CancelledError` came out of a reconciler that nobody had cancelled."""
