"""Start a plan's parts in order, and stop them in reverse."""

import asyncio
import contextlib
import logging
from dataclasses import dataclass

import anyio

from informers.cache.feed import Feed
from informers.cluster import expose_cluster, watches_of
from informers.controller.runner import Runner
from informers.errors import InformersError
from informers.manager.crds import install_crds
from informers.manager.plan import BackgroundTask, Plan
from informers.manager.preflight import preflight
from informers.tasks import TaskSet, now
from workqueue.exposition import expose

log = logging.getLogger("informers.manager")
_LAST_WORDS = 2.0
"""Seconds for cancelled reconciles to unwind, and then for the last Events to go out."""


@dataclass(frozen=True, kw_only=True)
class Settings:
    listen: str | None
    install_crds: bool
    allow_narrowing: bool
    preflight: bool
    grace_period: float


class Lifecycle:
    def __init__(self, plan: Plan, settings: Settings) -> None:
        self.plan, self.settings = plan, settings
        self.url: str | None = None
        self.failure: BaseException | None = None
        self.should_stop = asyncio.Event()
        self.out_of_patience = asyncio.Event()
        self._started = self.stopping = False
        self._failed_task = ""
        self._stack = contextlib.AsyncExitStack()
        self._workers = TaskSet(self._fail)
        self._user_tasks = TaskSet(self._fail)
        self._support = TaskSet(self._fail)

    async def start(self) -> None:
        """Returns once the main cluster's informers are synced and its controllers at work."""
        plan, stack = self.plan, self._stack
        await self._connect()
        if self.settings.listen is not None:
            await self._serve(self.settings.listen)
        if self.settings.preflight:
            await preflight(plan, installing=self.settings.install_crds)
        if self.settings.install_crds:
            crds = list(plan.crds.values())
            await install_crds(plan.cluster, crds, narrow=self.settings.allow_narrowing)
        for informer, feed in zip(plan.informers, plan.feeds, strict=True):
            feed.start()
            stack.push_async_exit(informer)
        for informer, feed in zip(plan.informers, plan.feeds, strict=True):
            if plan.cluster_of(feed) is plan.cluster:
                await feed.wait_until_synced(informer._sync_timeout)
        for runner in plan.runners:
            stack.callback(expose(plan.registry, runner.report))
            stack.callback(runner.gate.close)
            if all(feed.synced for feed in self._feeds_of(runner)):
                await self._launch(runner)
            else:  # a cluster that is away stalls only the controllers that use it
                self._support.spawn(self._launch(runner), f"start {runner.declared.name}")
        for task in plan.tasks:
            self._user_tasks.spawn(_run(task), task.name)
        self._started = True

    async def stop(self) -> None:
        self.stopping = True
        self.should_stop.set()
        with anyio.CancelScope(shield=True):
            async with self._stack:
                try:
                    for runner in self.plan.runners:
                        runner.stop_taking_keys()
                    deadline = now() + self.settings.grace_period
                    await self._drain(deadline)
                    for task in await self._user_tasks.close(max(deadline - now(), _LAST_WORDS)):
                        log.error("the task %r ignores its cancellation", task.get_name())
                    await self._flush_events()
                finally:
                    for tasks in (self._workers, self._user_tasks, self._support):
                        await tasks.close(_LAST_WORDS)

    def unready(self) -> list[str]:
        if self.should_stop.is_set():
            return ["stopping"]
        feeds = self.plan.feeds_on(self.plan.cluster)
        problems = [f"{feed.spec}: {why}" for feed in feeds if (why := feed.problem())]
        return list(dict.fromkeys(problems)) or ([] if self._started else ["starting"])

    def unhealthy(self) -> list[str]:
        """Only what a restart could cure, so never that the API server is down."""
        problems = [f"the task {self._failed_task!r} has failed"] if self.failure else []
        for cluster in self.plan.clusters:
            dead = (watch for watch in watches_of(cluster) if watch.task.done())
            problems += [f"the watch of {watch.name} has died" for watch in dead]
        return problems

    async def _connect(self) -> None:
        for cluster in self.plan.clusters:
            if watches_of(cluster).transport is None:
                await self._stack.enter_async_context(cluster)
            self._stack.callback(expose_cluster(cluster, self.plan.registry))

    async def _serve(self, listen: str) -> None:
        from informers.manager import server  # aiohttp's server costs memory that few need

        routes = {
            "/metrics": server.metrics(self.plan.registry),
            "/healthz": server.probe(self.unhealthy),
            "/readyz": server.probe(self.unready),
        }
        serving = server.serving(listen, self.plan.registry, routes)
        self.url = await self._stack.enter_async_context(serving)
        log.info("serving metrics and probes at %s", self.url)

    def _feeds_of(self, runner: Runner) -> list[Feed]:
        """A reconciler may read any informer, so it waits for all on the clusters it uses."""
        used = {runner.declared.cluster, *map(self.plan.cluster_of, runner.declared.feeds)}
        return [feed for cluster in used for feed in self.plan.feeds_on(cluster)]

    async def _launch(self, runner: Runner) -> None:
        name = runner.declared.name
        for feed in self._feeds_of(runner):
            await feed.progress.until(lambda: feed.synced)  # noqa: B023
        await runner.subscribe()
        self._support.spawn(runner.recorder.run(), f"{name} events")
        for number in range(runner.declared.workers):
            self._workers.spawn(runner.work(), f"{name} worker {number}")
        log.info("started", extra={"controller": name})

    async def _drain(self, deadline: float) -> None:
        """Let running reconciles finish, until the deadline or a second signal."""
        waiting = TaskSet()
        ends = [
            waiting.spawn(self._until_idle(), "drain"),
            waiting.spawn(self.out_of_patience.wait(), "second signal"),
        ]
        try:
            await asyncio.wait(ends, timeout=deadline - now(), return_when=asyncio.FIRST_COMPLETED)
        finally:
            await waiting.close()
        for runner in self.plan.runners:
            for attempt in runner.running.values():
                age = now() - attempt.started
                log.warning("still running after %.0f s: cancelling", age, extra=attempt.log_fields)
        for task in await self._workers.close(_LAST_WORDS):
            log.error("%s ignores its cancellation", task.get_name())

    async def _until_idle(self) -> None:
        for runner in self.plan.runners:
            await runner.finished.until(lambda: not runner.running)  # noqa: B023

    async def _flush_events(self) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_LAST_WORDS):
                for recorder in (runner.recorder for runner in self.plan.runners):
                    await recorder.changed.until(lambda: not recorder.unsent)  # noqa: B023

    def _fail(self, task: str, error: BaseException) -> None:
        details = None if isinstance(error, InformersError) else error
        log.error("stopping, as the task %r failed: %s", task, error, exc_info=details)
        if self.failure is None:
            self.failure, self._failed_task = error, task
        self.should_stop.set()


async def _run(task: BackgroundTask) -> None:
    await task.run()
