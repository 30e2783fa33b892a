"""`make bench-gateway`: how long after an EndpointSlice changes does traffic move?"""

import asyncio
import math
import os
import sys
import time
from functools import partial

import click

from informers import Key
from informers.cli import async_command
from informers_examples.gateway.api import HTTPRoute
from informers_examples.gateway.sandbox import manifests
from informers_examples.gateway.sandbox.network import is_isolated
from informers_examples.gateway.sandbox.site import Site, open_site, run_isolated
from informers_examples.gateway.sandbox.waiting import SandboxError, eventually

EDGE = Key("bench", "edge")
TARGET_SECONDS = 0.25
RELOADS = "gateway_agent_reloads_total"
MODES = {"dynamic": (), "reload (`--no-dynamic`)": ("--no-dynamic",)}


@click.command(context_settings={"show_default": True})
@click.option("--routes", type=click.IntRange(1, 10_000), default=1000)
@click.option("--changes", type=click.IntRange(1, 1000), default=100, help="For each mode.")
@async_command
async def main(routes: int, changes: int) -> int:
    """Print the table of docs/gateway.md."""
    if not is_isolated():
        return await run_isolated([sys.executable, "-m", "benchmarks.gateway", *sys.argv[1:]])
    async with open_site(controller_manager=False) as site:
        apps = {name: (await site.start_app(name))[0] for name in ("one", "two")}
        await populate(site, routes, apps["one"])
        serving = dict.fromkeys(range(routes), "one")
        print(f"{routes:,} routes, {os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f}\n")
        print("| Mode | Changes | Median | p99 | Slowest | Reloads | Failed requests |")
        print("|---|--:|--:|--:|--:|--:|--:|")
        p99 = {}
        for mode, flags in MODES.items():
            times, reloads, failed = await measure(site, flags, apps, serving, changes)
            median, p99[mode], slowest = (times[math.ceil(q * changes) - 1] for q in (0.5, 0.99, 1))
            figures = " | ".join(f"{each * 1000:.0f} ms" for each in (median, p99[mode], slowest))
            print(f"| {mode} | {changes} | {figures} | {reloads} | {failed} |", flush=True)
    outcome = "met" if p99["dynamic"] < TARGET_SECONDS else "missed"
    print(f"\nThe aim of a dynamic p99 under {TARGET_SECONDS * 1000:.0f} ms is {outcome}.")
    return 0


def app(number: int) -> Key:
    return Key(EDGE.namespace, f"app-{number}")


async def populate(site: Site, routes: int, address: str) -> None:
    """Each route has its own Service and EndpointSlice. Returns when all have their status."""
    await site.install()
    await site.apply(manifests.namespace(EDGE.namespace))
    numbers = iter(range(routes))

    async def create() -> None:
        for number in numbers:
            key = app(number)
            await site.cluster.create(manifests.service(key))
            await site.cluster.create(manifests.endpoints(key, [address]))
            await site.cluster.create(manifests.route(key.name, EDGE, {key.name: 1}, f"/{number}"))

    await asyncio.gather(*(create() for _ in range(8)))
    await site.apply(manifests.gateway(EDGE))
    async with site.cluster.informer(HTTPRoute) as cache:
        await eventually(lambda: sum(bool(route.status.parents) for route in cache), routes, 300)


async def measure(
    site: Site, flags: tuple[str, ...], apps: dict[str, str], serving: dict[int, str], changes: int
) -> tuple[list[float], int, int]:
    """From sending a change to the API server, until the new endpoint has answered a request."""
    agent = await site.start_agent(EDGE, *flags)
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
        counter = RELOADS if flags else "gateway_agent_dynamic_updates_total"
        await eventually(partial(agent.metric, counter), change + 1 + bool(flags))
    reloads = await agent.metric(RELOADS)
    assert reloads is not None
    await agent.stop()
    return sorted(times), int(reloads) - 1, failed


if __name__ == "__main__":
    main()
