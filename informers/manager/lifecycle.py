"""Start a plan's parts in order, and stop them in reverse."""

import asyncio
import contextlib
import logging
from dataclasses import dataclass
from functools import partial
from typing import Any

import anyio

from informers.client.scope import write_scope
from informers.cluster import expose_cluster, watches_of
from informers.controller.runner import Runner
from informers.errors import InformersError
from informers.manager.crds import install_crds
from informers.manager.debug.debugger import Debugger
from informers.manager.debug.shapes import Ownership
from informers.manager.liveness import Liveness
from informers.manager.outages import log_outages, report_outages
from informers.manager.plan import BackgroundTask, Plan
from informers.manager.preflight import patiently, preflight
from informers.manager.replicas.duties import Duties
from informers.manager.replicas.replica import Replica
from informers.manager.settling import flush_events
from informers.tasks import TaskSet, now
from workqueue.exposition import expose
from workqueue.queue import metrics_of

log = logging.getLogger("informers.manager")
_LAST_WORDS = 2.0
"""Seconds for cancelled reconciles to unwind, and then for the last Events to go out."""


@dataclass(frozen=True, kw_only=True)
class Settings:
    listen: str | None
    open_debug: bool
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
        self.started = self.stopping = False
        self._failed_task = ""
        self._liveness = Liveness(plan)
        self._stack = contextlib.AsyncExitStack()
        self._workers = TaskSet(self._fail)
        self._user_tasks = TaskSet(self._fail)
        self._support = TaskSet(self._fail)
        self._replica: Replica | None = None

    async def start(self) -> None:
        """Returns once the main cluster's informers are synced and its controllers at work."""
        plan, stack = self.plan, self._stack
        await self._connect()
        for runner in plan.runners:
            stack.callback(expose(plan.registry, metrics_of(runner.queue)))
        debugger = await stack.enter_async_context(Debugger(plan, self).running())
        if self.settings.listen is not None:
            await self._serve(self.settings.listen, debugger)
        for check in plan.checks:
            await patiently(check.run)
        if self.settings.preflight:
            await preflight(plan, installing=self.settings.install_crds)
        if self.settings.install_crds:
            crds = list(plan.crds.values())
            await install_crds(plan.cluster, crds, narrow=self.settings.allow_narrowing)
        if terms := plan.terms():  # before the informers start, as shards narrow some
            duties = Duties(plan, terms, self.settings.grace_period, self._add_worker, self._fail)
            self._replica = Replica(plan, terms, duties, self._fail)
        for informer, feed in zip(plan.informers, plan.feeds, strict=True):
            feed.start()
            stack.push_async_exit(informer)
        stack.callback(expose(plan.registry, partial(report_outages, plan)))
        self._support.spawn(log_outages(plan), "outages")
        for informer, feed in zip(plan.informers, plan.feeds, strict=True):
            if plan.cluster_of(feed) is plan.cluster:
                await feed.wait_until_synced(informer._sync_timeout)
        for runner in plan.runners:
            stack.callback(expose(plan.registry, runner.report))
            stack.callback(runner.gate.close)
            if all(feed.synced for feed in plan.feeds_for(runner)):
                await self._launch(runner)
            else:  # a cluster that is away stalls only the controllers that use it
                self._support.spawn(self._launch(runner), f"start {runner.declared.name}")
        for task in plan.tasks:
            if self._replica is None or not task.leader_only:
                self._user_tasks.spawn(_run(task), task.name)
        if self._replica is not None:
            await self._replica.start(stack)
        self.started = True

    async def stop(self) -> None:
        self.stopping = True
        self.should_stop.set()
        with anyio.CancelScope(shield=True):
            async with self._stack:
                try:
                    for runner in self.plan.runners:
                        runner.stop_taking_keys()
                    deadline = now() + self.settings.grace_period
                    resigning = self._support.spawn(self._resign(), "resign")
                    await self._drain(deadline)
                    for task in await self._user_tasks.close(max(deadline - now(), _LAST_WORDS)):
                        log.error("the task %r ignores its cancellation", task.get_name())
                    await flush_events(self.plan, _LAST_WORDS)
                    await self._wait_patiently(resigning, deadline)
                    await asyncio.wait([resigning], timeout=_LAST_WORDS)
                finally:
                    if self._replica is not None:
                        await self._replica.election.close()
                        await self._replica.duties.close(_LAST_WORDS)
                    for tasks in (self._workers, self._user_tasks, self._support):
                        await tasks.close(_LAST_WORDS)

    @property
    def is_leader(self) -> bool:
        return self._replica.duties.leading if self._replica else self.plan.lease is None

    def ownership(self) -> Ownership | None:
        return None if self._replica is None else self._replica.describe()

    async def until_prepared(self) -> None:
        """Returns once the keys of every Lease that has been acquired are queued."""
        if self._replica is not None:
            await self._replica.duties.until_prepared()

    def unready(self) -> list[str]:
        if self.should_stop.is_set():
            return ["stopping"]
        feeds = self.plan.feeds_on(self.plan.cluster)
        problems = [f"{feed.spec}: {why}" for feed in feeds if (why := feed.problem())]
        return list(dict.fromkeys(problems)) or ([] if self.started else ["starting"])

    def unhealthy(self) -> list[str]:
        """Only what a restart could cure, so never that the API server is down."""
        problems = [f"the task {self._failed_task!r} has failed"] if self.failure else []
        return problems + self._liveness.problems()

    async def _connect(self) -> None:
        for cluster in self.plan.clusters:
            if watches_of(cluster).transport is None:
                # An attached cluster's credential plugin may fail or hang: that is an outage.
                await cluster._open(log_in=cluster is self.plan.cluster)
                self._stack.push_async_exit(cluster)
            self._stack.callback(expose_cluster(cluster, self.plan.registry))

    async def _serve(self, listen: str, debugger: Debugger) -> None:
        from informers.manager import server  # aiohttp's server costs memory that few need
        from informers.manager.debug.routes import debug_routes

        routes = {
            "/metrics": server.metrics(self.plan.registry),
            "/healthz": server.probe(self.unhealthy),
            "/readyz": server.probe(self.unready),
            **debug_routes(debugger, is_open=self.settings.open_debug),
        }
        serving = server.serving(listen, self.plan.registry, routes)
        self.url = await self._stack.enter_async_context(serving)
        log.info("serving metrics and probes at %s, and a debug page under /debug/", self.url)

    async def _launch(self, runner: Runner) -> None:
        name = runner.declared.name
        for feed in self.plan.feeds_for(runner):
            await feed.progress.until(lambda: feed.synced)  # noqa: B023
        await runner.subscribe()
        self._support.spawn(self._record_events(runner), f"{name} events")
        for number in range(runner.declared.workers):
            self._add_worker(runner, f"{name} worker {number}")
        if self._replica is not None:
            self._replica.duties.launched(runner)
        log.info("started", extra={"controller": name})

    def _add_worker(self, runner: Runner, name: str) -> None:
        if not self.stopping:
            self._workers.spawn(runner.work(), name)

    async def _record_events(self, runner: Runner) -> None:
        if self._replica is not None:
            write_scope.set(self._replica.duties.event_fence)
        await runner.recorder.run()

    async def _resign(self) -> None:
        if self._replica is not None:
            await self._replica.election.resign()

    async def _wait_patiently(self, work: "asyncio.Task[Any]", deadline: float) -> None:
        """Until it is done, the deadline has passed or a second signal has come."""
        impatience = self._support.spawn(self.out_of_patience.wait(), "second signal")
        ends = [work, impatience]
        await asyncio.wait(ends, timeout=deadline - now(), return_when=asyncio.FIRST_COMPLETED)

    async def _drain(self, deadline: float) -> None:
        """Let running reconciles finish, until the deadline or a second signal."""
        await self._wait_patiently(self._support.spawn(self._until_idle(), "drain"), deadline)
        for runner in self.plan.runners:
            for attempt in runner.running.values():
                age = now() - attempt.started
                log.warning("still running after %.0f s: cancelling", age, extra=attempt.log_fields)
        for task in await self._workers.close(_LAST_WORDS):
            log.error("%s ignores its cancellation", task.get_name())

    async def _until_idle(self) -> None:
        for runner in self.plan.runners:
            await runner.finished.until(lambda: not runner.running)  # noqa: B023

    def _fail(self, task: str, error: BaseException) -> None:
        details = None if isinstance(error, InformersError) else error
        log.error("stopping, as the task %r failed: %s", task, error, exc_info=details)
        if self.failure is None:
            self.failure, self._failed_task = error, task
        self.should_stop.set()


async def _run(task: BackgroundTask) -> None:
    await task.run()
