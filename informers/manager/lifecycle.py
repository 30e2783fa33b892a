"""Start a plan's parts in order, and stop them in reverse."""

import asyncio
import contextlib
import logging
from dataclasses import dataclass
from functools import partial

import anyio

from informers.client.scope import write_scope
from informers.cluster import expose_cluster, watches_of
from informers.controller.runner import Runner
from informers.errors import InformersError, StuckWork
from informers.manager.crds import install_crds
from informers.manager.debug.debugger import Debugger
from informers.manager.debug.shapes import Ownership
from informers.manager.debug.stacks import unfinished_work
from informers.manager.liveness import Liveness
from informers.manager.outages import log_outages, report_outages
from informers.manager.plan import Plan
from informers.manager.preflight import patiently, preflight
from informers.manager.replicas.duties import Duties
from informers.manager.replicas.replica import Replica
from informers.manager.settling import flush_events
from informers.objects.secrets import SeenSecrets
from informers.tasks import TaskSet, now, poll
from informers.threads import follow_threads
from workqueue.exposition import expose
from workqueue.queue import metrics_of

log = logging.getLogger("informers.manager")
_TIME_TO_UNWIND = 2.0
"""Seconds for cancelled reconciles and tasks to end."""
_TIME_FOR_LAST_WRITES = 1.5
"""Seconds for the last Events to go out, and for the Leases to be released."""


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
        self.grace_ends = 0.0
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
        follow_threads()
        await self._connect()
        for runner in plan.runners:
            stack.callback(expose(plan.registry, metrics_of(runner.queue)))
        debugger = await stack.enter_async_context(Debugger(plan, self).running())
        if self.settings.listen is not None:
            await self._serve(self.settings.listen, debugger)
        for check in plan.checks:
            await patiently(check.function)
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
                self._user_tasks.spawn(task.run(), task.name)
        if self._replica is not None:
            await self._replica.start(stack)
        self.started = True

    async def stop(self) -> None:
        self.stopping = True
        self.should_stop.set()
        self.grace_ends = now() + self.settings.grace_period
        with anyio.CancelScope(shield=True):
            async with self._stack:
                try:
                    await self._drain()
                finally:
                    if self._replica is not None:
                        await self._replica.election.close()
                        await self._replica.duties.close()
                    for tasks in (self._workers, self._user_tasks):
                        await tasks.close(0 if self._unfinished() else _TIME_TO_UNWIND)
                    await self._support.close(_TIME_TO_UNWIND)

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
        self._support.spawn(runner.taken_names.run(), f"{name} taken names")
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

    async def _drain(self) -> None:
        """Let running work finish, cancel what is left, and release the Leases once it is gone."""
        runners, hurry = self.plan.runners, self.out_of_patience.is_set
        for runner in runners:
            runner.stop_taking_keys()
        resigning = self._support.spawn(self._resign(), "resign")
        await poll(lambda: hurry() or not any(r.unfinished() for r in runners), self.grace_ends)
        for runner, attempt in [(r, attempt) for r in runners for attempt in r.unfinished()]:
            if runner.interrupt(attempt):
                age = now() - attempt.started
                log.warning("still running after %.0f s: cancelling", age, extra=attempt.log_fields)
        self._user_tasks.cancel()
        if self._replica is not None:
            self._replica.duties.cancel_leader_tasks()
        unwound = now() + _TIME_TO_UNWIND
        await poll(lambda: hurry() or not self._unfinished(), self.grace_ends)
        await poll(lambda: isinstance(self.failure, StuckWork) or not self._unfinished(), unwound)
        if stuck := self._unfinished():
            if not isinstance(self.failure, StuckWork):
                self._fail("stop", StuckWork(f"cannot stop {'; '.join(stuck)}"))
            return
        last_writes = now() + _TIME_FOR_LAST_WRITES
        await flush_events(self.plan, _TIME_FOR_LAST_WRITES)
        await poll(lambda: hurry() or resigning.done(), self.grace_ends)
        await poll(resigning.done, last_writes)

    def _unfinished(self) -> list[str]:
        attempts = [each for runner in self.plan.runners for each in runner.unfinished()]
        return unfinished_work(attempts, self.plan.tasks)

    def _fail(self, name: str, error: BaseException) -> None:
        if isinstance(error, StuckWork):
            log.error("%s", error)
            self.out_of_patience.set()  # another replica may be about to take over
        else:
            seen = next((t.secrets for t in self.plan.tasks if t.name == name), SeenSecrets())
            details = None if isinstance(error, InformersError) else error
            seen.log(log, logging.ERROR, f"stopping, as the task {name!r} failed: {error}", details)
        if self.failure is None or isinstance(error, StuckWork):
            self.failure, self._failed_task = error, name
        self.should_stop.set()
