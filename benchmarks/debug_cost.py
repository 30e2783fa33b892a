"""Print the CPU time of a reconcile that does nothing, history and hot-loop detection included."""

import asyncio
import statistics
import time

from kubernetes_asyncio.client import Configuration

from informers import Context, Key, Manager, connect

RECONCILES = 20_000
ROUNDS = 31


async def microseconds_per_reconcile(count: int) -> list[float]:
    keys, done = [Key("ns", str(number)) for number in range(count)], asyncio.Event()

    async def reconcile(key: Key, ctx: Context) -> None:
        if key == keys[-1]:
            done.set()

    # With no informer and no start-up check, the manager sends no request.
    manager = Manager(connect(Configuration(host="http://127.0.0.1:1")), preflight=False)
    controller, rounds = manager.key_controller("measured", reconcile), []
    async with manager:
        for _ in range(ROUNDS):
            start = time.process_time()
            for _ in range(RECONCILES // count):
                done.clear()
                for key in keys:
                    controller.enqueue(key)
                await done.wait()
            rounds.append((time.process_time() - start) * 1e6 / RECONCILES)
    return rounds


if __name__ == "__main__":
    for count in (100, 20_000):
        times = asyncio.run(microseconds_per_reconcile(count))
        print(f"{count} keys: best {min(times):.1f} µs, median {statistics.median(times):.1f} µs")
