"""The steps of one reconcile: the finalizer, the user's function, pruning, then status."""

import asyncio
import contextlib
import inspect
from collections.abc import Awaitable, Coroutine, Sequence
from typing import Any

from informers.cache.cache import Cache, Widening
from informers.client.codec import codec_for
from informers.client.errors import ApiError, Conflict, InvalidRequest
from informers.client.scope import Fenced
from informers.controller.attempt import Attempt
from informers.controller.children import Children
from informers.controller.context import Context, Parts
from informers.controller.declaration import Declaration, Handler
from informers.controller.elsewhere import Elsewhere
from informers.controller.events import Recorder
from informers.controller.failures import condition_for
from informers.controller.finalizers import Finalizers
from informers.controller.inventory import Inventory
from informers.controller.outcomes import AwaitedCancelled, Blocked, NotOwned, explanation_of
from informers.controller.pruning import Pruner
from informers.controller.secret_hashes import OldSecretHashes
from informers.controller.stacks import awaiting_at
from informers.controller.status import StatusWriter, stored_condition
from informers.controller.taken_names import TakenNames
from informers.controller.triggers import Wake
from informers.controller.watching import KeyWatches
from informers.errors import InformersError, UsageError
from informers.objects import (
    Condition,
    InvalidObject,
    Key,
    Resource,
    find_condition,
    from_dict,
    replace,
)
from informers.objects.convert import encode
from informers.objects.unstructured import unstructured_class

_UNWRITABLE = (InvalidRequest, InvalidObject, UsageError)
_DELETING = "Deleting"


