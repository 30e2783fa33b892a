"""The steps of one reconcile: the finalizer, the user's function, pruning, then status."""

import asyncio
import contextlib
import inspect
from collections.abc import Awaitable, Sequence
from typing import Any

from informers.cache.feed import Feed
from informers.client.errors import Conflict, InvalidRequest, NotFound
from informers.client.scope import Fenced
from informers.controller.attempt import Attempt
from informers.controller.children import Children
from informers.controller.context import Context
from informers.controller.declaration import Declaration, Handler
from informers.controller.events import Recorder
from informers.controller.outcomes import Blocked, explanation_of
from informers.controller.secrets import CachedSecrets, without_secrets
from informers.controller.status import condition_for, conditions_of, with_staged_status
from informers.errors import InformersError, UsageError
from informers.objects import InvalidObject, find_condition, replace

_UNWRITABLE = (InvalidRequest, InvalidObject, TypeError)


def _sole_outcome(group: ExceptionGroup[Exception]) -> Exception | None:
    """What the reconciler's own tasks all raised, if that is an outcome and not a crash."""
    first: Exception = group
    while isinstance(first, ExceptionGroup):
        first = first.exceptions[0]
    is_outcome = isinstance(first, Blocked | Conflict | Fenced) or explanation_of(first)
    return first if is_outcome and group.split(type(first))[1] is None else None


async def _within(timeout: float, work: Awaitable[Any], attempt: Attempt) -> Any:
    try:
        async with asyncio.timeout(timeout) as deadline:
            return await work
    except TimeoutError:
        if not deadline.expired():
            raise
        attempt.timed_out = True
        raise TimeoutError(f"the reconcile took over {timeout:g} s") from None


class Reconciler:
    def __init__(self, declared: Declaration, feeds: Sequence[Feed], recorder: Recorder) -> None:
        self._declared, self._recorder = declared, recorder
        self._children, self._secrets = Children(declared, feeds), CachedSecrets(feeds)

    def redact(self, attempt: Attempt, error: BaseException, text: str) -> str:
        """Make text that tells of `error` fit for a log, a condition or an Event."""
        suspects = [attempt.object, *self._secrets.of(attempt.key.namespace)]
        return without_secrets(text, error, suspects)

    def wants(self, obj: Any) -> bool:
        """An object that is being deleted is no longer reconciled, only finalized."""
        if obj is None:
            return False
        if obj.metadata.deletion_timestamp is None:
            return True
        return bool(self._declared.finalize) and self._has_finalizer(obj)

    async def run(self, attempt: Attempt) -> None:
        declared, obj = self._declared, attempt.object
        finalizing = declared.finalize is not None and obj.metadata.deletion_timestamp is not None
        try:
            if declared.finalize and not finalizing and not self._has_finalizer(obj):
                others = obj.metadata.finalizers or ()
                await self._set_finalizers(attempt, [*others, declared.finalizer])
                attempt.object = attempt.latest
            handler = declared.finalize if declared.finalize and finalizing else declared.reconcile
            await self._call(handler, attempt)
            if declared.prune and not finalizing and obj is not None:
                await self._children.prune(attempt)
        except Exception as error:
            await self._write_status_despite(attempt, error)
            raise
        if attempt.status or attempt.conditions or (declared.condition and not finalizing):
            try:
                await self._write_status(attempt, None, judge=not finalizing)
            except _UNWRITABLE as error:
                await self._report_alone(attempt, error)
                raise
        if finalizing and attempt.requeue_after is None:
            finalizers = attempt.latest.metadata.finalizers or ()
            await self._set_finalizers(attempt, [f for f in finalizers if f != declared.finalizer])

    async def _call(self, handler: Handler, attempt: Attempt) -> None:
        declared, worker = self._declared, attempt.worker
        context = Context(attempt, declared, self._children, self._recorder)
        # Not always zero: before Python 3.13, a TaskGroup that fails can leave the count raised.
        cancellations = worker.cancelling() if worker else 0
        try:
            work: Any = handler(attempt.key if declared.by_key else attempt.object, context)
            if not inspect.isawaitable(work):
                raise UsageError("a reconciler must be an `async def` function")
            if declared.timeout is not None:
                work = _within(declared.timeout, work, attempt)
            returned = await work
        except asyncio.CancelledError as error:
            if worker is None or worker.cancelling() > cancellations:
                raise
            raise RuntimeError("the reconciler awaited something that was cancelled") from error
        except ExceptionGroup as group:
            if (outcome := _sole_outcome(group)) is None:
                raise
            raise outcome from outcome.__cause__
        if returned is not None:
            raise UsageError(
                f"a reconciler returns nothing, not a {type(returned).__name__}: call "
                "ctx.requeue_after(seconds) to run again, or ctx.set_status(...) to report"
            )

    async def _write_status_despite(self, attempt: Attempt, error: Exception) -> None:
        if attempt.object is None or isinstance(error, Fenced):
            return
        try:
            await self._write_status(attempt, error, judge=not isinstance(error, Conflict))
        except Exception as failure:
            if isinstance(failure, _UNWRITABLE):
                await self._report_alone(attempt, failure if explanation_of(error) else error)
            # If the first is not retried, the status would stay unwritten.
            if explanation_of(error):
                raise
            error.add_note(f"The status was not written either: {failure}")

    async def _report_alone(self, attempt: Attempt, error: Exception) -> None:
        """What was staged can never be written, and the condition must not go on saying True."""
        attempt.status, attempt.conditions = None, ()
        with contextlib.suppress(InformersError):
            await self._write_status(attempt, error, judge=True)

    async def _write_status(self, attempt: Attempt, error: Exception | None, judge: bool) -> None:
        own = self._declared.condition if judge else None
        if own and (error or not find_condition(attempt.conditions, own)):
            others = (each for each in attempt.conditions if each.type != own)
            verdict = condition_for(own, error)
            if error is not None:
                verdict = replace(verdict, message=self.redact(attempt, error, verdict.message))
            attempt.conditions = (*others, verdict)
        if not (attempt.status or attempt.conditions):
            return
        before = attempt.latest
        wanted = with_staged_status(attempt, observed=bool(own))
        if wanted is before:
            return
        try:
            await self._declared.cluster.patch(before, wanted, subresource="status")
        except NotFound as missing:
            hint = "it was deleted, or its CRD has no status subresource"
            raise Conflict(f"{missing}: {hint}", status=404) from None
        if own and (new := find_condition(attempt.conditions, own)):
            old = find_condition(conditions_of(before), own)
            if old is None or (old.status, old.reason) != (new.status, new.reason):
                level = "Normal" if new.status == "True" else "Warning"
                self._recorder.record(
                    before, level, new.reason, new.message or f"{own} is {new.status}"
                )

    def _has_finalizer(self, obj: Any) -> bool:
        return self._declared.finalizer in (obj.metadata.finalizers or ())

    async def _set_finalizers(self, attempt: Attempt, finalizers: list[str]) -> None:
        """Guarded by the object's version, so that nobody else's finalizer is lost or revived."""
        try:
            await self._declared.cluster.patch(
                attempt.latest, {"metadata": {"finalizers": finalizers}}
            )
        except NotFound as gone:
            raise Conflict(str(gone), status=404) from None
