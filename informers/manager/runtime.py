"""Start a manager's components in order, and stop them in reverse."""

import asyncio
import contextlib
import logging
import signal
import threading
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any

from informers.cache.cache import Cache, catch_up
from informers.cleanup import finish
from informers.controller.attempt import current_attempt
from informers.controller.daemons import DaemonRunner
from informers.controller.metrics import DaemonMetrics, ReconcileMetrics
from informers.controller.runner import Runner
from informers.controller.shares import share_of
from informers.controller.tasks import TaskRunner, in_leader_task
from informers.controller.triggers import Cause
from informers.coordination.ownership import Alone, every_key
from informers.coordination.replica import ElectedReplica, Replica
from informers.debug.debugger import Debugger
from informers.debug.history import History
from informers.debug.hot_loops import HotLoops
from informers.debug.inspector import Inspector
from informers.install.plan import Plan
from informers.install.preflight import preflight, with_retries
from informers.manager.open_files import check_watches_fit
from informers.manager.outages import reporting_outages
from informers.manager.probes import Probes
from informers.manager.telemetry import Telemetry
from informers.objects import Key
from informers.objects.secrets import secret_settings
from informers.shutdown import Shutdown
from informers.tasks import TaskSet, poll, stop
from informers.threads import follow_threads
from workqueue.exposition import Report, expose

if TYPE_CHECKING:
    from informers.manager.webhooks import WebhookRunner

log = logging.getLogger("informers.manager")
Component = AbstractAsyncContextManager[Any]

# Seconds after the grace period by which cancelled work must have ended.
_RECONCILES_END_BY, _TASKS_END_BY = 2.0, 2.5


@dataclass(frozen=True, kw_only=True)
class Options:
    listen: str | None
    open_debug: bool
    install_crds: bool
    allow_narrowing: bool
    preflight: bool
    owns_the_process: bool


