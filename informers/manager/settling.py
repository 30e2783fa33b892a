"""For tests: wait until the caches equal the server and no controller has work left."""

import asyncio
from collections.abc import Iterator
from itertools import islice

from informers.cache.cache import catch_up
from informers.install.plan import Plan
from informers.manager.runtime import Runtime
from informers.shutdown import Shutdown
from informers.tasks import poll


async def settle(plan: Plan, runtime: Runtime, shutdown: Shutdown, timeout: float) -> None:
    runners = runtime.runners.values()

    def pending_work() -> Iterator[str]:
        if runtime.replica and runtime.replica.is_catching_up():
            yield "the caches are catching up for a new Lease"
        yield from (f"{each.declared.name}: {w}" for each in runners for w in each.pending_work())

    def writes() -> int:
        return sum(runner.summary().writes for runner in runners)

    try:
        async with asyncio.timeout(timeout):
            await poll(lambda: runtime.probes.has_started or shutdown.begun.is_set())
            caches = [*plan.caches, *(cache for runner in runners for cache in runner.own_caches)]
            while True:
                await poll(lambda: not any(pending_work()))
                before = writes()
                await catch_up(caches, "settle")
                for runner in runners:
                    await runner.poll_taken_names()
                if writes() == before and not any(pending_work()):
                    return
    except TimeoutError:
        work = [*islice(pending_work(), 10), *runtime.probes.unready()]
        reason = "; ".join(work) or "reconciles keep writing, or a list gets no answer"
        raise TimeoutError(f"not settled after {timeout:g} s: {reason}") from None
