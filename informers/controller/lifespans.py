"""Hold open what a manager's work needs, such as a connection pool."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from informers.controller.permissions import Permission
from informers.errors import InformersError, UsageError
from informers.objects.secrets import SeenSecrets, secrets_seen
from informers.shutdown import Shutdown
from informers.tasks import TaskSet

log = logging.getLogger("informers.manager")
T = TypeVar("T")
_CLOSE_BY = 4.0
"""Seconds after the grace period."""
_TIME_ONCE_CANCELLED = 0.25
_SECRETS_KEPT = 1000


@dataclass
class DeclaredLifespan:
    name: str
    open: Callable[[], AbstractAsyncContextManager[Any]]
    permissions: Sequence[Permission]
    held: list[Any] = field(default_factory=list)
    """Its value, while it is open."""

    @contextlib.asynccontextmanager
    async def running(self, shutdown: Shutdown) -> AsyncIterator[None]:
        # It gets a task of its own, as many context managers must end in the task that began them.
        tasks, closing = TaskSet(shutdown.stop_because), asyncio.Event()
        opened = asyncio.get_running_loop().create_future()
        task = tasks.spawn(self._hold(opened, closing), f"lifespan {self.name}")
        try:
            await asyncio.wait([task, opened], return_when=asyncio.FIRST_COMPLETED)
            if not opened.done():
                await task
            yield
        finally:
            closing.set()
            if opened.done():
                shutdown.begin()
                await shutdown.wait(task.done, _CLOSE_BY)
                if not task.done():
                    log.warning("the lifespan %r has not closed in time: cancelling", self.name)
            await tasks.close(_TIME_ONCE_CANCELLED if opened.done() else _CLOSE_BY)

    async def _hold(self, opened: "asyncio.Future[None]", closing: asyncio.Event) -> None:
        secrets_seen.set(secrets := SeenSecrets(_SECRETS_KEPT))
        try:
            async with self._context_manager() as value:
                self.held[:] = [value]
                opened.set_result(None)
                await closing.wait()
        except Exception as error:
            details = None if isinstance(error, InformersError) else error
            why = f"stopping, as the lifespan {self.name!r} failed: {error}"
            secrets.log(log, logging.ERROR, why, details)
            raise
        finally:
            self.held.clear()

    def _context_manager(self) -> AbstractAsyncContextManager[Any]:
        made: Any = self.open()
        if not isinstance(made, AbstractAsyncContextManager):
            getattr(made, "close", lambda: None)()  # a coroutine would warn that it never ran
            raise UsageError(
                f"a lifespan's function must return an async context manager, not a "
                f"{type(made).__name__}: use contextlib.asynccontextmanager"
            )
        return made


class Lifespan(Generic[T]):
    """Something that is open while a manager works. Get one from `manager.lifespan`."""

    def __init__(self, declared: DeclaredLifespan) -> None:
        self._declared = declared

    @property
    def name(self) -> str:
        """As logs and `informers explain` call it."""
        return self._declared.name

    @property
    def value(self) -> T:
        """What the context manager gave. Raises `UsageError` while it is not open."""
        if not self._declared.held:
            raise UsageError(
                f"the lifespan {self.name!r} is not open: read its value in a reconciler or a "
                "task, not in setup. In reconcile_once, give a stand-in with lifespans=[...]"
            )
        return self._declared.held[0]  # type: ignore[no-any-return]

    def replace(self, value: T) -> None:
        """For tests: use `value`. If the manager has yet to start, the real one is never opened."""
        self._declared.open = lambda: contextlib.nullcontext(value)
        self._declared.held[:] = [value]

    def __repr__(self) -> str:
        return f"<Lifespan {self.name}>"
