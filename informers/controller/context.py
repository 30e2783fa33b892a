"""What a reconciler is handed, besides its object."""

import asyncio
import contextvars
import logging
import math
import sys
from collections.abc import Callable, Mapping
from datetime import timedelta
from typing import Any, NamedTuple, TypeVar, overload

from informers.cache.informer import Informer
from informers.cluster import Cluster
from informers.controller.attempt import Attempt, ReconcileLogFilter
from informers.controller.child import ApplyOptions
from informers.controller.children import Children
from informers.controller.declaration import Declaration
from informers.controller.events import Recorder
from informers.controller.inventory import Inventory
from informers.controller.outcomes import as_text, check_reason
from informers.controller.status import StatusWriter, wire_names
from informers.controller.watching import KeyWatches
from informers.errors import UsageError
from informers.objects import Condition, Key
from informers.objects.checked import Kind, OfKind, takes_status_fields
from informers.objects.durations import in_seconds
from informers.objects.resource import R
from informers.objects.selectors import Fields, Labels

T = TypeVar("T")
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


class Parts(NamedTuple):
    """What the contexts of one controller act through."""

    children: Children
    recorder: Recorder
    status: StatusWriter
    watches: KeyWatches
    inventory: Inventory


class Context(OfKind[Kind]):
    """One reconcile's means to act. It is good only until that reconcile returns."""

    __slots__ = ("_attempt", "_declared", "_parts")

    def __init__(self, attempt: Attempt, declared: Declaration, parts: Parts) -> None:
        self._attempt, self._declared, self._parts = attempt, declared, parts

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
        self,
        child: R,
        *,
        owned: bool = ...,
        cluster: Cluster | None = ...,
        adopt: bool = ...,
        once: bool = ...,
        recreate: bool = ...,
    ) -> R: ...
    @overload
    async def apply(
        self,
        child: Mapping[str, Any],
        *,
        owned: bool = ...,
        cluster: Cluster | None = ...,
        adopt: bool = ...,
        once: bool = ...,
        recreate: bool = ...,
    ) -> Any: ...
    async def apply(
        self,
        child: Any,
        *,
        owned: bool = True,
        cluster: Cluster | None = None,
        adopt: bool = False,
        once: bool = False,
        recreate: bool = False,
    ) -> Any:
        """Make a child, given as an object or a manifest, exist with these fields.

        This is a forced server-side apply under the controller's name, and is skipped if the cache
        shows that it would change nothing. Fields that others set are kept. Returns the live child
        with the fields that its informer caches; for a manifest, as that informer's class.

        Raises `NotOwned` if the name is taken by another's child, or by an object without an owner
        that this controller never applied.

        Args:
            child: It goes in the reconciled object's namespace, unless it names another.
            owned: The reconciled object owns the child, so an informer in `owns=` or
                `owns_elsewhere=` must select it. With False it has no owner, and is never deleted.
            cluster: An attached cluster to put it on.
            adopt: Take over an object that has no owner.
            once: Create it if it is absent, and otherwise return it as it is stored.
            recreate: If a field that cannot be changed differs, delete the child and make it again.
        """
        self._check_running()
        options = ApplyOptions(
            cluster=cluster or self.cluster, owned=owned, adopt=adopt, once=once, recreate=recreate
        )
        if self._declared.prune and owned and options.cluster is self.cluster:
            await self._parts.inventory.note(self._attempt, child)
        return await self._parts.children.apply(self._attempt, child, options)

    async def watch(
        self,
        cls: type[T],
        *,
        namespace: str | None = None,
        labels: Labels = None,
        fields: Fields = None,
        wake_if: Callable[[T], object] | None = None,
        optional: bool = False,
        cluster: Cluster | None = None,
    ) -> Informer[T]:
        """A synced informer for a kind that is known only now. Its changes wake this key.

        Ask for it in every reconcile that needs it: it stops once no key's last reconcile did.
        `ctx.apply` may own the children that it selects. Raises `Blocked` while the kind is missing
        or cannot be listed, and the key runs again once that has changed.

        Args:
            cls: Such as the result of `Unstructured.of` or `ctx.cluster.discover`.
            namespace: By default that of the reconciled object. The empty name means all.
            labels: A label selector, as for `Cluster.informer`.
            fields: A field selector, likewise.
            wake_if: A quick test of an object. Only changes to those that pass wake this key.
            optional: For a kind that is missing, return an informer whose `is_served` is false.
            cluster: An attached cluster to watch.
        """
        self._check_running()
        cluster = cluster or self.cluster
        where = self.key.namespace if namespace is None else namespace
        cache = cluster.connection.cache(
            cls, namespace=where, labels=labels, fields=fields, optional=True
        )
        watches = self._parts.watches
        return await watches.watch(self._attempt, cluster, cache, wake_if, optional=optional)

    async def flush_status(self) -> None:
        """Write the staged status and conditions now, so that a long step can show its progress.

        They are then no longer staged. The write goes through even if the object has changed
        meanwhile, and does not wake this key.
        """
        self._object("flush_status")
        # A library may have swallowed the cancellation, as `wait_for` can in Python 3.11, and a
        # daemon would then loop for ever. Clean-up has an exception in hand, and may still write.
        if self._attempt.interrupted and sys.exception() is None:
            raise asyncio.CancelledError
        await self._parts.status.flush(self._attempt)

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
        self._parts.recorder.record(subject, level, check_reason(reason), message)

    def requeue_after(self, seconds: float | timedelta) -> None:
        """Reconcile again in this long at the latest. The shortest of several calls counts.

        An error's backoff takes its place. It says that the work is not finished, so this pass
        prunes nothing, and in `finalize` it keeps the finalizer for now.
        """
        self._check_running()
        seconds = in_seconds(seconds)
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
