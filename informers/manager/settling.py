"""Wait for caches to catch up, for Events to go out, and for controllers to run out of work."""

import asyncio
import contextlib
import math
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import TYPE_CHECKING

from informers.cache.feed import Feed
from informers.controller.runner import Runner
from informers.manager.plan import Plan

if TYPE_CHECKING:
    from informers.manager.lifecycle import Lifecycle

_POLL = 0.005
_IMMINENT = 1.0


async def catch_up(feeds: Iterable[Feed], cause: str) -> None:
    """Return once the caches hold everything that was written before this call."""
    waits = [
        (feed, _relist(feed, namespace, cause)) for feed in feeds for namespace in feed.reflectors
    ]
    for feed, caught_up in waits:
        await feed.progress.until(caught_up)


def _relist(feed: Feed, namespace: str, cause: str) -> Callable[[], bool]:
    reflector = feed.reflectors[namespace]
    ticket = reflector.request_relist(cause, at_once=True)
    return lambda: (
        reflector.requests_served >= ticket
        or feed.reflectors.get(namespace) is not reflector
        or namespace in feed.degraded()
    )


async def flush_events(plan: Plan, timeout: float) -> None:
    """Give the Events that have been recorded this long to go out."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(timeout):
            for runner in plan.runners:
                await runner.recorder.until_sent()


async def settle_within(lifecycle: "Lifecycle", timeout: float) -> None:
    try:
        async with asyncio.timeout(timeout):
            while not (lifecycle.started or lifecycle.stopping):  # noqa: ASYNC110
                await asyncio.sleep(_POLL)
            await lifecycle.until_prepared()
            await _settle(lifecycle.plan)
    except TimeoutError:
        work = [*islice(unfinished_work(lifecycle.plan), 10), *lifecycle.unready()]
        reason = "; ".join(work) or "reconciles keep writing, or a list gets no answer"
        raise TimeoutError(f"not settled after {timeout:g} s: {reason}") from None


async def _settle(plan: Plan) -> None:
    """Returns once a fresh look at the server has given no controller anything to do."""
    while True:
        while any(unfinished_work(plan)):  # noqa: ASYNC110 (work has too many sources to signal)
            await asyncio.sleep(_POLL)
        before = _writes(plan)
        await catch_up(plan.feeds, "settle")
        for runner in plan.runners:
            await runner.taken_names.poll(0)
        if _writes(plan) == before and not any(unfinished_work(plan)):
            return


def unfinished_work(plan: Plan) -> Iterator[str]:
    for runner in plan.runners:
        yield from (f"{runner.declared.name}: {work}" for work in _unfinished(runner))


def _unfinished(runner: Runner) -> Iterator[str]:
    yield from (f"{key} is running" for key in (*runner.running, *runner.lingering))
    yield from (f"{key} waits for the cache to show its writes" for key in runner.gate.parked)
    for namespace in runner.namespace_gate.parked:
        if not any(namespace in feed.degraded() for feed in runner.namespace_gate.feeds):
            yield f"keys wait for the caches of the namespace {namespace}"
    for key in runner.causes:
        due_in = runner.queue.inspect(key).due_in
        what = runner.causes[key][-1].what
        soon = {"requeue_after": 0, "every": 0, "stray": math.inf}.get(what, _IMMINENT)
        if due_in is not None and due_in <= soon:
            yield f"{key} is queued ({runner.causes[key][-1].what})"
    if runner.recorder.unsent:
        yield "Events are being sent"


def _writes(plan: Plan) -> int:
    return sum(runner.gate.writes_seen for runner in plan.runners)
