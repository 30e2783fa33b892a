"""Print the CPU time of one add, get and done, with metrics on."""

import asyncio
import statistics
import time

from prometheus_client import CollectorRegistry

from workqueue import Queue

KEYS = [f"ns{number % 10}/{number}" for number in range(5000)]
ROUNDS = 201


async def microseconds_per_key(queue: Queue[str]) -> float:
    start = time.process_time()
    for key in KEYS:
        queue.add(key)
    for _ in KEYS:
        queue.done(await queue.get())
    return (time.process_time() - start) * 1e6 / len(KEYS)


async def main() -> None:
    registry = CollectorRegistry()
    for queue in (
        Queue[str]("plain", registry=registry),
        Queue[str]("grouped", registry=registry, group=lambda key: key[:3]),
    ):
        rounds = [await microseconds_per_key(queue) for _ in range(ROUNDS)]
        print(f"{queue.name}: best {min(rounds):.1f} µs, median {statistics.median(rounds):.1f} µs")


if __name__ == "__main__":
    asyncio.run(main())
