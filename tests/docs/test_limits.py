"""The table of limits and defaults says what the code does."""

import asyncio
import contextlib
import inspect
import re
from unittest import mock

import pytest

from informers import Key, Manager, NotSynced, connect
from informers.api.core_v1 import ConfigMap
from informers.cache import changes, health, recovery, reflector, visibility
from informers.client import api, errors, event_lines, pool, salvage, transport
from informers.client.auth import credentials, plugin
from informers.controller import events, gate, schedule
from informers.coordination import leases
from informers.schema import documents
from tests.docs.blocks import ROOT
from tests.faults.scripted import answers, hangs, status
from tests.faults.support import gaps, manager_on, scripted
from tests.support import total
from tests.workqueue.support import now


def default(function, name):
    return inspect.signature(function).parameters[name].default


def first_and_last_gap(times):
    return round(gaps(times)[0], 3), round(gaps(times)[-1], 3)


async def list_times(server, **options):
    """When an informer lists, in its first five minutes."""
    start = now()
    async with connect(server.kubeconfig) as cluster:
        with contextlib.suppress(NotSynced):
            async with cluster.informer(ConfigMap, sync_timeout=300, **options):
                await asyncio.sleep(300)
    return server.times("list", since=start)


async def sync_timeout(server):
    server.always["list"] = hangs
    async with connect(server.kubeconfig) as cluster:
        start = now()
        with pytest.raises(NotSynced):
            await cluster.informer(ConfigMap).__aenter__()
        return round(now() - start, 3)


async def watch_backoff(server, code):
    server.always["list"] = answers(code, status(code))
    return first_and_last_gap(await list_times(server))


async def controller_defaults(server):
    """What a controller that is given no options does in eleven hours."""
    manager, runs, failures, timeouts = manager_on(server), [], [], []

    async def succeeds(obj, ctx):
        runs.append(now())

    async def fails(key, ctx):
        failures.append(now())
        raise ValueError

    async def hangs(key, ctx):
        start = now()
        try:
            await asyncio.Event().wait()
        finally:
            timeouts.append(now() - start)

    maps = manager.informer(ConfigMap, mode="poll", poll_interval=10**6)
    manager.controller("succeeds", maps, succeeds)
    for reconcile in (fails, hangs):
        manager.key_controller(reconcile.__name__, reconcile).enqueue(Key("", "k"))
    async with manager:
        await asyncio.sleep(11 * 3600)
        return {
            "workers": total(manager.registry, "controller_runtime_max_concurrent_reconciles") / 3,
            "resync": first_and_last_gap(runs)[0],
            "backoff": first_and_last_gap(failures),
            "timeout": tuple(timeouts),
        }


async def from_the_code(server):
    """Values that depend on several parts are measured, on the virtual clock."""
    controller, mib = await controller_defaults(server), 2**20
    poll_interval, _ = first_and_last_gap(await list_times(server, mode="poll"))
    settings = leases.LeaseSettings("", "", 0, default(Manager, "lease_duration"))
    return {
        "Request rate": default(connect, "qps"),
        "Request burst": default(connect, "burst"),
        "Requests in flight": pool._LARGEST_POOL,
        "One request": default(connect, "timeout"),
        "Connecting": transport._CONNECT_TIMEOUT,
        "One page": transport._LIST_TIMEOUT,
        "Retries of a request": transport._THROTTLED_RETRIES,
        "Retries of a read": transport._READ_RETRIES,
        "Longest `Retry-After`": errors._LONGEST_RETRY_AFTER,
        "Objects in a page": api.PAGE_SIZE,
        "Largest response": transport._LARGEST_RESPONSE / mib,
        "Longest watch event": event_lines.LONGEST_LINE / mib,
        "Deepest JSON": salvage.DEEPEST,
        "Waiting for the first sync": await sync_timeout(server),
        "Time between polls": poll_interval,
        "Resync": controller["resync"] / 3600,
        "Life of one watch": reflector._WATCH_SECONDS,
        "Least time between watches": recovery.SHORTEST_GOOD_WATCH,
        "Silence": event_lines.SILENCE_TIMEOUT,
        "Pause in a streaming list": reflector._STREAM_TIMEOUT,
        "Watch backoff": await watch_backoff(server, 500),
        "Longest watch backoff": (await watch_backoff(server, 404))[1],
        "Time that a watch must": recovery._SECONDS_PER_FORGIVEN_FAILURE,
        "Time that a watch may": health._FAILING_TOLERATED,
        "Time without contact": health._SILENCE_TOLERATED,
        "Time between lists": (recovery._CLOSEST, recovery._FARTHEST),
        "Changes delivered": changes._LONGEST_BURST,
        "Wait for a lost write": visibility._IN_FLIGHT,
        "Wait for a write's event": visibility.RELIST_AFTER,
        "Wait for a write before": gate.GIVE_UP_AFTER,
        "Conflicts": schedule._CONFLICTS_BEFORE_RELIST,
        "Workers": controller["workers"],
        "Reconcile timeout": controller["timeout"],
        "Reconcile backoff": controller["backoff"],
        "Events": events._BUFFER,
        "Time that running": default(Manager, "grace_period"),
        "Lease duration": settings.duration,
        "Time between Lease": settings.retry,
        "Time after the last renewal": settings.renew_deadline,
        "Most shards": leases.MOST_SHARDS,
        "One run of a credential plugin": plugin.TIMEOUT_SECONDS,
        "Time between reads": credentials.REREAD_SECONDS,
        "Largest kubeconfig": documents.MAX_BYTES / mib,
    }


@scripted
async def test_each_row_matches_the_code(server):
    with mock.patch("random.uniform", return_value=1), mock.patch("random.Random.random", int):
        values = await from_the_code(server)
    page = (ROOT / "docs/limits.md").read_text(encoding="utf-8")
    table = page.partition("| What | Value | Set by |\n|---|---|---|\n")[2].partition("\n\n")[0]
    rows = [row.split("|")[1:3] for row in table.splitlines()]
    for (what, shown), (start, value) in zip(rows, values.items(), strict=True):
        numbers = tuple(map(float, re.findall(r"[\d.]+", shown)))
        assert what.strip().startswith(start)
        assert numbers == (value if isinstance(value, tuple) else (value,)), what
