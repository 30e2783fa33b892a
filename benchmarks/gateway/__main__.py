"""`make bench-gateway`: prints the tables of docs/gateway-design.md."""

import os
import shutil
import sys

import click

from informers.cli import async_command
from informers_examples.gateway.sandbox.network import is_isolated
from informers_examples.gateway.sandbox.site import run_isolated

from . import endpoints, throughput


@click.command(context_settings={"show_default": True})
@click.argument("part", type=click.Choice(["endpoints", "throughput"]), required=False)
@click.option(
    "--routes",
    type=click.IntRange(1, 10_000),
    multiple=True,
    default=(1000, 10_000),
    help="May be repeated. Throughput is measured with the smallest.",
)
@click.option("--changes", type=click.IntRange(1, 1000), default=300, help="For each size.")
@click.option("--rounds", type=click.IntRange(1, 100), default=11, help="Of load on each proxy.")
@click.option("--seconds", type=click.IntRange(1, 60), default=3, help="For each round.")
@async_command
async def main(
    part: str | None, routes: tuple[int, ...], changes: int, rounds: int, seconds: int
) -> int:
    """Measure changes of endpoints, throughput, or by default both."""
    if part != "endpoints" and shutil.which("wrk") is None:
        raise click.ClickException("wrk is missing; on Debian or Ubuntu: sudo apt-get install wrk")
    if not is_isolated():
        return await run_isolated([sys.executable, "-m", "benchmarks.gateway", *sys.argv[1:]])
    print(f"{os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f}\n", flush=True)
    if part != "throughput":
        await endpoints.report(sorted(set(routes)), changes)
    if part != "endpoints":
        await throughput.report(min(routes), rounds, seconds)
    return 0


if __name__ == "__main__":
    main()
