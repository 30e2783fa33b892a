"""Say in plain words where any key of one controller stands."""

import heapq
import logging
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any

from informers.controller.lifespans import DeclaredLifespan
from informers.controller.metrics import ReconcileMetrics
from informers.controller.observing import KeyStatus
from informers.controller.runner import Runner
from informers.controller.stacks import await_stack, whereabouts
from informers.coordination.ownership import shard_of
from informers.coordination.replica import Replica
from informers.debug.charts import Chart
from informers.debug.describing import Reminders, describe_causes, duration, safe_text
from informers.debug.history import TROUBLED_KEYS_KEPT, History, Run, run_so_far
from informers.debug.hot_loops import HotLoops
from informers.debug.shapes import ControllerState, Explanation, Pass, Standing, State
from informers.debug.troubles import Trouble
from informers.objects import Key
from informers.objects.metadata import owner_uid
from informers.tasks import now

log = logging.getLogger("informers.controller")
_SLOW, _HUNG = 5.0, 30.0
_CHILDREN_SHOWN = 100
Verdict = tuple[State, str]


class Inspector:
    def __init__(
        self,
        runner: Runner,
        history: History,
        hot_loops: HotLoops,
        metrics: ReconcileMetrics,
        replica: Replica,
        lifespans: Sequence[DeclaredLifespan],
    ) -> None:
        self._lifespans, self._chart = lifespans, Chart(metrics)
        self.runner, self.hot_loops = runner, hot_loops
        self._declared, self._history, self._metrics = runner.declared, history, metrics
        self._replica, self._reminders = replica, Reminders()

    def state(self) -> ControllerState:
        declared, summary = self._declared, self.runner.summary()
        return ControllerState(
            name=declared.name,
            kind=declared.source.kind.kind if declared.source else None,
            workers=summary.running if declared.is_daemon else declared.workers,
            running=summary.running,
            queued=summary.ready,
            delayed=summary.delayed,
            awaiting_own_writes=len(summary.awaiting_writes),
            reconciles=sum(self._metrics.results.values()),
            errors=self._metrics.results["error"],
            steps=self._chart.steps(summary.ready),
        )

    def standing(self, key: Key) -> Standing:
        status = self.runner.status(key)
        state, summary = self._active(key, status) or self._resting(key, status)
        if status.watches:
            summary += safe_text(f" It watches {', '.join(status.watches)}.")
        hot_loop = self.hot_loops.verdict(key, now())
        return Standing(self._declared.name, str(key), state, summary, hot_loop)

    def explain(self, key: Key) -> Explanation:
        status, standing, runs = self.runner.status(key), self.standing(key), self._history.of(key)
        running = status.attempt if status.attempt and status.attempt.result == "running" else None
        children = self._children(status.metadata) if status.metadata else ()
        return Explanation(
            **{name: getattr(standing, name) for name in Standing.__struct_fields__},
            attempts=(runs[-1].number if runs else 0) + bool(running),
            failures_in_a_row=runs[-1].failures_in_a_row if runs else 0,
            next_run_seconds=status.due_in,
            next_triggers=describe_causes(status.causes),
            running=_pass(run_so_far(running, now())) if running else None,
            awaiting=await_stack(running) if running else [],
            history=[_pass(run) for run in reversed(runs)],
            children=heapq.nsmallest(_CHILDREN_SHOWN, set(children)),
        )

    def troubles(self) -> list[Trouble]:
        summary, source, moment = self.runner.summary(), self._declared.source, now()
        found = dict[Key, Trouble]()

        def add(key: Key, state: str, cause: str, details: str = "") -> None:
            found.setdefault(key, Trouble(state, self._declared.name, cause, key, details))

        for attempt in summary.attempts:
            if moment - attempt.started > _SLOW:
                add(attempt.key, "running", f"Slow, and {whereabouts(attempt)}")
        for key in self.hot_loops.keys(moment):
            add(key, "hot_loop", (self.hot_loops.verdict(key, moment) or "").partition(" of ")[0])
        for key, since in summary.awaiting_writes.items():
            if moment - since > _SLOW:
                add(key, "awaiting_own_writes", "The cache is slow to show a write")
        for key in source.misfits() if source else ():
            add(key, "set_aside", "The object does not fit its class")
        for key, run in self._history.failing():
            if self.runner.status(key).is_wanted:
                state = run.result if run.result in ("blocked", "terminal") else "backing_off"
                add(key, state, run.cause, run.error or "")
        return list(found.values())

    @property
    def has_forgotten_failures(self) -> bool:
        return len(self._history.troubled) >= TROUBLED_KEYS_KEPT

    def keys_with(self, text: str) -> Iterator[Key]:
        source, history, text = self._declared.source, self._history, text.lower()
        known = chain(source.keys() if source else (), history.troubled, history.healthy)
        running = (attempt.key for attempt in self.runner.summary().attempts)
        return (key for key in chain(running, known) if text in str(key).lower())

    def end_step(self) -> None:
        self._chart.end_step(self.runner.summary().ready)

    def _children(self, owner: Any) -> Iterator[str]:
        for cache in (*self._declared.owns, *(each for each, _ in self._declared.owns_elsewhere)):
            every = cache.keys()
            keys = (key for key in every if owner_uid(cache.metadata_of(key)) == owner.uid)
            yield from (f"{cache.kind.kind} {key}" for key in keys)

    def latest(self, count: int) -> Iterator[tuple[float, Key]]:
        """When the latest few reconciles started, and for which keys."""
        pools = (self._history.healthy, self._history.troubled)
        ended = chain(*(islice(reversed(pool.items()), count) for pool in pools))
        starts = {key: runs[-1].started for key, runs in ended}
        starts |= {attempt.key: attempt.started for attempt in self.runner.summary().attempts}
        return iter(heapq.nlargest(count, ((start, key) for key, start in starts.items())))

    def warn_of_hangs(self) -> None:
        summary = self.runner.summary()
        what = "cancelled daemon" if self._declared.is_daemon else "reconcile"
        for attempt in summary.attempts:
            age = now() - attempt.started
            # A longer `timeout=` says that long reconciles are expected, unless keys wait for them.
            is_expected = age < (self._declared.timeout or 0) and not summary.ready
            if age > _HUNG and not is_expected and self._reminders.due(str(attempt.key), now()):
                log.warning(
                    "the %s of %s has not ended after %.0f s, and %s; %d keys are queued",
                    *(what, attempt.key, age, whereabouts(attempt), summary.ready),
                    extra=attempt.log_fields,
                )

    def _active(self, key: Key, status: KeyStatus) -> Verdict | None:
        """The key is running, or something keeps it from running."""
        if attempt := status.attempt:
            age = duration(now() - attempt.started)
            return "running", f"It has been running for {age}, and {whereabouts(attempt)}."
        if opening := next((each.name for each in self._lifespans if not each.held), None):
            return "not_started", safe_text(f"It waits for the lifespan {opening!r} to open.")
        if not status.is_owned:
            return "other_replica", self._whose(key)
        summary = self.runner.summary()
        if not summary.has_started:
            return "not_started", "The controller has not started, as its caches are not ready yet."
        if status.misfit:
            reason = safe_text(status.misfit)
            return "set_aside", f"It is not reconciled until it or its class is fixed. {reason}"
        if unmet := status.awaited_write:
            return "awaiting_own_writes", (
                f"It is due, but has waited {duration(now() - unmet.since)} for the cache of "
                f"{unmet.watch} to show its own write: {unmet.write.call}."
            )
        if status.awaited_cache:
            return "not_started", safe_text(f"It waits for {status.awaited_cache}")
        if status.awaited_daemon:
            return "queued", f"It is finalized once its daemon {status.awaited_daemon} has ended."
        if status.is_ready:
            return "queued", (
                f"It is waiting for a worker: {summary.running} of {self._declared.workers} "
                f"are busy, and the queue holds {summary.ready}."
            )
        return None

    def _whose(self, key: Key) -> str:
        election = self._replica.status()
        assert election is not None
        holder, what = election.leader, f"the Lease {election.lease}"
        if election.shards and self._declared.caches:
            shard = shard_of(key, len(election.shards))
            holder, what = election.shards[shard].holder, f"its shard, {shard}"
        if holder == election.identity:
            return f"This replica is taking over, or handing over, {what}."
        if not holder:
            return f"It waits for a replica to take {what}."
        return safe_text(f"Ask the replica {holder}, which holds {what}.")

    def _resting(self, key: Key, status: KeyStatus) -> Verdict:
        runs, due_in = self._history.of(key), status.due_in
        if not status.is_wanted:
            return self._unwanted(key, status, known=bool(runs))
        if not runs:
            return self._without_history(status)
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
        if self._declared.is_daemon and due_in is None:
            return state, f"It ended {ago} ago, and starts again with the next generation."
        return state, f"It succeeded {ago} ago, and runs again {again}."

    def _without_history(self, status: KeyStatus) -> Verdict:
        if status.due_in is not None and status.is_failing:
            return "backing_off", f"It has failed, and is retried in {duration(status.due_in)}."
        if status.due_in is not None:
            return "scheduled", f"It runs in {duration(status.due_in)}."
        if status.is_failing:
            return "terminal", "It failed for good, and runs again only when something changes."
        if status.metadata is None:
            return "unknown", "No reconcile of this key is remembered, and none is due."
        filtered = ", or `when=` has never let it through" if self._declared.when else ""
        return "idle", f"Nothing is due. Its last reconcile has left the history{filtered}."

    def _unwanted(self, key: Key, status: KeyStatus, known: bool) -> Verdict:
        source = self._declared.source
        assert source is not None
        if status.metadata is not None:
            finalizers = ", ".join(status.metadata.finalizers or ())
            waits = f" Its deletion waits for the finalizers {finalizers}." if finalizers else ""
            return "deleted", f"It is being deleted, so it is no longer reconciled.{waits}"
        if known:
            return "deleted", "The object was deleted, or no longer matches the informer."
        if source.kind.namespaced and not key.namespace:
            return "unknown", f"The key of a {source.kind.kind} is NAMESPACE/NAME."
        if not source.covers(key.namespace):
            return "unknown", f"The controller does not watch the namespace {key.namespace}."
        return "unknown", f"The cache of {source.spec} has no object of that name."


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
        repeats=run.repeats,
        changed=list(run.changed),
        chain=list(run.chain),
    )
