import asyncio

import looptime


def run_virtually(coroutine, start=0):
    """Run on a new loop whose clock jumps to the next timer."""
    with asyncio.Runner(loop_factory=lambda: looptime.new_event_loop(start=start)) as runner:
        return runner.run(coroutine)


def now():
    return asyncio.get_running_loop().time()


async def take(queue, count=None):
    """Get and finish `count` keys, or as many as are ready."""
    keys = []
    for _ in range(len(queue) if count is None else count):
        keys.append(await queue.get())
        queue.done(keys[-1])
    return keys
