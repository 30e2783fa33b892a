"""A replica for `informers run`. Each reconcile notes its steps in the file `$JOURNAL`."""

import asyncio
import contextlib
import os
import time

from informers import Fenced, Permission
from informers.api.core_v1 import ConfigMap


def note(what, key):
    with open(os.environ["JOURNAL"], "a") as journal:
        journal.write(f"{time.monotonic()} {os.getpid()} {what} {key}\n")


def setup(manager):
    async def finish(obj, ctx):
        # Every third key is slow enough to outlast a hand-over that would not wait for it.
        await asyncio.sleep(0.1 if int(obj.metadata.name[1:]) % 3 else 1.5)
        done = {"data": {"done": obj.data["wanted"]}}
        with contextlib.suppress(Fenced):  # nobody may be left to catch it
            await ctx.cluster.patch(obj, done, if_unchanged=False)

    async def reconcile(obj, ctx):
        note("begin", obj.metadata.name)
        try:
            if obj.data.get("done") != obj.data.get("wanted"):
                # Shielded and unguarded: only the fence keeps this from undoing a newer write.
                await asyncio.shield(finish(obj, ctx))
        finally:
            note("end", obj.metadata.name)

    parents = manager.informer(ConfigMap, labels={"role": "parent"})
    permissions = [Permission(ConfigMap, "patch")]
    manager.controller("parents", parents, reconcile, workers=16, permissions=permissions)
