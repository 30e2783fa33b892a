"""`make soak`: a long storm, after which the replica that was never killed is as it was before."""

import argparse
import asyncio
import logging
import sys
import tempfile
import time
from pathlib import Path

from informers.testing import ControlPlane
from tests.chaos.replica import Vitals
from tests.chaos.run import Chaos
from tests.support import config_map, eventually

WARM_UP = 30
IDLE_CONNECTIONS_CLOSE = 35
# Allocators keep what the busiest moment needed, so it is the memory in use, and not the resident
# size, that must come back.
GROWTH_ALLOWED = {"resident_mib": 1.5, "heap_blocks": 1.05, "malloc_kib": 1.1, "outcome_series": 2}
MOST_POOLED_SOCKETS = 32


async def at_rest(chaos):
    """The survivor's vitals, with the cluster empty again and the shards shared evenly."""

    async def balanced():
        await asyncio.sleep(1)
        return await chaos.survivor.value("shard_held") == 2

    await chaos.workload.remove_everything()
    pause = await chaos.cluster.create(config_map("default", "pause"))
    await chaos.victim.until_ready(restarting=True)
    await eventually(balanced, timeout=120)
    await asyncio.sleep(IDLE_CONNECTIONS_CLOSE)
    readings = []
    for _ in range(5):  # any one may catch a Lease being renewed
        readings.append(await chaos.survivor.vitals())
        await asyncio.sleep(0.7)
    await chaos.cluster.delete(pause)
    return Vitals(*map(min, zip(*readings, strict=True)))


async def soak(seconds, rounds, seed, directory):
    async with (
        ControlPlane() as plane,
        Chaos(plane, "default", directory, seed, "--shards", "4").running() as chaos,
    ):
        await chaos.storm(WARM_UP)
        readings = [await at_rest(chaos)]
        print(f"Warmed up. Storming {rounds} x {seconds:g} s with seed {seed}.", flush=True)
        chaos.happened.clear()
        chaos.workload.writes = chaos.workload.changes = 0
        for _ in range(rounds):
            ends = time.monotonic() + seconds
            await chaos.storm(seconds)
            print(f"All was in order {time.monotonic() - ends:.0f} s after the storm.", flush=True)
            readings.append(await at_rest(chaos))
        print(f"{chaos.workload.writes} writes; {chaos.workload.changes} changes, each one version")
        print(", ".join(f"{count} x {name}" for name, count in sorted(chaos.happened.items())))
    leaks = 0
    for name, *values in zip(Vitals._fields, *readings, strict=True):
        limit, now = values[0] * GROWTH_ALLOWED.get(name, 1), values[-1]
        leaks += (leaked := now > (MOST_POOLED_SOCKETS if name == "pooled_sockets" else limit))
        print(f"{name:<16}", *(f"{each:>9}" for each in values), "LEAK" if leaked else "")
    return bool(leaks)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--rounds", type=int, default=1, help="storms, with a reading after each")
    parser.add_argument("--seed", type=int, default=1)
    arguments, logs = parser.parse_args(), Path(tempfile.mkdtemp(prefix="soak-"))
    logging.basicConfig(filename=logs / "soak.log")
    print(f"Logs are in {logs}", flush=True)
    sys.exit(asyncio.run(soak(arguments.seconds, arguments.rounds, arguments.seed, logs)))