class Runtime:
    def __init__(self, plan: Plan, options: Options, shutdown: Shutdown) -> None:
        self._plan, self._options, self._shutdown = plan, options, shutdown
        self._stack = AsyncExitStack()
        self._telemetry = Telemetry(owns_the_process=options.owns_the_process)
        self.url: str | None = None
        self.replica: Replica | None = None
        self.runners: dict[str, Runner] = {}
        self.probes = Probes(plan, self.runners.values(), shutdown)
        self._enqueued_early: dict[tuple[str, Key], None] = {}
        self._warned_of_enqueue: set[str] = set()

    def _components(self) -> Iterator[Component]:
        """Each is started before the next is built, and may rely on those above it."""
        plan, shutdown = self._plan, self._shutdown
        yield self._connections()
        yield self._telemetry.running()
        replica = self.replica = self._replica()
        inspectors: list[Inspector] = []
        yield self._controllers_built(replica, inspectors)
        webhooks = self._webhooks()
        webhook_status = webhooks.status if webhooks else None
        debugger = Debugger(inspectors, plan.clusters, replica, self.probes, webhook_status)
        yield debugger.running(plan.registry)
        yield self._server(debugger)
        yield from (lifespan.running(shutdown) for lifespan in plan.lifespans)
        yield self._checks()
        yield webhooks.serving() if webhooks else self._crds()
        yield self._caches(replica)
        if webhooks:
            yield webhooks.admitting()
        yield reporting_outages(plan, shutdown)
        yield replica.running(plan.registry)
        yield _working(self._task_runners(replica), shutdown, _TASKS_END_BY)
        yield _working(list(self.runners.values()), shutdown, _RECONCILES_END_BY)

    async def start(self) -> None:
        """Returns once the main cluster's informers are synced and its controllers at work."""
        follow_threads()
        self._stack.enter_context(secret_settings(self._plan.secret_settings))
        for component in self._components():
            await self._stack.enter_async_context(component)
        self.probes.note_started()

    async def stop(self) -> None:
        self._shutdown.begin()
        await finish(self._stack.aclose())

    async def run(self) -> None:
        """Run until told to stop, which may be before the start is complete."""
        helpers = TaskSet()
        if threading.current_thread() is threading.main_thread():
            helpers.spawn(_obey_signals(self._shutdown), "signals")
        starting = asyncio.ensure_future(self.start())
        requested = helpers.spawn(self._shutdown.requested.wait(), "stop")
        async with AsyncExitStack() as stack:
            for close in (helpers.close, self.stop, lambda: stop([starting])):
                stack.push_async_callback(close)
            await asyncio.wait([starting, requested], return_when=asyncio.FIRST_COMPLETED)
            if starting.done():
                starting.result()
                await requested

    async def settle(self, timeout: float) -> None:
        """Wait until the caches equal the server and no controller has work left."""
        runners = self.runners.values()
        try:
            async with asyncio.timeout(timeout):
                await poll(lambda: self.probes.has_started or self._shutdown.begun.is_set())
                while True:
                    await poll(lambda: not any(self._pending_work()))
                    writes = [runner.summary().writes for runner in runners]
                    await catch_up(self._all_caches(), "settle")
                    for runner in runners:
                        await runner.taken_names.poll(0)
                    is_quiet = writes == [runner.summary().writes for runner in runners]
                    if is_quiet and not any(self._pending_work()):
                        return
        except TimeoutError:
            work = [*islice(self._pending_work(), 10), *self.probes.unready()]
            reason = "; ".join(work) or "reconciles keep writing, or a list gets no answer"
            raise TimeoutError(f"not settled after {timeout:g} s: {reason}") from None

    def enqueue(self, controller: str, key: Key) -> None:
        runner = self.runners.get(controller)
        if runner is None:
            self._enqueued_early[controller, key] = None
            return
        runner.wake(key, Cause("enqueued"))
        # A reconcile or a leader's task runs on one replica, so no other makes this call.
        is_only_caller = current_attempt.get() is not None or in_leader_task.get()
        may_warn = is_only_caller and controller not in self._warned_of_enqueue
        if may_warn and self._plan.shards and not runner.status(key).is_owned:
            self._warned_of_enqueue.add(controller)
            message = "enqueue(%s) does not reach the replica that holds this key: use watches="
            log.warning(message, key, extra={"controller": controller})

    def _pending_work(self) -> Iterator[str]:
        if self.replica and self.replica.is_catching_up():
            yield "the caches are catching up for a new Lease"
        widening = (cache for cache in self._plan.caches if cache.is_widening())
        yield from (f"the cache of {cache.spec} is fetching the other shards" for cache in widening)
        for name, runner in self.runners.items():
            yield from (f"{name}: {work}" for work in runner.pending_work())

    def _all_caches(self) -> list[Cache]:
        runners = self.runners.values()
        own = (cache for each in runners for cache in (*each.own_caches, *each.chosen_caches()))
        return [*self._plan.caches, *own]

    @contextlib.asynccontextmanager
    async def _connections(self) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            for cluster in self._plan.clusters:
                if not cluster.connection.is_open:
                    # An attached cluster's credential plugin may fail or hang: that is an outage.
                    await cluster.connection.open(log_in=cluster is self._plan.cluster)
                    stack.push_async_callback(cluster.connection.close)
                if cluster.registry is not self._plan.registry:
                    stack.callback(cluster.connection.expose_on(self._plan.registry))
            yield

    def _replica(self) -> Replica:
        plan = self._plan
        if settings := plan.lease_settings():
            return ElectedReplica(settings, plan.cluster.connection, plan.caches, self._shutdown)
        return Replica()

    @contextlib.asynccontextmanager
    async def _controllers_built(
        self, replica: Replica, inspectors: list[Inspector]
    ) -> AsyncIterator[None]:
        """They can be scraped and asked about from now on, long before they start."""
        plan = self._plan
        watches = [cluster.connection.watches for cluster in plan.clusters]
        with contextlib.ExitStack() as stack:
            daemons: list[DaemonRunner] = []
            for declared in sorted(plan.controllers, key=lambda each: not each.is_daemon):
                # With no informer, keys come only from `enqueue`, which no other replica hears.
                ownership = replica.ownership(sharded=bool(declared.caches))
                metrics = (DaemonMetrics if declared.is_daemon else ReconcileMetrics)(declared)
                history, loops = History(), HotLoops(declared)
                others = (observer(declared) for observer in plan.observers)
                hooks = metrics, history, loops, *self._telemetry.hooks_for(declared), *others
                parts = declared, plan.caches, watches, ownership, hooks, self._shutdown
                runner: Runner
                if declared.is_daemon:  # the queue's metrics would show each of them as stuck
                    daemons.append(runner := DaemonRunner(*parts, None))
                else:
                    beside = [d for d in daemons if d.declared.has_the_objects_of(declared)]
                    runner = Runner(*parts, plan.registry, beside)
                self.runners[declared.name] = runner
                stack.callback(runner.close)
                stack.callback(expose(plan.registry, partial(_report, metrics, runner)))
                inspectors.append(
                    Inspector(runner, history, loops, metrics, replica, plan.lifespans)
                )
            for controller, key in self._enqueued_early:
                self.enqueue(controller, key)
            self._enqueued_early.clear()
            yield

    @contextlib.asynccontextmanager
    async def _server(self, debugger: Debugger) -> AsyncIterator[None]:
        if self._options.listen is None:
            yield
            return
        from informers.debug.routes import debug_routes
        from informers.manager import server  # aiohttp's server costs memory that few need

        routes = {
            "/metrics": server.metrics(self._plan.registry),
            "/healthz": server.probe(self.probes.unhealthy),
            "/readyz": server.probe(self.probes.unready),
            **debug_routes(debugger, is_open=self._options.open_debug),
        }
        async with server.serving(self._options.listen, self._plan.registry, routes) as self.url:
            log.info("serving metrics and probes at %s, and a debug page under /debug/", self.url)
            yield

    @contextlib.asynccontextmanager
    async def _checks(self) -> AsyncIterator[None]:
        plan, options = self._plan, self._options
        check_watches_fit(self._all_caches(), plan.clusters)
        for check in plan.checks:
            await with_retries(check.run)
        if options.preflight:
            await preflight(plan, installing=options.install_crds)
        yield

    def _webhooks(self) -> "WebhookRunner | None":
        if (site := self._plan.webhook_site()) is None:
            return None
        # Only a program with webhooks should pay for importing a server and cryptography.
        from informers.manager.webhooks import WebhookRunner

        install, narrow = self._options.install_crds, self._options.allow_narrowing
        runner = WebhookRunner(self._plan, site, self._shutdown, install=install, narrow=narrow)
        self.probes.count_as_ready_when(runner.can_answer)
        return runner

    @contextlib.asynccontextmanager
    async def _crds(self) -> AsyncIterator[None]:
        plan, options = self._plan, self._options
        if options.install_crds:
            from informers.install.crds import install_crds  # few operators do this in a cluster

            await install_crds(plan.cluster, [*plan.crds.values()], narrow=options.allow_narrowing)
        yield

    @contextlib.asynccontextmanager
    async def _caches(self, replica: Replica) -> AsyncIterator[None]:
        plan, runners, caches = self._plan, list(self.runners.values()), self._all_caches()
        async with AsyncExitStack() as stack:
            for cache in caches:
                share = share_of(cache, runners, replica.caches_shard_of) if plan.shards else None
                cache.start(share)
                stack.push_async_callback(cache.stop)
            at_home = [cache for cache in caches if plan.cluster_of(cache) is plan.cluster]
            for cache in at_home:
                await cache.wait_for_namespaces()
            check_watches_fit(caches, plan.clusters)  # again, now that selectors have matched
            for cache in at_home:
                await cache.wait_until_synced()
            yield

    def _task_runners(self, replica: Replica) -> list[TaskRunner]:
        plan = self._plan
        on_leader = [task for task in plan.tasks if task.leader_only]
        on_all = [task for task in plan.tasks if not task.leader_only]
        # Under shards, a leader that has no tasks has no reason to list everything again.
        caches = plan.caches_on(plan.cluster) if on_leader or not plan.shards else []
        return [
            TaskRunner(on_all, (), Alone(), self._shutdown),
            TaskRunner(on_leader, caches, replica.leadership, self._shutdown),
        ]


