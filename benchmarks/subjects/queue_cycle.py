"""Adds, gets and finishes every key, pass after pass, on a queue that keeps metrics."""

import asyncio
import sys
from operator import itemgetter

from prometheus_client import CollectorRegistry

import workqueue
from benchmarks.subjects.tally import Tally, report


async def main(tally: Tally) -> None:
    registry = CollectorRegistry()
    group = itemgetter(-1) if "grouped" in sys.argv else None  # ten groups
    queue = workqueue.Queue[str]("bench", group=group, registry=registry)
    keys = [f"team/pod-{number}" for number in range(tally.orders["keys"])]
    checksum = 0
    for _ in range(tally.orders["passes"]):
        for key in keys:
            queue.add(key)
        for _ in keys:
            key = await queue.get()
            checksum += len(key)
            queue.done(key)
    labels = {"name": "bench", "controller": "bench"}
    finished = registry.get_sample_value("workqueue_work_duration_seconds_count", labels)
    report(seen=finished or 0, checksum=checksum, cached=len(queue))
    await asyncio.Event().wait()


asyncio.run(main(Tally()))
