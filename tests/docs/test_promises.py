"""The table of limits and defaults says what the code does."""

import inspect
import re
from unittest import mock

from informers import Manager, connect
from informers.api.core_v1 import Pod
from informers.cache import changes, health, recovery, reflector, relists
from informers.cache.informer import feed_of
from informers.client import errors, event_lines, lines, listing, salvage, transport
from informers.client.access import credentials, plugin
from informers.controller import events, gate, retries
from informers.manager.manager import plan_of
from informers.manager.replicas import leases
from informers.schema import documents
from tests.docs.blocks import ROOT


def default(function, name):
    return inspect.signature(function).parameters[name].default


def span(next_delay):
    with mock.patch("random.uniform", return_value=1), mock.patch("random.Random.random", int):
        delays = [next_delay() for _ in range(40)]
    return delays[0], delays[-1]


def watch_backoff(error):
    planner = recovery.Recovery()
    return span(lambda: planner.plan(error).delay)


async def idle(obj, ctx):
    pass


def from_the_code():
    manager = Manager()
    pods = manager.informer(Pod)
    manager.controller("pods", pods, idle)
    (runner,), mib = plan_of(manager).runners, 2**20
    terms = leases.Terms("", "", 0, default(Manager, "lease_duration"))
    return {
        "Request rate": default(connect, "qps"),
        "Request burst": default(connect, "burst"),
        "One request": default(connect, "timeout"),
        "Connecting": transport._CONNECT_TIMEOUT,
        "One page": transport._LIST_TIMEOUT,
        "Retries of a request": transport._THROTTLED_RETRIES,
        "Retries of a read": transport._READ_RETRIES,
        "Longest `Retry-After`": errors._LONGEST_RETRY_AFTER,
        "Objects in a page": listing.PAGE_SIZE,
        "Largest response": transport._LARGEST_RESPONSE / mib,
        "Longest watch event": lines.LONGEST_LINE / mib,
        "Deepest JSON": salvage.DEEPEST,
        "Waiting for the first sync": pods._sync_timeout,
        "Time between polls": feed_of(pods).spec.poll_interval,
        "Resync": feed_of(pods)._resync / 3600,
        "Life of one watch": reflector._WATCH_SECONDS,
        "Least time between watches": recovery.SHORTEST_GOOD_WATCH,
        "Silence": event_lines.SILENCE_TIMEOUT,
        "Pause in a streaming list": reflector._STREAM_PATIENCE,
        "Watch backoff": watch_backoff(errors.ApiError("")),
        "Its cap": watch_backoff(errors.Refused())[1],
        "Watching that undoes": recovery._SECONDS_PER_FORGIVEN_FAILURE,
        "Failing before": health._FAILING_TOLERATED,
        "No contact": health._SILENCE_TOLERATED,
        "Time between lists": (relists._CLOSEST, relists._FARTHEST),
        "Changes delivered": changes._LONGEST_BURST,
        "Wait for a lost write": gate._IN_FLIGHT,
        "Wait for a write's event": gate.RELIST_AFTER,
        "Wait for a write before": gate.GIVE_UP_AFTER,
        "Conflicts": retries._CONFLICTS_BEFORE_RELIST,
        "Workers": runner.declared.workers,
        "Reconcile timeout": runner.declared.timeout or (),
        "Reconcile backoff": span(lambda: runner.queue._limiter.delay("key")),
        "Events": events._BUFFER,
        "Draining": default(Manager, "grace_period"),
        "Lease duration": terms.duration,
        "Time between Lease": terms.retry,
        "Work stops": terms.renew_deadline,
        "Most shards": leases.MOST_SHARDS,
        "One run of a credential plugin": plugin.TIMEOUT_SECONDS,
        "Time between reads": credentials.REREAD_SECONDS,
        "Largest kubeconfig": documents.MAX_BYTES / mib,
    }


def test_each_row_matches_the_code():
    page = (ROOT / "docs/promises.md").read_text(encoding="utf-8")
    table = page.partition("| What | Value | Set by |\n|---|---|---|\n")[2].partition("\n\n")[0]
    rows = [row.split("|")[1:3] for row in table.splitlines()]
    for (what, shown), (start, value) in zip(rows, from_the_code().items(), strict=True):
        numbers = tuple(map(float, re.findall(r"[\d.]+", shown)))
        assert what.strip().startswith(start)
        assert numbers == (value if isinstance(value, tuple) else (value,)), what
