"""Follow one controller, and say in plain words where any of its keys stands."""

import heapq
from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import Any

from informers.cache.store import Store
from informers.controller.runner import Runner
from informers.manager.debug.causes import describe_causes
from informers.manager.debug.history import History, Run, run_so_far
from informers.manager.debug.hot_loops import HotLoops
from informers.manager.debug.redaction import safe_text
from informers.manager.debug.shapes import Explanation, Pass, Standing, State
from informers.manager.debug.stacks import await_stack, whereabouts
from informers.objects import Key
from informers.tasks import now

_SLOW = 5.0
Verdict = tuple[State, str]


class Inspector:
    def __init__(self, runner: Runner, elsewhere: Callable[[Runner, Key], str | None]) -> None:
        """`elsewhere` says which replica has a key, if this one does not."""
        self.runner, self._elsewhere = runner, elsewhere
        self.history = History(self._is_busy)
        self.hot_loops = HotLoops(runner)
        runner.observers += [self.history.record, self.hot_loops.record]
        runner.on_gone.append(self.history.forget)

    def standing(self, key: Key) -> Standing:
        state, summary = self._elsewhere_or_running(key) or self._waiting(key) or self._resting(key)
        return Standing(
            controller=self.runner.declared.name,
            key=str(key),
            state=state,
            summary=summary,
            hot_loop=self.hot_loops.verdict(key, now()),
        )

    def explain(self, key: Key) -> Explanation:
        runner, standing, runs = self.runner, self.standing(key), self.history.of(key)
        attempt = runner.running.get(key)
        current = run_so_far(attempt, now()) if attempt else None
        pending = (*runner.causes.get(key, ()), *(attempt.causes_since() if attempt else ()))
        return Explanation(
            **{name: getattr(standing, name) for name in Standing.__struct_fields__},
            attempts=(runs[-1].number if runs else 0) + bool(attempt),
            failures_in_a_row=runs[-1].failures_in_a_row if runs else 0,
            next_run_seconds=runner.queue.inspect(key).due_in,
            next_triggers=describe_causes(pending),
            running=_pass(current) if current else None,
            awaiting=await_stack(attempt) if attempt else [],
            history=[_pass(run) for run in reversed(runs)],
        )

    def needing_attention(self) -> list[Key]:
        """The most pressing first."""
        runner, moment = self.runner, now()
        slow = (each.key for each in runner.unfinished() if moment - each.started > _SLOW)
        parked = (
            key
            for key in runner.gate.parked
            if any(moment - each.since > _SLOW for each in runner.gate.expected.get(key, ()))
        )
        source = runner.declared.source
        misfits = (each.store.misfits for each in source.reflectors.values()) if source else ()
        troubled = filter(self._is_wanted, self.history.troubled)
        keys = chain(slow, self.hot_loops.keys(moment), parked, *misfits, troubled)
        return list(dict.fromkeys(keys))

    def latest(self, count: int) -> Iterator[tuple[float, Key]]:
        """When the latest few reconciles started, and for which keys."""
        pools = (self.history.healthy, self.history.troubled)
        ended = chain(*(islice(reversed(pool.items()), count) for pool in pools))
        starts = {key: runs[-1].started for key, runs in ended}
        starts |= {key: attempt.started for key, attempt in self.runner.running.items()}
        return iter(heapq.nlargest(count, ((start, key) for key, start in starts.items())))

    def _elsewhere_or_running(self, key: Key) -> Verdict | None:
        attempt = self.runner.running.get(key) or self.runner.lingering.get(key)
        if attempt is None:
            where = self._elsewhere(self.runner, key)
            return ("other_replica", where) if where else None
        age = duration(now() - attempt.started)
        return "running", f"It has been running for {age}, and {whereabouts(attempt)}."

    def _waiting(self, key: Key) -> Verdict | None:
        runner, store = self.runner, self._store(key)
        if not runner.workers:
            return "not_started", "The controller has not started, as its caches are not ready yet."
        if store is not None and key in store.misfits:
            reason = safe_text(store.misfits[key].reason)
            return "set_aside", f"It is not reconciled until it or its class is fixed. {reason}"
        unmet = [each for each in runner.gate.expected.get(key, ()) if not each.met()]
        if unmet and key in runner.gate.parked:
            return "awaiting_own_writes", (
                f"It is due, but has waited {duration(now() - unmet[0].since)} for the cache of "
                f"{unmet[0].watch.name} to show its own write: {unmet[0].write.call}."
            )
        caches = (feed.reflectors.get(key.namespace) for feed in runner.namespace_gate.feeds)
        if empty := next((each for each in caches if each and not each.store.synced), None):
            why = f" {safe_text(str(empty.health.failure))}" if empty.health.failure else ""
            return "not_started", f"It waits for the cache of {empty.spec} to be filled.{why}"
        if runner.queue.inspect(key).state == "ready":
            return "queued", (
                f"It is waiting for a worker: {len(runner.running)} of {runner.declared.workers} "
                f"are busy, and the queue holds {len(runner.queue)}."
            )
        return None

    def _resting(self, key: Key) -> Verdict:
        runs, due_in = self.history.of(key), self.runner.queue.inspect(key).due_in
        if not self._is_wanted(key):
            return self._unwanted(key, known=bool(runs))
        if not runs:
            return self._without_history(key, due_in)
        last = runs[-1]
        again = "when something changes" if due_in is None else f"in {duration(due_in)}"
        if last.result == "blocked":
            return "blocked", f"It is blocked, and runs again {again}. {last.error}"
        if last.result == "terminal":
            return "terminal", f"It failed for good, and runs again only {again}. {last.error}"
        if last.error is not None:
            times = "once" if last.failures_in_a_row == 1 else f"{last.failures_in_a_row} times"
            return "backing_off", f"It has failed {times}, and is retried {again}. {last.error}"
        ago = duration(now() - last.started - last.duration)
        state: State = "idle" if due_in is None else "scheduled"
        return state, f"It succeeded {ago} ago, and runs again {again}."

    def _without_history(self, key: Key, due_in: float | None) -> Verdict:
        failing = key in self.runner.retries.troubled
        if due_in is not None and failing:
            return "backing_off", f"It has failed, and is retried in {duration(due_in)}."
        if due_in is not None:
            return "scheduled", f"It runs in {duration(due_in)}."
        if failing:
            return "terminal", "It failed for good, and runs again only when something changes."
        if self._metadata(key) is None:
            return "unknown", "No reconcile of this key is remembered, and none is due."
        filtered = ", or `when=` has never let it through" if self.runner.declared.when else ""
        return "idle", f"Nothing is due. Its last reconcile has left the history{filtered}."

    def _unwanted(self, key: Key, known: bool) -> Verdict:
        source, metadata = self.runner.declared.source, self._metadata(key)
        assert source is not None
        if metadata is not None:
            finalizers = ", ".join(metadata.finalizers or ())
            waits = f" Its deletion waits for the finalizers {finalizers}." if finalizers else ""
            return "deleted", f"It is being deleted, so it is no longer reconciled.{waits}"
        if known:
            return "deleted", "The object was deleted, or no longer matches the informer."
        if source.kind.namespaced and not key.namespace:
            return "unknown", f"The key of a {source.kind.kind} is NAMESPACE/NAME."
        if self._store(key) is None:
            return "unknown", f"The controller does not watch the namespace {key.namespace}."
        return "unknown", f"The cache of {source.spec} has no object of that name."

    def _is_busy(self, key: Key) -> bool:
        return key in self.runner.running or key in self.runner.gate.parked

    def _is_wanted(self, key: Key) -> bool:
        declared = self.runner.declared
        if declared.by_key:
            return True
        strays = self.runner.strays
        metadata = self._metadata(key) or (strays.metadata_of(key) if strays else None)
        return metadata is not None and (
            metadata.deletion_timestamp is None or declared.has_finalizer(metadata)
        )

    def _store(self, key: Key) -> Store | None:
        source = self.runner.declared.source
        reflector = source and source.reflector_for(key.namespace)
        return reflector.store if reflector else None

    def _metadata(self, key: Key) -> Any:
        store = self._store(key)
        return store and store.metadata_of(key)


def duration(seconds: float) -> str:
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 100:
        return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


def _pass(run: Run) -> Pass:
    return Pass(
        started_ago=now() - run.started,
        duration_seconds=run.duration,
        result=run.result,
        triggers=describe_causes(run.causes),
        writes=list(run.writes),
        error=run.error,
        raised_at=run.raised_at,
        reconcile_id=run.id,
    )
