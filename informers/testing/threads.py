"""Run blocking set-up and clean-up from async code."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

import anyio

T = TypeVar("T")


async def finish_in_thread(function: Callable[[], T]) -> T:
    """Call `function` in a thread. Cancellation waits for it, so nothing is left half done."""
    future = asyncio.get_running_loop().run_in_executor(None, function)
    try:
        return await asyncio.shield(future)
    except asyncio.CancelledError:
        with anyio.CancelScope(shield=True):
            await asyncio.wait([future])
        future.exception()  # superseded by the cancellation, so not worth a log line
        raise
