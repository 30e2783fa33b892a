"""Clean-up that a cancellation cannot cut short."""

import asyncio
import contextlib
import sys
from collections.abc import Awaitable
from typing import TypeVar

T = TypeVar("T")


async def finish(work: Awaitable[T]) -> T:
    """Await `work` to its end, however often the caller is cancelled meanwhile.

    If the caller was cancelled, the cancellation is then raised, with any error of `work` as its
    cause. `work` runs in a task of its own, so it cannot leave a task group or a cancel scope that
    the caller entered. It must set its own deadline.
    """
    task = asyncio.ensure_future(work)
    cancellation: asyncio.CancelledError | None = None
    # Without the shield, a cancelled anyio scope would cancel us again on every turn of the loop.
    # A program that has not imported anyio has no such scope, and is spared that import.
    anyio = sys.modules.get("anyio")
    with anyio.CancelScope(shield=True) if anyio else contextlib.nullcontext():
        while not task.done():
            try:
                await asyncio.wait([task])
            except asyncio.CancelledError as error:
                cancellation = error
    if cancellation is not None:
        raise cancellation from (None if task.cancelled() else task.exception())
    return task.result()