@contextlib.asynccontextmanager
async def _working(
    workers: Sequence[Runner | TaskRunner], shutdown: Shutdown, end_by: float
) -> AsyncIterator[None]:
    """On leaving, their work gets the grace period, and is then cancelled."""

    def unfinished() -> list[str]:
        return [each for worker in workers for each in worker.unfinished(every_key)]

    async with AsyncExitStack() as stack:
        try:
            for worker in workers:
                await stack.enter_async_context(worker.running())
            yield
        finally:
            shutdown.begin()
            await shutdown.wait(lambda: not unfinished())
            for worker in workers:
                worker.cancel(every_key)
            await shutdown.wait(lambda: not unfinished(), end_by)
            if stuck := unfinished():
                shutdown.give_up(f"cannot stop {'; '.join(stuck)}")


def _report(metrics: ReconcileMetrics, runner: Runner, report: Report) -> None:
    metrics.report(report, runner.summary())


async def _obey_signals(shutdown: Shutdown) -> None:
    def obey() -> None:
        if shutdown.requested.is_set():
            shutdown.end_grace_period()
        shutdown.request()

    loop = asyncio.get_running_loop()
    with contextlib.ExitStack() as stack:
        for number in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(number, obey)
            stack.callback(loop.remove_signal_handler, number)
        await asyncio.Event().wait()
