"""How long after an EndpointSlice changes does traffic move?"""

import asyncio
import math
import time
from collections.abc import Sequence
from functools import partial

from informers import Key
from informers_examples.gateway.api import HTTPRoute
from informers_examples.gateway.sandbox import manifests
from informers_examples.gateway.sandbox.programs import Program
from informers_examples.gateway.sandbox.site import Site, open_site
from informers_examples.gateway.sandbox.waiting import SandboxError, eventually

EDGE = Key("bench", "edge")
TARGET_SECONDS, TARGET_GROWTH = 0.1, 1.5
RELOADS = "gateway_agent_reloads_total"
UPDATES = "gateway_agent_dynamic_updates_total"


async def report(sizes: Sequence[int], changes: int) -> None:
    """One Gateway grows to each of `sizes` in turn."""
    async with open_site(controller_manager=False) as site:
        apps = {name: (await site.start_app(name))[0] for name in ("one", "two")}
        control_plane = await site.install("--qps=0")
        await site.apply(manifests.namespace(EDGE.namespace), manifests.gateway(EDGE))
        print("| Routes | Changes | Median | p99 | Slowest | Reloads | Failed requests |")
        print("|--:|--:|--:|--:|--:|--:|--:|")
        serving: dict[int, str] = {}
        p99 = []
        for size in sizes:
            new = range(len(serving), size)
            await populate(site, control_plane, new, apps["one"])
            serving |= dict.fromkeys(new, "one")
            times, reloads, failed = await measure(site, apps, serving, changes)
            quantiles = [times[math.ceil(q * changes) - 1] for q in (0.5, 0.99, 1)]
            p99.append(quantiles[1])
            figures = " | ".join(f"{each * 1000:.0f} ms" for each in quantiles)
            print(f"| {size:,} | {changes} | {figures} | {reloads} | {failed} |", flush=True)
    growth = p99[-1] / p99[0]
    outcome = "met" if p99[0] < TARGET_SECONDS and growth <= TARGET_GROWTH else "missed"
    aim = f"under {TARGET_SECONDS * 1000:.0f} ms that grows at most {TARGET_GROWTH} times"
    print(f"\nThe p99 grows {growth:.2f} times. The aim of one {aim} is {outcome}.\n")


def app(number: int) -> Key:
    return Key(EDGE.namespace, f"app-{number}")


async def populate(site: Site, control_plane: Program, new: range, address: str) -> None:
    """Each route has its own Service and EndpointSlice. Returns when all have their status."""
    await control_plane.stop()  # or it would rebuild the Gateway for every route
    numbers = iter(new)

    async def create() -> None:
        for number in numbers:
            key = app(number)
            await site.cluster.create(manifests.service(key))
            await site.cluster.create(manifests.endpoints(key, [address]))
            await site.cluster.create(manifests.route(key.name, EDGE, {key.name: 1}, f"/{number}"))

    await asyncio.gather(*(create() for _ in range(8)))
    await control_plane.start()
    async with site.cluster.informer(HTTPRoute) as cache:
        judged = cache.index(lambda route: [bool(route.status.parents)])
        async with asyncio.timeout(900):
            while judged.get(False):  # noqa: ASYNC110
                await asyncio.sleep(0.5)


async def measure(
    site: Site, apps: dict[str, str], serving: dict[int, str], changes: int
) -> tuple[list[float], int, int]:
    """From sending a change to the API server, until the new endpoint has answered a request."""
    agent = await site.start_agent(EDGE)
    await eventually(lambda: agent.metric(RELOADS), 1)
    client, times, failed = agent.client(), [], 0
    for change in range(changes):
        number = change * 37 % len(serving)
        target = serving[number] = "two" if serving[number] == "one" else "one"
        started = time.perf_counter()
        await site.apply(manifests.endpoints(app(number), [apps[target]]))
        while (outcome := (await client.fetch(f"/{number}")).outcome) != target:
            failed += outcome not in apps
            if time.perf_counter() - started > 30:
                raise SandboxError(f"traffic has not moved after 30 s: the answer is {outcome}")
            await asyncio.sleep(0.002)
        times.append(time.perf_counter() - started)
        # So that no sample includes the end of the change before it.
        await eventually(partial(agent.metric, UPDATES), change + 1)
    reloads = await agent.metric(RELOADS)
    assert reloads is not None
    await agent.stop()
    return sorted(times), int(reloads) - 1, failed
