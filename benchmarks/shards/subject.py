"""The controllers that the replicas run, through `informers run`."""

import time

from informers import Context, Manager, ObjectMeta
from informers.api.core_v1 import ConfigMap, Secret

STEPS = 100_000


def busy(manager: Manager, steps: int = STEPS) -> None:
    """Computes, applies a child that is already right, and asks to run again."""

    async def reconcile(parent: ConfigMap, ctx: Context) -> None:
        sum(step * step % 7 for step in range(steps))
        name = f"child-of-{parent.metadata.name}"
        await ctx.apply(Secret(metadata=ObjectMeta(name=name), string_data={"of": ctx.key.name}))
        if steps:
            ctx.requeue_after(0)

    parents, children = manager.informer(ConfigMap), manager.informer(Secret)
    manager.controller("busy", parents, reconcile, owns=[children], workers=4)


def announcing(manager: Manager) -> None:
    """Prints when it reconciles what."""

    async def reconcile(parent: ConfigMap, ctx: Context) -> None:
        print(time.monotonic(), parent.metadata.name, flush=True)

    manager.controller("announcing", manager.informer(ConfigMap), reconcile)
