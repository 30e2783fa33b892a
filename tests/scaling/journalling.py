"""A replica for `informers run`. Each reconcile notes its steps in the file `$JOURNAL`."""

import asyncio
import os
import time

from informers import Permission
from informers.api.core_v1 import ConfigMap


def note(what, key):
    with open(os.environ["JOURNAL"], "a") as journal:
        journal.write(f"{time.monotonic()} {os.getpid()} {what} {key}\n")


def setup(manager):
    async def reconcile(obj, ctx):
        wanted = obj.data.get("wanted")
        note("begin", obj.metadata.name)
        try:
            if obj.data.get("done") != wanted:
                await asyncio.sleep(0.1)
                # Unguarded, so only the fence keeps a deposed replica from undoing a newer write.
                done = {"data": {"done": wanted, "by": str(os.getpid())}}
                await ctx.cluster.patch(obj, done, if_unchanged=False)
        finally:
            note("end", obj.metadata.name)

    parents = manager.informer(ConfigMap, labels={"role": "parent"})
    permissions = [Permission(ConfigMap, "patch")]
    manager.controller("parents", parents, reconcile, workers=16, permissions=permissions)