class Reconciler:
    def __init__(self, declared: Declaration, caches: Sequence[Cache], wake: Wake) -> None:
        self._declared = declared
        self.recorder = Recorder(declared.name, declared.cluster)
        owning = [*declared.owns, *(cache for cache, _ in declared.owns_elsewhere)]
        self.taken_names, self.watches = TakenNames(owning, wake), KeyWatches(declared, wake)
        self.finalizers, self.elsewhere = Finalizers(declared), Elsewhere(declared)
        inventory = Inventory(declared, self.watches)
        self._status, self._pruner = StatusWriter(declared), Pruner(declared, inventory)
        self._children = children = Children(
            declared, caches, self.taken_names, self.elsewhere, self.watches
        )
        self._parts = Parts(children, self.recorder, self._status, self.watches, inventory)
        self._old_hashes = OldSecretHashes(declared, caches)
        self._finalizing: set[Key] = set()
        """The keys whose condition has said that `finalize` has begun."""
        self._reported: dict[Key, int] = {}
        """For each key, a digest of a version of its object and of the status that it shows."""

    def metadata_of(self, key: Key) -> Any:
        """Of the key's object, even if it does not fit or is no longer selected; else None."""
        source, strays = self._declared.source, self.finalizers.strays
        return (source and source.metadata_of(key)) or (strays and strays.metadata_of(key))

    def forget(self, key: Key) -> None:
        if source := self._declared.source:
            self.recorder.forget(source.kind.kind, key)
        self._finalizing.discard(key)
        self.finalizers.forget(key)
        self.taken_names.forget(key)
        self.watches.release(key)
        self._children.unchanged.forget(key)
        self._reported.pop(key, None)

    def run(self, attempt: Attempt) -> Coroutine[Any, Any, None]:
        return self._run_then_migrate(attempt) if self._old_hashes.indexes else self._run(attempt)

    async def _run_then_migrate(self, attempt: Attempt) -> None:
        try:
            await self._run(attempt)
        finally:
            if not attempt.interrupted:
                await self._old_hashes.replace(attempt)

    async def _run(self, attempt: Attempt) -> None:
        declared = self._declared
        attempt.enter()
        if self.taken_names:
            self.taken_names.forget(attempt.key)
        try:
            if attempt.needs_live_read and not await self._read_irregular(attempt):
                return
            obj = attempt.latest
            deleting = obj is not None and obj.metadata.deletion_timestamp is not None
            if obj is not None and (declared.finalize or obj.metadata.finalizers):
                await self._store_finalizer(attempt)
            if finalizing := deleting and not declared.by_key:
                if declared.finalize is None:
                    return
                await self._announce_deletion(attempt)
            elif self._finalizing:
                self._finalizing.discard(attempt.key)
            if obj is not None and declared.source and declared.source.holds_secrets:
                attempt.secrets.add([attempt.object])
            handler = declared.finalize if declared.finalize and finalizing else declared.reconcile
            await self._call(handler, attempt)
            # A pass that is to be continued may not have named all its children.
            if declared.prune and attempt.requeue_after is None and obj and not deleting:
                await self._pruner.prune(attempt, self.watches.of(attempt.key))
            if finalizing and declared.owns_elsewhere and attempt.requeue_after is None:
                await self.elsewhere.finalize(attempt)
            if declared.is_daemon:  # a conflict over its last status must not start it again
                await self._status.flush(attempt)
        except Exception as error:
            await self._write_status_despite(attempt, error)
            raise
        is_finalized = finalizing and attempt.requeue_after is None
        if attempt.status or attempt.conditions or (declared.condition and not is_finalized):
            try:
                await self._report_success(attempt, judge=not is_finalized)
            except _UNWRITABLE as error:
                await self._report_alone(attempt, error)
                raise
        if is_finalized:
            await self.finalizers.remove(attempt)

    async def _read_irregular(self, attempt: Attempt) -> bool:
        """Read an object that is set aside, or no longer selected. False if there is no work."""
        source, last_good = self._declared.source, attempt.object
        assert source is not None
        attempt.object = attempt.latest = None
        api = self._declared.cluster.connection.api
        live = await api.read(source.kind, attempt.key, by_list=True)
        if live is None:
            return False
        raw = from_dict(unstructured_class(source.kind), live)
        cached = source.metadata_of(attempt.key)
        to_finalize = raw.metadata.deletion_timestamp and self._declared.has_finalizer(raw.metadata)
        is_selected = cached is not None and cached.uid == raw.metadata.uid
        if not (is_selected or (to_finalize and self.finalizers.is_our_stray(attempt, live))):
            return False
        try:
            attempt.latest = codec_for(source.spec.cls).decode(encode(live))
            attempt.object = source.spec.transformed(attempt.latest)
            return bool(to_finalize)  # otherwise it has been repaired, and its event is on its way
        except InvalidObject as error:
            attempt.latest, problem = raw, str(error)
        if to_finalize and (last_good is not None or self._declared.finalize is None):
            attempt.object = last_good
            self._refresh(attempt)
            return True
        if raw.metadata.deletion_timestamp and not to_finalize:
            return False
        if changes := self.finalizers.changes_for(raw, attempt.key, may_add=False):
            await self.finalizers.store(attempt, changes)
        if to_finalize:
            problem += ". Its deletion goes on once that is repaired"
            if not self._declared.condition:
                self.recorder.record(raw, "Warning", "InvalidObject", problem)
        raise Blocked("InvalidObject", problem)

    async def _store_finalizer(self, attempt: Attempt) -> None:
        before = attempt.latest
        await self.elsewhere.retire_witness(attempt)
        if changes := self.finalizers.changes_for(attempt.latest, attempt.key, may_add=True):
            await self.finalizers.store(attempt, changes)
        if attempt.latest is not before:
            self._refresh(attempt)

    async def _announce_deletion(self, attempt: Attempt) -> None:
        """Once, as the condition goes on to tell how `finalize` fares."""
        own, obj = self._declared.condition, attempt.latest
        if not own or attempt.key in self._finalizing:
            return
        stored = stored_condition(obj, own)
        # Marking an object for deletion raises its generation.
        is_current = stored and 0 < stored.observed_generation == obj.metadata.generation
        if not (stored and stored.status == "False" and (is_current or stored.reason == _DELETING)):
            try:
                await self._write_status(attempt, None, judge=True)
            except Conflict:
                raise
            except ApiError:  # a status that cannot be written must not hold up the deletion
                pass
            finally:
                attempt.conditions = ()
        self._finalizing.add(attempt.key)
        if attempt.latest is not obj:
            self._refresh(attempt)

    def _refresh(self, attempt: Attempt) -> None:
        """Hand the user's function the version that our own writes made, to guard its writes."""
        attempt.own_generations = 0
        source, latest = self._declared.source, attempt.latest
        assert source is not None
        if type(latest) is source.spec.cls:
            with contextlib.suppress(InvalidObject):
                attempt.object = source.spec.transformed(latest)
                return
        if isinstance(attempt.object, Resource):
            attempt.object = replace(attempt.object, metadata=latest.metadata)

    async def _call(self, handler: Handler, attempt: Attempt) -> None:
        declared, worker = self._declared, attempt.worker
        context = Context(attempt, declared, self._parts)
        # Not always zero: before Python 3.13, a TaskGroup that fails can leave the count raised.
        cancellations = worker.cancelling() if worker else 0
        attempt.is_in_handler = True
        try:
            work: Any = handler(attempt.key if declared.by_key else attempt.object, context)
            if not inspect.isawaitable(work):
                raise UsageError(
                    "a reconciler must be an `async def`: run blocking work with asyncio.to_thread"
                )
            if declared.timeout is not None:
                work = _within(declared.timeout, work, attempt)
            returned = await work
        except asyncio.CancelledError as error:
            if worker is None or worker.cancelling() > cancellations:
                raise
            raise AwaitedCancelled("the reconciler awaited something that was cancelled") from error
        except ExceptionGroup as group:
            if (outcome := _sole_outcome(group)) is None:
                raise
            raise outcome from outcome.__cause__
        finally:
            attempt.is_in_handler = False
        if attempt.interrupted:  # it swallowed the cancellation, and may have skipped its work
            raise Fenced("the reconcile was cancelled")
        if returned is not None:
            raise UsageError(
                f"a reconciler returns nothing, not a {type(returned).__name__}: call "
                "ctx.requeue_after(seconds) to run again, or ctx.set_status(...) to report"
            )

    async def _report_success(self, attempt: Attempt, *, judge: bool) -> None:
        """Usually the same is staged for the same version as last time, and that is soon seen."""
        try:
            staged = encode((attempt.status, attempt.conditions, judge))
        except TypeError:  # writing it will say what is wrong
            staged = b""

        def digest() -> int:
            latest, given = attempt.latest.metadata, (attempt.object or attempt.latest).metadata
            generation = given.generation + attempt.own_generations
            return hash((staged, latest.uid, latest.resource_version, generation))

        if self._reported.get(attempt.key) != digest():
            await self._write_status(attempt, None, judge)
            self._reported[attempt.key] = digest()

    async def _write_status_despite(self, attempt: Attempt, error: Exception) -> None:
        if attempt.latest is None or isinstance(error, Fenced):
            return
        try:
            is_passing = isinstance(error, Conflict | Widening)
            await self._write_status(attempt, error, judge=not is_passing)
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
        """With `judge`, the controller's own condition says how the reconcile ended."""
        own, before = self._declared.condition if judge else None, attempt.latest
        stored = stored_condition(before, own) if own and error else None
        if own and (error or not find_condition(attempt.conditions, own)):
            others = (each for each in attempt.conditions if each.type != own)
            attempt.conditions = (*others, _verdict(own, attempt, error, stored))
        if not (attempt.status or attempt.conditions):
            return
        if await self._status.write(attempt, observed=bool(own)) and own:
            old, new = stored_condition(before, own), find_condition(attempt.conditions, own)
            if new and _is_worth_an_event(old, new, error):
                level = "Normal" if new.status == "True" else "Warning"
                message = new.message or f"{own} is {new.status}"
                self.recorder.record(before, level, new.reason, message)


