"""Runs something for each object of an informer, for as long as the object exists."""

import asyncio
import sys

from informers import finish


async def for_each(informer, run, version):
    """Keep one task for each object, and start it anew when the object's `version` changes."""
    tasks = {}

    async def stop(uid):
        _, task = tasks.pop(uid)
        task.cancel()
        [outcome] = await asyncio.gather(task, return_exceptions=True)
        if isinstance(outcome, Exception):
            print(f"{task.get_name()} failed: {outcome!r}", file=sys.stderr)

    try:
        async for _ in informer.changes():
            objects = {each.metadata.uid: each for each in informer}
            for uid, (started, _) in list(tasks.items()):
                if uid not in objects or version(objects[uid]) != started:
                    await stop(uid)
            for uid in objects.keys() - tasks.keys():
                task = asyncio.create_task(run(objects[uid]), name=str(objects[uid].key))
                tasks[uid] = version(objects[uid]), task
    finally:
        await finish(asyncio.gather(*map(stop, list(tasks))))
