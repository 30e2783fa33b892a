"""Workers that run a handler for each key of a queue."""

import asyncio
import inspect
import logging
from collections.abc import Awaitable, Callable, Hashable
from typing import TypeVar

from workqueue import checks
from workqueue.queue import Queue, QueueClosed

K = TypeVar("K", bound=Hashable)

log = logging.getLogger("workqueue")


class _NotAsync(Exception):
    """The handler returned something that cannot be awaited."""


async def serve(
    queue: Queue[K], handler: Callable[[K], Awaitable[object]], *, workers: int = 1
) -> None:
    """Await `handler(key)` for each key, `workers` at a time, until the queue is closed and empty.

    A key whose handler raises is logged and retried with the queue's backoff; a success clears its
    failures. Cancelling `serve` cancels the handlers and, if the queue is open, adds their keys
    again. Raises `TypeError` as soon as `handler` turns out not to be asynchronous.
    """
    checks.count("workers", workers, least=1)
    if not callable(handler):
        raise TypeError(f"handler must be an async function, not {handler!r}")
    stopping = _was_cancelled_check()
    try:
        async with asyncio.TaskGroup() as tasks:
            for number in range(workers):
                name = f"{queue.name} worker {number}"
                tasks.create_task(_work(queue, handler, stopping), name=name)
    except* _NotAsync:
        pass
    else:
        return
    raise TypeError(
        f"handler {getattr(handler, '__qualname__', type(handler).__name__)} is not asynchronous: "
        "define it with `async def`, or pass `lambda key: asyncio.to_thread(handler, key)`"
    )


async def _work(
    queue: Queue[K], handler: Callable[[K], Awaitable[object]], stopping: Callable[[], bool]
) -> None:
    # A handler may swallow our cancellation, or turn it into another exception.
    while not stopping():
        try:
            key = await queue.get()
        except QueueClosed:
            return
        try:
            work = handler(key)
            if not inspect.isawaitable(work):
                raise _NotAsync
            await work
        except (Exception, asyncio.CancelledError) as error:
            # A CancelledError that is not ours, say from a cancelled future, is a failure too.
            is_stopped = isinstance(error, asyncio.CancelledError) and stopping()
            if is_stopped or isinstance(error, _NotAsync):
                queue.add(key, priority=queue.priority(key))
                raise
            _retry(queue, key)
        else:
            queue.forget(key)
        finally:
            queue.done(key)


def _retry(queue: Queue[K], key: K) -> None:
    queue.retry(key)
    due_in = queue.inspect(key).due_in
    outlook = "the queue is closed" if due_in is None else f"next run in {due_in:.3g} s"
    log.exception("%s: %r failed; %s", queue.name, key, outlook)


def _was_cancelled_check() -> Callable[[], bool]:
    """A function that tells whether the calling task has been cancelled since this call.

    A worker cannot check its own task: before Python 3.13, a `TaskGroup` that fails in a handler
    leaves that task looking cancelled.
    """
    task = asyncio.current_task()
    before = task.cancelling() if task else 0
    return lambda: task is not None and task.cancelling() > before
