"""What a reconciler is handed, besides its object."""

import contextvars
import logging
import math
from collections.abc import Mapping
from typing import Any, overload

from informers.cluster import Cluster
from informers.controller.attempt import Attempt, ReconcileLogFilter
from informers.controller.children import Children
from informers.controller.declaration import Declaration
from informers.controller.events import Recorder
from informers.controller.outcomes import as_text, check_reason
from informers.controller.status import wire_names
from informers.errors import UsageError
from informers.objects import Condition, Key
from informers.objects.checked import Kind, OfKind, takes_status_fields
from informers.objects.resource import R

_LONGEST_CONDITION = 32_768
_HIDE_SECRETS = ReconcileLogFilter()


class _ReconcileLog(logging.LoggerAdapter[logging.Logger]):
    """It is tied to one reconcile, so that it hides Secrets in any thread."""

    def __init__(self, attempt: Attempt) -> None:
        super().__init__(logging.getLogger(f"informers.controller.{attempt.controller}"))
        self.logger.addFilter(_HIDE_SECRETS)
        self._attempt = attempt

    def log(self, level: int, msg: object, *args: object, **options: Any) -> None:
        options["extra"] = {**(options.get("extra") or {}), **self._attempt.log_fields}
        options["stacklevel"] = options.get("stacklevel", 1) + 1
        context = contextvars.copy_context()
        context.run(self._attempt.enter)
        context.run(self.logger.log, level, msg, *args, **options)


class Context(OfKind[Kind]):
    """One reconcile's means to act. It is good only until that reconcile returns."""

    __slots__ = ("_attempt", "_children", "_declared", "_recorder")

    def __init__(
        self, attempt: Attempt, declared: Declaration, children: Children, recorder: Recorder
    ) -> None:
        self._attempt, self._declared = attempt, declared
        self._children, self._recorder = children, recorder

    @property
    def key(self) -> Key:
        """What is being reconciled."""
        return self._attempt.key

    @property
    def cluster(self) -> Cluster:
        """For any other request. The next reconcile of this key sees these writes in the caches."""
        return self._declared.cluster

    @property
    def log(self) -> "logging.LoggerAdapter[logging.Logger]":
        """A logger whose records have `controller`, `key` and `reconcile_id`."""
        return _ReconcileLog(self._attempt)

    @overload
    async def apply(
        self, child: R, *, owned: bool = ..., cluster: Cluster | None = ..., adopt: bool = ...
    ) -> R: ...
    @overload
    async def apply(
        self,
        child: Mapping[str, Any],
        *,
        owned: bool = ...,
        cluster: Cluster | None = ...,
        adopt: bool = ...,
    ) -> Any: ...
    async def apply(
        self, child: Any, *, owned: bool = True, cluster: Cluster | None = None, adopt: bool = False
    ) -> Any:
        """Make a child, given as an object or a manifest, exist with these fields.

        This is a forced server-side apply under the controller's name, and is skipped if the cache
        shows that it would change nothing. Fields that others set are kept. The child goes in the
        reconciled object's namespace and is owned by it, so an informer in `owns=` must select it;
        pass `owned=False` for another namespace or `cluster`.

        Raises `NotOwned` if the name is taken by another's child, or by an object without an owner
        that this controller never applied. `adopt=True` takes over such an ownerless object.
        Returns the live child with the fields that its informer caches; for a manifest, as that
        informer's class.
        """
        self._check_running()
        cluster = cluster or self.cluster
        return await self._children.apply(self._attempt, child, cluster, owned=owned, adopt=adopt)

    @takes_status_fields
    def set_status(self, **fields: Any) -> None:
        """Stage fields of the object's status. None has the meaning that it has in `replace`.

        They are written together when the reconcile ends, even if it raises, and only if they
        differ. If the object has changed meanwhile, it is reconciled again instead. Type checkers
        check the fields if the context is annotated with its kind, as in `ctx: Context[WebApp]`.
        """
        names = wire_names(type(self._object("set_status")), list(fields))
        staged = dict(zip(names, fields.values(), strict=True))
        self._attempt.status = (self._attempt.status or {}) | staged

    def set_condition(self, type: str, status: bool | None, reason: str, message: str = "") -> None:
        """Stage one condition, as `set_status` does; a `status` of None is "Unknown".

        Unless the reconcile raises, this overrides the controller's own `condition=`.
        """
        wire_names(self._object("set_condition").__class__, ["conditions"])
        if not (status is None or isinstance(status, bool)):
            raise UsageError(f"a condition's status is True, False or None, not {status!r}")
        text = "Unknown" if status is None else str(status)
        message = as_text(self._attempt.hide_secrets(str(message)), _LONGEST_CONDITION)
        new = Condition(type=type, status=text, reason=check_reason(reason), message=message)
        others = (each for each in self._attempt.conditions if each.type != type)
        self._attempt.conditions = (*others, new)

    def event(self, reason: str, message: str, *, warning: bool = False, on: Any = None) -> None:
        """Record an Event on the object, or `on` another. It never blocks, and may be dropped.

        Repeats are counted on one Event. Past 25 of one type for one object, one in five minutes
        is kept. `reason` is one CamelCase word, and `message` is cut to 1,024 bytes.
        """
        subject = self._object("event") if on is None else on
        level = "Warning" if warning else "Normal"
        message = self._attempt.hide_secrets(str(message))
        self._recorder.record(subject, level, check_reason(reason), message)

    def requeue_after(self, seconds: float) -> None:
        """Reconcile again in this long at the latest. The shortest of several calls counts.

        An error's backoff takes its place. It says that the work is not finished, so this pass
        prunes nothing, and in `finalize` it keeps the finalizer for now.
        """
        self._check_running()
        if not isinstance(seconds, int | float) or not math.isfinite(seconds):
            raise UsageError(f"requeue_after takes a number of seconds, not {seconds!r}")
        asked = self._attempt.requeue_after
        self._attempt.requeue_after = seconds if asked is None else min(asked, seconds)

    def _object(self, method: str) -> Any:
        self._check_running()
        if self._attempt.object is None:
            raise UsageError(f"ctx.{method} needs an object, and {self.key} has none in source=")
        return self._attempt.object

    def _check_running(self) -> None:
        if self._attempt.result != "running":
            raise UsageError("this reconcile has ended: use manager.task for work that outlives it")
