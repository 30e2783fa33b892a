"""`make bench-shards`: prints the tables of docs/scaling.md."""

import asyncio
import os
import platform
import re
import signal
from pathlib import Path
from statistics import median

import click

from benchmarks.shards.scenarios import SHARDS, Sample, handover, throughput
from informers import InformersError
from informers.testing import ControlPlane

PAGE = Path(__file__).parents[2] / "docs/scaling.md"
_FIGURES = re.compile(r"(<!-- figures: [^\n]*-->\n).*(<!-- end of figures -->)", re.DOTALL)


def throughput_table(alone: list[Sample], together: list[Sample]) -> list[str]:
    rates = [[each.rate for each in samples] for samples in (alone, together)]
    cached = [max(each.cached for each in samples) for samples in (alone, together)]
    cells = " | ".join(f"{median(each):.0f} ({min(each):.0f} to {max(each):.0f})" for each in rates)
    cpu = [median(1e3 * one.cores / one.rate for one in samples) for samples in (alone, together)]
    speedup = median(rates[1]) / median(rates[0])
    return [
        "| | One replica | Two replicas | Ratio | Target |",
        "|---|---|---|---|---|",
        f"| Reconciles a second | {cells} | {speedup:.2f} | at least 1.7 |",
        f"| CPU for each | {cpu[0]:.1f} ms | {cpu[1]:.1f} ms | {cpu[1] / cpu[0]:.2f} | |",
        f"| Objects in the fuller cache | {cached[0]:,} | {cached[1]:,} "
        f"| {cached[1] / cached[0]:.2f} | at most 0.6 |",
    ]


async def handover_table(kubeconfig: Path) -> list[str]:
    stopped = [await handover(kubeconfig, sharded, signal.SIGTERM) for sharded in (False, True)]
    killed = await asyncio.gather(  # these mostly wait
        *(handover(kubeconfig, sharded, signal.SIGKILL) for sharded in (False, True))
    )
    return [
        "| Hand-over | After SIGTERM | Target | After SIGKILL | Target |",
        "|---|---|---|---|---|",
        f"| Leader | {stopped[0]:.2f} s | 1 s | {killed[0]:.1f} s | 17 s |",
        f"| {SHARDS // 2} shards | {stopped[1]:.2f} s | 5 s | {killed[1]:.1f} s | 20 s |",
    ]


@click.command()
@click.option("--parents", type=click.IntRange(100), default=1000, show_default=True)
@click.option("--rounds", type=click.IntRange(1), default=3, show_default=True)
@click.option("--seconds", type=click.FloatRange(0.5), default=4, show_default=True)
@click.option("--write", is_flag=True, help="Also put the tables in docs/scaling.md.")
def main(parents: int, rounds: int, seconds: float, write: bool) -> None:
    load = os.getloadavg()[0]
    try:
        with ControlPlane(controller_manager=False) as plane:
            samples = asyncio.run(throughput(plane.kubeconfig, parents, rounds, seconds))
            handovers = asyncio.run(handover_table(plane.kubeconfig))
    except InformersError as error:
        raise click.ClickException(str(error)) from None
    setting = (
        f"{parents:,} parents and as many children; the median and range of {rounds} rounds of "
        f"{seconds:g} s.\nPython {platform.python_version()} on {os.cpu_count()} "
        f"{platform.machine()} cores, with a load average of {load:.1f} before the run."
    )
    text = "\n".join([*throughput_table(*samples), "", *handovers, "", setting, ""])
    click.echo(text, nl=False)
    if write:
        PAGE.write_text(_FIGURES.sub(lambda found: found[1] + text + found[2], PAGE.read_text()))


if __name__ == "__main__":
    main()
