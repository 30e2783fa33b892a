"""Throughput with one and two replicas, and hand-overs under real signals."""

import asyncio
import signal
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks.shards.replicas import PATIENCE, Replica, running, until
from benchmarks.shards.subject import busy
from informers import Manager, ObjectMeta, connect
from informers.api.core_v1 import ConfigMap, Namespace

SHARDS = 16
HANDED_OVER = 100


class Sample(NamedTuple):
    rate: float
    cores: float
    """CPU seconds a second, in all replicas."""
    cached: int
    """Parents and children, in the replica that has the most."""


async def populate(kubeconfig: Path, namespace: str, count: int) -> None:
    async with connect(kubeconfig, qps=None) as cluster:
        await cluster.create(Namespace(metadata=ObjectMeta(name=namespace)))
        names = (f"parent-{number}" for number in range(count))

        async def create() -> None:
            for name in names:
                await cluster.create(ConfigMap(metadata=ObjectMeta(namespace=namespace, name=name)))

        await asyncio.gather(*(create() for _ in range(8)))


async def throughput(
    kubeconfig: Path, parents: int, rounds: int, seconds: float
) -> tuple[list[Sample], list[Sample]]:
    """One replica stays, and a second joins and leaves in each round."""
    await populate(kubeconfig, "busy", parents)
    manager = Manager(connect(kubeconfig, qps=None), namespace="busy")
    busy(manager, steps=0)
    async with manager:  # creates the children
        await manager.settle(PATIENCE)
    command = (kubeconfig, "busy", "busy", f"--shards={SHARDS}")
    alone, together = [], []
    async with running(*command) as first:
        for _ in range(rounds):
            alone.append(await _sample([first], parents, seconds))
            async with running(*command) as second:
                together.append(await _sample([first, second], parents, seconds))
    return alone, together


async def _sample(replicas: list[Replica], parents: int, seconds: float) -> Sample:
    async def steady() -> bool:
        found = [await replica.metrics() for replica in replicas]
        return all(each["shard_held"] == SHARDS // len(replicas) for each in found) and all(
            sum(each[f"informer_objects/{kind}"] for each in found) == parents
            for kind in ("configmaps", "secrets")
        )

    async def measure(replica: Replica) -> Sample:
        before, started = await replica.metrics(), time.monotonic()
        await asyncio.sleep(seconds)
        after, ended = await replica.metrics(), time.monotonic()
        rate = {name: (after[name] - before[name]) / (ended - started) for name in after}
        done = rate["controller_runtime_reconcile_total"]
        done -= rate["controller_runtime_reconcile_errors_total"]
        cached = after["informer_objects/configmaps"] + after["informer_objects/secrets"]
        return Sample(done, rate["process_cpu_seconds_total"], int(cached))

    await until(steady, "an even division")
    rates, cores, cached = zip(*await asyncio.gather(*map(measure, replicas)), strict=True)
    return Sample(sum(rates), sum(cores), max(cached))


async def handover(kubeconfig: Path, sharded: bool, number: signal.Signals) -> float:
    """Seconds from the signal until the survivor has reconciled every key that it lacked."""
    namespace = f"{'shards' if sharded else 'leader'}-{number.name.lower()}"
    await populate(kubeconfig, namespace, HANDED_OVER)
    command = (
        kubeconfig,
        namespace,
        "announcing",
        f"--shards={SHARDS}" if sharded else "--lease=x",
    )

    async def has_all(replica: Replica) -> bool:
        return len(replica.reconciled) == HANDED_OVER

    async with running(*command) as victim:
        await until(lambda: has_all(victim), "the first reconciles")
        async with running(*command) as survivor:

            async def joined() -> bool:
                found = await survivor.metrics()
                if sharded:
                    return found["shard_held"] == SHARDS // 2
                return found["informer_objects/leases"] > 0

            await until(joined, "the join")
            await asyncio.sleep(1)
            signalled = time.monotonic()
            victim.process.send_signal(number)
            await until(lambda: has_all(survivor), "the hand-over")
            return max(survivor.reconciled.values()) - signalled