def _verdict(
    type: str, attempt: Attempt, error: Exception | None, stored: Condition | None
) -> Condition:
    deleting = attempt.latest.metadata.deletion_timestamp is not None
    if error is not None:
        reason = _DELETING if deleting else "ReconcileError"
        return condition_for(type, attempt, error, stored, reason)
    status, reason = ("False", _DELETING) if deleting else ("True", "Reconciled")
    return Condition(type=type, status=status, reason=reason, message="")


def _is_worth_an_event(old: Condition | None, new: Condition, error: Exception | None) -> bool:
    is_new = old is None or (old.status, old.reason) != (new.status, new.reason)
    if new.reason == _DELETING:  # a deletion is news only when it fails
        return error is not None and (is_new or (old is not None and old.message != new.message))
    is_recovery = old is not None and old.status != "True"
    return is_new and (new.status != "True" or is_recovery)


def _sole_outcome(group: ExceptionGroup[Exception]) -> Exception | None:
    """What the reconciler's own tasks all raised, if that is an outcome and not a crash."""
    first: Exception = group
    while isinstance(first, ExceptionGroup):
        first = first.exceptions[0]
    is_outcome = isinstance(first, Blocked | Conflict | Fenced | NotOwned) or explanation_of(first)
    return first if is_outcome and group.split(type(first))[1] is None else None


async def _within(timeout: float, work: Awaitable[Any], attempt: Attempt) -> Any:
    def note_place() -> None:
        attempt.hung_at = awaiting_at(attempt)

    # Just before the cancellation, which unwinds the stack.
    look = asyncio.get_running_loop().call_later(timeout - 0.002, note_place)
    returned = None
    try:
        async with asyncio.timeout(timeout) as deadline:
            returned = await work
    except TimeoutError:
        if not deadline.expired():
            raise
    finally:
        look.cancel()
    # A reconciler that swallows its cancellation and returns has not finished its work either.
    if deadline.expired():
        attempt.timed_out = True
        raise TimeoutError(f"the reconcile took over {timeout:g} s")
    return returned
