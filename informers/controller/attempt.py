"""One reconcile of one key: why it runs, what it has done, and how it ended."""

import asyncio
import logging
import secrets
from collections.abc import Callable, Coroutine, Mapping
from contextvars import Context, ContextVar
from functools import cached_property
from typing import Any, Literal

from informers.client.scope import Fenced, Write, WriteScope, write_scope
from informers.controller.triggers import Cause
from informers.objects import Condition, Key, ResourceType
from informers.objects.secrets import SeenSecrets, secrets_seen, seen_lately
from informers.threads import Threads, threads_started

Result = Literal["running", "success", "blocked", "conflict", "error", "terminal", "interrupted"]
ObjectName = tuple[str, str, Key]
"""The group, plural and key of an object, which are the same in every version of its kind."""


def name_of(kind: ResourceType, key: Key) -> ObjectName:
    return kind.group, kind.plural, key


class Attempt(WriteScope):
    """Most reconciles do nothing, so the fields start on the class, which makes one cheap."""

    result: Result = "running"
    error: BaseException | None = None
    duration = 0.0
    timed_out = False
    interrupted = False
    """Whether it was cancelled because the manager is stopping or its Lease has ended."""
    has_awaited = False
    is_in_handler = False
    """Whether the user's function runs now, and not our own steps before or after it."""
    needs_live_read = False
    """Whether the cache lacks the object's current state, as it is set aside or not selected."""
    requeue_after: float | None = None
    next_run_in: float | None = None
    conflicts = 1
    """If it ended in a conflict, how many its key has had since its last success."""
    writes: tuple[Write, ...] = ()
    replaced: tuple[tuple[Any, Any], ...] = ()
    """The last few children that it changed, before and after."""
    hung_at: Any = None
    """The `Frame` at which it awaited when its time ran out."""
    status: dict[str, Any] | None = None
    """The staged fields, by their names in JSON."""
    conditions: tuple[Condition, ...] = ()
    woken_by: tuple[tuple[Cause, Any, Any], ...] = ()
    """What happened while it ran, each with the object before and after."""
    has_flushed = False
    own_generations = 0
    """How many times its own status writes have raised the generation of its object."""
    watched: tuple[Any, ...] = ()
    """The watches that it has asked for."""
    matches: dict[int, Any] | None = None
    earlier_matches: Mapping[int, Any] = {}
    """What `Unchanged` knows of its applies, and of those of the reconcile before it."""
    made_once: tuple[ObjectName, ...] = ()
    """The children that it has applied with `once=True`."""
    trace_fields: Mapping[str, str] = {}
    coroutine: Coroutine[Any, Any, None] | None = None

    def __init__(
        self,
        controller: str,
        key: Key,
        obj: Any,
        causes: tuple[Cause, ...],
        started: float,
        worker: "asyncio.Task[Any] | None",
        may_write: Callable[[], bool],
        on_write: "Callable[[Attempt, Write], None]",
    ) -> None:
        self.controller, self.key, self.causes = controller, key, causes
        self.object = obj
        """As the reconciler got it; None if there is none."""
        self.latest = obj
        """As our own writes have left it."""
        self.started, self.worker = started, worker
        self.secrets, self.threads = SeenSecrets(), Threads()
        self.context = Context()
        """Its own, so that no variable that it sets reaches the next key."""
        self._may_write, self._on_write, self.field_manager = may_write, on_write, controller

    @cached_property
    def id(self) -> str:
        return secrets.token_hex(4)

    @cached_property
    def applied(self) -> set[tuple[object, ObjectName]]:
        """With their clusters, the children that were given to `ctx.apply`."""
        return set()

    @cached_property
    def written(self) -> set[ObjectName]:
        """The objects that it may have changed, and of which the caches may be behind."""
        return set()

    @cached_property
    def noting(self) -> asyncio.Lock:
        """Held while the `Inventory` of its object is written."""
        return asyncio.Lock()

    @property
    def log_fields(self) -> dict[str, str]:
        fields = {"controller": self.controller, "key": str(self.key), "reconcile_id": self.id}
        return {**fields, **self.trace_fields}

    def enter(self) -> None:
        """Make this the reconcile to which all code in the current context belongs."""
        current_attempt.set(self)
        write_scope.set(self)
        secrets_seen.set(self.secrets)
        threads_started.set(self.threads)

    def note_await(self) -> None:
        self.has_awaited = True

    def hide_secrets(self, text: str) -> str:
        return self.secrets.hide(text, self.key)

    def before_write(self) -> None:
        if self.result != "running":
            raise Fenced(
                f"a write was held back, as the reconcile of {self.key} has ended: "
                "use manager.task for work that outlives it"
            )
        super().before_write()

    def after_write(self, write: Write) -> None:
        self._on_write(self, write)


current_attempt: ContextVar[Attempt | None] = ContextVar("current_attempt", default=None)


class ReconcileLogFilter(logging.Filter):
    """Add to a log handler, to tag every record made in a reconcile, by any logger.

    Each record gets the attributes `controller`, `key` and `reconcile_id`, empty outside one.
    So it does `trace_id` and `span_id`, which are empty unless tracing is on.
    The values of the Secrets that the reconcile has seen are hidden in it.
    """

    def filter(self, record: logging.LogRecord) -> bool:
        """Add the attributes that `record` lacks. No record is ever dropped."""
        attempt = current_attempt.get()
        fields = attempt.log_fields if attempt else {}
        for name in ("controller", "key", "reconcile_id", "trace_id", "span_id"):
            vars(record).setdefault(name, fields.get(name, ""))
        # asyncio reports the error of a task that nobody awaited from outside that task.
        if seen := seen_lately if record.name == "asyncio" else secrets_seen.get():
            seen.hide_in(record, attempt.key if attempt else None)
        return True
