"""What `/readyz` and `/healthz` answer."""

from collections.abc import Callable, Iterable, Iterator

from informers.cache.watches import WatchStatus
from informers.controller.runner import Runner
from informers.install.plan import Plan
from informers.shutdown import Shutdown
from informers.tasks import now

STUCK_AFTER = 15 * 60.0
"""Longer than any deadline or backoff of a watch."""
OVERDUE_AFTER = 60.0


class Probes:
    """Each look is compared with the last, so nothing is spent unless a probe asks."""

    def __init__(self, plan: Plan, runners: Iterable[Runner], shutdown: Shutdown) -> None:
        self._plan, self._runners, self._shutdown = plan, runners, shutdown
        self.has_started = False
        self._is_ready_anyway: Callable[[], bool] = lambda: False
        self._progress: dict[tuple[str, str], tuple[object, float]] = {}
        self._last_server_trouble = float("-inf")

    def note_started(self) -> None:
        self.has_started = True

    def count_as_ready_when(self, test: Callable[[], bool]) -> None:
        """While `test` passes, the state of the caches does not make this replica unready."""
        self._is_ready_anyway = test

    def unready(self) -> list[str]:
        if self._shutdown.requested.is_set():
            return ["stopping"]
        if opening := next((each.name for each in self._plan.lifespans if not each.held), None):
            return [f"the lifespan {opening!r} is opening"]
        if self._is_ready_anyway():
            return []
        caches = self._plan.caches_on(self._plan.cluster)
        problems = [f"{cache.spec}: {why}" for cache in caches if (why := cache.problem())]
        return list(dict.fromkeys(problems)) or ([] if self.has_started else ["starting"])

    def unhealthy(self) -> list[str]:
        """Only what a restart could cure, so never that the API server is down."""
        failed, earlier, self._progress = self._shutdown.failed_task, self._progress, {}
        problems = [f"the task {failed!r} has failed"] if self._shutdown.failure else []
        for cluster in self._plan.clusters:
            for watch in cluster.connection.watches.statuses():
                progress, since = earlier.get((cluster.name, watch.name), (None, 0))
                since = since if progress == watch.progress else now()
                self._progress[cluster.name, watch.name] = watch.progress, since
                problems += self._of_watch(watch, now() - since)
        return problems + [each for runner in self._runners for each in self._of_runner(runner)]

    def _of_watch(self, watch: WatchStatus, still_for: float) -> Iterator[str]:
        if watch.failure:
            self._last_server_trouble = now()
        if watch.has_died:
            yield f"the watch of {watch.name} has died"
        elif still_for > STUCK_AFTER + 1.1 * watch.poll_interval:
            yield f"the watch of {watch.name} has neither advanced nor failed for {still_for:.0f} s"

    def _of_runner(self, runner: Runner) -> Iterator[str]:
        declared, summary = runner.declared, runner.summary()
        ages = [now() - attempt.started for attempt in summary.attempts]
        if lost := summary.workers_lost:
            yield f"{lost} of the {declared.workers} workers of {declared.name} died"
        if declared.timeout is not None:
            if max(ages, default=0) > declared.timeout + OVERDUE_AFTER:
                yield f"a reconcile of {declared.name} ignores its timeout"
        elif summary.running == declared.workers and summary.ready and not declared.is_daemon:
            # Reconciles may be waiting for the API server, so time without it does not count.
            held = min(*ages, now() - self._last_server_trouble)
            if held > STUCK_AFTER:
                yield (
                    f"keys wait while every worker of {declared.name} has been in one reconcile "
                    f"for {held:.0f} s: if that is expected, give the controller a longer timeout="
                )
