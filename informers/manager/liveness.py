"""Find core tasks that have died or are stuck: what a restart would cure."""

from collections.abc import Iterator

from informers.cache.watches import Watch
from informers.cluster import watches_of
from informers.controller.runner import Runner
from informers.manager.plan import Plan
from informers.tasks import now

STUCK_AFTER = 15 * 60.0
"""Longer than any deadline or backoff of a watch."""
OVERDUE_AFTER = 60.0


class Liveness:
    """It compares each look with the last, so it costs nothing unless a probe asks."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._progress: dict[int, tuple[object, float]] = {}
        self._server_trouble = float("-inf")

    def problems(self) -> list[str]:
        watches = [watch for cluster in self._plan.clusters for watch in watches_of(cluster)]
        self._progress = {id(watch): self._latest_progress(watch) for watch in watches}
        if any(watch.reflector.health.failure for watch in watches):
            self._server_trouble = now()
        problems = [problem for watch in watches for problem in self._of_watch(watch)]
        return problems + [each for runner in self._plan.runners for each in self._of(runner)]

    def _latest_progress(self, watch: Watch) -> tuple[object, float]:
        """A failed attempt counts: the watch is doing its job."""
        health, store = watch.reflector.health, watch.reflector.store
        mark = health.lists.total(), health.restarts.total(), store.resource_version
        earlier = self._progress.get(id(watch))
        return earlier if earlier and earlier[0] == mark else (mark, now())

    def _of_watch(self, watch: Watch) -> Iterator[str]:
        still = now() - self._progress[id(watch)][1]
        if watch.task.done():
            yield f"the watch of {watch.name} has died"
        elif still > STUCK_AFTER + 1.1 * watch.reflector.spec.poll_interval:
            yield f"the watch of {watch.name} has neither advanced nor failed for {still:.0f} s"

    def _of(self, runner: Runner) -> Iterator[str]:
        declared = runner.declared
        ages = [now() - attempt.started for attempt in runner.running.values()]
        if lost := runner.workers_lost():
            yield f"{lost} of the {declared.workers} workers of {declared.name} died"
        if declared.timeout is not None:
            oldest = min((attempt.started for attempt in runner.unfinished()), default=now())
            if now() - oldest > declared.timeout + OVERDUE_AFTER:
                yield f"a reconcile of {declared.name} ignores its timeout"
        elif len(ages) == declared.workers and len(runner.queue):
            # Reconciles may be waiting for the API server, so time without it does not count.
            held = min(*ages, now() - self._server_trouble)
            if held > STUCK_AFTER:
                yield (
                    f"keys wait while every worker of {declared.name} has been in one reconcile "
                    f"for {held:.0f} s: if that is expected, give the controller a longer timeout="
                )
