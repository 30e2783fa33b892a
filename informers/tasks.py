"""Owning background tasks, sharing the event loop fairly, and waiting between attempts."""

import asyncio
import contextvars
import logging
import math
import random
import types
from collections.abc import Callable, Coroutine, Generator, Iterable, Iterator
from time import perf_counter
from typing import Any

from informers.cleanup import finish

log = logging.getLogger("informers")
POLL_INTERVAL = 0.01


class TaskSet:
    """Tasks with one owner. Unlike a task group, any task may add to it or close it."""

    def __init__(self, on_failure: Callable[[str, BaseException], object] | None = None) -> None:
        self._tasks: set[asyncio.Task[Any]] = set()
        self._on_failure = on_failure or _log_failure

    def spawn(self, work: Coroutine[Any, Any, Any], name: str) -> asyncio.Task[Any]:
        # A fresh context, or the task would act as part of whichever reconcile started it.
        task = asyncio.create_task(work, name=name, context=contextvars.Context())
        self._tasks.add(task)
        task.add_done_callback(self._finished)
        return task

    def __iter__(self) -> Iterator[asyncio.Task[Any]]:
        return (task for task in list(self._tasks) if not task.done())

    def cancel(self) -> None:
        for task in self:
            task.cancel()

    async def close(self, timeout: float | None = None) -> set[asyncio.Task[Any]]:
        """Cancel every task and wait for it. Returns those that outlast `timeout`."""
        return await stop(self._tasks, timeout)

    def _finished(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            self._on_failure(task.get_name(), error)


def _log_failure(name: str, error: BaseException) -> None:
    log.error("the task %r failed", name, exc_info=error)


async def stop(
    tasks: Iterable[asyncio.Task[Any]], timeout: float | None = None
) -> set[asyncio.Task[Any]]:
    """Cancel tasks and wait for them, even if the caller is being cancelled itself."""
    running = {task for task in tasks if task.cancel()}
    if running:
        _, running = await finish(asyncio.wait(running, timeout=timeout))
    return running


@types.coroutine
def in_context(
    work: Coroutine[Any, Any, None], context: contextvars.Context, on_await: Callable[[], None]
) -> Generator[Any, Any, None]:
    """Await `work` in `context`, as a task of its own would, at a tenth of a task's cost."""
    step: Callable[[Any], Any] = work.send
    value: Any = None
    while True:
        try:
            awaited = context.run(step, value)
        except StopIteration:
            return
        on_await()
        try:
            step, value = work.send, (yield awaited)
        except BaseException as error:
            step, value = work.throw, error


class Signal:
    """Wakes everyone who waits for something to change. Cheap to fire when nobody does."""

    __slots__ = ("listeners",)

    def __init__(self) -> None:
        self.listeners: list[Callable[[], object]] = []

    def fire(self) -> None:
        for listener in tuple(self.listeners):
            try:
                listener()
            except Exception:  # it must not end the watch that fired, or starve the others
                log.exception("the listener %r failed", listener)

    async def until(self, condition: Callable[[], object]) -> None:
        changed = asyncio.Event()
        self.listeners.append(changed.set)
        try:
            while not condition():
                changed.clear()
                await changed.wait()
        finally:
            self.listeners.remove(changed.set)


class Pacer:
    """Cuts a long computation into slices: `if pacer.due(): await pacer.rest()`."""

    __slots__ = ("_ends",)
    SLICE = 0.003

    def __init__(self) -> None:
        self._ends = perf_counter() + self.SLICE

    def due(self) -> bool:
        return perf_counter() > self._ends

    async def rest(self) -> None:
        await asyncio.sleep(0)
        self._ends = perf_counter() + self.SLICE


class Backoff:
    """Delays that triple up to `cap`, each times a random factor from 1 to 2."""

    def __init__(self, first: float = 0.25, cap: float = 30.0) -> None:
        self._first, self._cap = first, cap
        self._level = 0.0

    def next(self) -> float:
        delay = self._first * 3**self._level
        if delay < self._cap:
            self._level += 1
        return float(min(delay, self._cap) * random.uniform(1, 2))

    def relax(self, steps: float) -> None:
        """Undo some failures; `math.inf` undoes them all."""
        self._level = max(0.0, self._level - steps)


async def poll(is_done: Callable[[], object], deadline: float = math.inf) -> None:
    """Wait for what nothing announces, such as the end of a thread, until `deadline` at most."""
    while not is_done() and now() < deadline:  # noqa: ASYNC110
        await asyncio.sleep(POLL_INTERVAL)


def jittered(seconds: float) -> float:
    """Within a tenth of `seconds`, so that timers started together drift apart."""
    return seconds * random.uniform(0.9, 1.1)


def now() -> float:
    return asyncio.get_running_loop().time()
