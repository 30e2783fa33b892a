"""One reconcile of one key: why it runs, what it has done, and how it ended."""

import asyncio
import logging
import secrets
from collections.abc import Callable
from typing import Any, Literal

from informers.client.scope import Write, write_scope
from informers.controller.triggers import Cause
from informers.objects import Condition, Key

Result = Literal["running", "success", "blocked", "conflict", "error", "terminal", "interrupted"]


class Attempt:
    """Also the `WriteScope` of the reconcile. Most do nothing, so fields start on the class."""

    result: Result = "running"
    error: BaseException | None = None
    duration = 0.0
    timed_out = False
    requeue_after: float | None = None
    next_run_in: float | None = None
    conflicts = 1
    """If it ended in a conflict, how many its key has had since its last success."""
    writes: tuple[Write, ...] = ()
    status: dict[str, Any] | None = None
    conditions: tuple[Condition, ...] = ()
    applied: frozenset[tuple[str, str, Key]] = frozenset()
    """The group, plural and key of each child that was applied."""
    woken_by: tuple[Cause, ...] = ()
    """What happened while it ran."""
    _id = ""

    def __init__(
        self,
        controller: str,
        key: Key,
        obj: Any,
        causes: tuple[Cause, ...],
        started: float,
        worker: "asyncio.Task[Any] | None",
        fence: Callable[[Key], None],
        on_write: "Callable[[Attempt, Write], None]",
    ) -> None:
        self.controller, self.key, self.causes = controller, key, causes
        self.object = obj
        """As the reconciler got it; None if there is none."""
        self.latest = obj
        """As our own writes have left it."""
        self.started, self.worker = started, worker
        self._fence, self._on_write = fence, on_write

    @property
    def id(self) -> str:
        self._id = self._id or secrets.token_hex(4)
        return self._id

    @property
    def log_fields(self) -> dict[str, str]:
        return {"controller": self.controller, "key": str(self.key), "reconcile_id": self.id}

    def before_write(self) -> None:
        self._fence(self.key)

    def after_write(self, write: Write) -> None:
        self._on_write(self, write)


class ReconcileLogFilter(logging.Filter):
    """Add to a log handler, to tag every record made in a reconcile, by any logger.

    Each record gets the attributes `controller`, `key` and `reconcile_id`, empty outside one.
    """

    def filter(self, record: logging.LogRecord) -> bool:
        """Add the attributes that `record` lacks. No record is ever dropped."""
        scope = write_scope.get()
        fields = scope.log_fields if isinstance(scope, Attempt) else {}
        for name in ("controller", "key", "reconcile_id"):
            vars(record).setdefault(name, fields.get(name, ""))
        return True
