"""Know whether the calls that a piece of work handed to threads have ended.

Cancelling `asyncio.to_thread` stops the waiting and not the thread, which goes on working.
"""

import asyncio
import contextvars
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from types import FrameType
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


class Threads:
    """The calls that one reconcile or task has handed to threads."""

    _calls: "dict[Future[Any], list[int]] | None" = None
    """Each unfinished call of the default executor, with the thread that runs it, once one does."""

    def add(self, call: "Future[Any]", thread: list[int]) -> None:
        calls = self._calls = {} if self._calls is None else self._calls
        calls[call] = thread
        call.add_done_callback(calls.pop)

    def are_busy(self, *, has_awaited: bool = True) -> bool:
        """Work that has never awaited has not used anyio, which spares the search for that."""
        return bool(self._calls) or (has_awaited and any(self._anyio_frames()))

    def frames(self) -> list[FrameType]:
        """Where each of the threads is now."""
        frames = sys._current_frames()
        threads = [each for thread in dict(self._calls or {}).values() for each in thread]
        return [*(frames[each] for each in threads if each in frames), *self._anyio_frames()]

    def _anyio_frames(self) -> Iterator[FrameType]:
        """anyio has threads of its own and no hook, but each holds the context of its caller."""
        threads = [each for each in threading.enumerate() if type(each).__module__[:6] == "anyio."]
        frames = sys._current_frames() if threads else {}
        for innermost in filter(None, (frames.get(each.ident or 0) for each in threads)):
            if any(each.get(threads_started) is self for each in _contexts_of_anyio(innermost)):
                yield innermost


def _contexts_of_anyio(innermost: FrameType) -> Iterator[contextvars.Context]:
    """Which of anyio's functions holds the caller's context differs between its versions."""
    for frame, _ in traceback.walk_stack(innermost):
        if frame.f_globals.get("__name__", "").startswith("anyio."):
            yield from (e for e in list(frame.f_locals.values()) if type(e) is contextvars.Context)


threads_started: contextvars.ContextVar[Threads | None] = contextvars.ContextVar(
    "threads_started", default=None
)


class _Executor(ThreadPoolExecutor):
    def submit(self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> "Future[T]":
        thread: list[int] = []

        def call() -> T:
            thread.append(threading.get_ident())
            return fn(*args, **kwargs)

        future = super().submit(contextvars.copy_context().run, call)
        if (threads := threads_started.get()) is not None:
            threads.add(future, thread)
        return future


def follow_threads() -> None:
    """Give the running loop a default executor that tells `threads_started` of each call."""
    asyncio.get_running_loop().set_default_executor(_Executor(thread_name_prefix="asyncio"))
