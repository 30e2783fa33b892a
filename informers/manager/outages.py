"""Report what the manager works on without: degraded namespaces and unreachable clusters."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator
from functools import partial

from informers.client import errors
from informers.cluster import Cluster
from informers.install.plan import Plan
from informers.shutdown import Shutdown
from informers.tasks import TaskSet
from workqueue.exposition import Report, expose

log = logging.getLogger("informers.manager")
_LOOK_EVERY = 1.0
_ANSWERS = (errors.Forbidden, errors.NotFound, errors.Expired)


@contextlib.asynccontextmanager
async def reporting_outages(plan: Plan, shutdown: Shutdown) -> AsyncIterator[None]:
    tasks, withdraw = TaskSet(shutdown.fail), expose(plan.registry, partial(_report, plan))
    tasks.spawn(_log_changes(plan), "outages")
    try:
        yield
    finally:
        withdraw()
        await tasks.close()


def _report(plan: Plan, report: Report) -> None:
    for cluster in plan.clusters:
        where = cluster.connection.labels_in(plan.registry)
        if plan.caches_on(cluster):
            up = _why_unreachable(cluster) is None
            report.gauge("cluster_reachable", "1 while any watch on it works", where, up)
        for namespace, why in _namespaces(plan, cluster).items():
            labels = {"namespace": namespace, **where}
            report.gauge("namespace_degraded", "1 while it is forbidden", labels, why is not None)


async def _log_changes(plan: Plan) -> None:
    """Say when each begins and ends. Returns at once if the plan can have none."""
    known: dict[str, str] = {}
    while len(plan.clusters) > 1 or any(cache.several for cache in plan.caches):
        await asyncio.sleep(_LOOK_EVERY)
        current = _outages(plan)
        for what in current.keys() - known:
            log.warning(
                "%s, and is being retried while the rest is served: %s", what, current[what]
            )
        for what in known.keys() - current:
            log.info("%s", " is no longer ".join(what.rsplit(" is ", 1)))
        known = current


def _outages(plan: Plan) -> dict[str, str]:
    found = {}
    for cluster in plan.clusters:
        if cluster is not plan.cluster and (why := _why_unreachable(cluster)):
            found[f"the cluster {cluster.name} is unreachable"] = why
        of_cluster = f" of the cluster {cluster.name}" if cluster.name else ""
        for namespace, why in _namespaces(plan, cluster).items():
            if why is not None:
                found[f"the namespace {namespace}{of_cluster} is degraded"] = why
    return found


def _namespaces(plan: Plan, cluster: Cluster) -> dict[str, str | None]:
    """Each namespace that is watched apart, and why it is degraded, if it is."""
    caches = [cache for cache in plan.caches_on(cluster) if cache.several]
    found: dict[str, str | None] = {name: None for cache in caches for name in cache.namespaces}
    for cache in caches:
        found.update(cache.degraded())
    return found


def _why_unreachable(cluster: Cluster) -> str | None:
    """A server that denies a watch, or lacks its kind, has been reached."""
    why = None
    for watch in cluster.connection.watches.statuses():
        failure = watch.failure
        if isinstance(failure, _ANSWERS) or (failure is None and watch.is_synced):
            return None
        why = str(failure or why or "it has yet to answer")
    return why
