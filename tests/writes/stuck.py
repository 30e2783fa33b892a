"""For `informers run`: work that never ends, and that counts its steps in the file `beats`."""

import asyncio
import contextlib
import time
from concurrent.futures import ThreadPoolExecutor

from informers.api.core_v1 import ConfigMap


def beat():
    with open("beats", "a") as beats:
        beats.write(".")


def call_the_cloud():
    for _ in range(3000):
        beat()
        time.sleep(0.02)


async def swallow(*given):
    for _ in range(3000):
        beat()
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.sleep(0.02)


def reconciling(reconcile):
    return lambda manager: manager.controller("cloud", manager.informer(ConfigMap), reconcile)


async def leave_a_task(obj, ctx):
    left.append(asyncio.create_task(swallow()))


async def use_a_pool(obj, ctx):
    await asyncio.get_running_loop().run_in_executor(pool, call_the_cloud)


def task(manager):
    manager.task("poller", lambda: asyncio.to_thread(call_the_cloud))


left, pool = [], ThreadPoolExecutor(thread_name_prefix="own-pool")
thread = reconciling(lambda obj, ctx: asyncio.to_thread(call_the_cloud))
swallowing, leaving, pooled = map(reconciling, (swallow, leave_a_task, use_a_pool))
