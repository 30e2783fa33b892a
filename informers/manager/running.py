"""Keep a manager running until it is told to stop, which may be before it has started."""

import asyncio
import signal
import threading
from contextlib import AbstractAsyncContextManager
from typing import Any

import anyio

from informers.manager.lifecycle import Lifecycle
from informers.tasks import TaskSet


async def run_until_stopped(
    manager: AbstractAsyncContextManager[Any], lifecycle: Lifecycle
) -> None:
    helpers = TaskSet()
    try:
        if threading.current_thread() is threading.main_thread():
            helpers.spawn(_obey_signals(lifecycle), "signals")
        starting = asyncio.ensure_future(manager.__aenter__())
        stopping = helpers.spawn(lifecycle.should_stop.wait(), "stop")
        try:
            await asyncio.wait([starting, stopping], return_when=asyncio.FIRST_COMPLETED)
            if starting.done():
                starting.result()
                await stopping
        finally:
            if await _has_started(starting, lifecycle):
                await manager.__aexit__(None, None, None)
    finally:
        await helpers.close()


async def _has_started(starting: "asyncio.Future[Any]", lifecycle: Lifecycle) -> bool:
    """Cuts short a start that is still under way. Raises what a failed one raised."""
    if not starting.done():
        if not lifecycle.stopping:  # else it has failed, and is cleaning up
            starting.cancel()
        with anyio.CancelScope(shield=True):
            await asyncio.wait([starting])
    if starting.cancelled():
        return False
    starting.result()
    return True


async def _obey_signals(lifecycle: Lifecycle) -> None:
    with anyio.open_signal_receiver(signal.SIGTERM, signal.SIGINT) as signals:
        async for _ in signals:
            if lifecycle.should_stop.is_set():
                lifecycle.out_of_patience.set()
            lifecycle.should_stop.set()
