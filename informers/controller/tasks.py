"""Run the coroutines that were given to `manager.task`."""

import contextlib
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextvars import ContextVar
from typing import NamedTuple

from informers.cache.cache import Cache, Widening, catch_up
from informers.client.scope import WriteScope, write_scope
from informers.controller.failures import leaves
from informers.controller.permissions import Permission
from informers.controller.stacks import thread_at
from informers.coordination.ownership import Keys, Ownership
from informers.errors import InformersError
from informers.objects.secrets import SeenSecrets, secrets_seen
from informers.shutdown import Shutdown
from informers.tasks import TaskSet
from informers.threads import Threads, threads_started

log = logging.getLogger("informers.manager")
_SECRETS_KEPT = 1000


class BackgroundTask(NamedTuple):
    name: str
    run: Callable[[], Awaitable[None]]
    leader_only: bool
    permissions: Sequence[Permission]


in_leader_task: ContextVar[bool] = ContextVar("in_leader_task", default=False)


class TaskRunner:
    """The `Worker` of some tasks. They start whenever its `Ownership` gains the leader's keys."""

    def __init__(
        self,
        tasks: Sequence[BackgroundTask],
        caches: Sequence[Cache],
        ownership: Ownership,
        shutdown: Shutdown,
    ) -> None:
        self._declared, self._caches = tasks, caches
        self._ownership, self._shutdown = ownership, shutdown
        self._tasks, self._is_cancelled = TaskSet(shutdown.fail), False
        self._threads: list[tuple[str, Threads]] = []

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        await self._ownership.serve(self)
        yield

    async def catch_up(self) -> None:
        await catch_up(self._caches, "handover")

    async def take_up(self, keys: Keys) -> None:
        self._is_cancelled = False
        self._threads = [(task.name, Threads()) for task in self._declared]
        for task, (_, threads) in zip(self._declared, self._threads, strict=True):
            self._tasks.spawn(self._run(task, threads, self._ownership.fence(None)), task.name)

    def cancel(self, keys: Keys) -> None:
        if not self._is_cancelled:  # a second cancellation would cut their clean-up short
            self._is_cancelled = True
            self._tasks.cancel()

    def unfinished(self, keys: Keys) -> list[str]:
        """A task is not expected to end until it has been cancelled."""
        if not self._is_cancelled:
            return []
        places = {name: thread_at(threads) for name, threads in self._threads if threads.are_busy()}
        places |= {task.get_name(): "ignores its cancellation" for task in self._tasks}
        return [f"the task {name!r}, which {place}" for name, place in places.items()]

    def has_unsent_events(self) -> bool:
        return False

    async def _run(self, task: BackgroundTask, threads: Threads, fence: Callable[[], bool]) -> None:
        secrets_seen.set(secrets := SeenSecrets(_SECRETS_KEPT))
        threads_started.set(threads)
        write_scope.set(WriteScope(fence))
        in_leader_task.set(task.leader_only)
        while True:
            try:
                return await task.run()
            except Exception as error:
                widening = [each.cache for each in leaves(error) if isinstance(each, Widening)]
                if not fence():
                    why = f"the task {task.name!r} ended with its Lease: {error}"
                    return secrets.log(log, logging.WARNING, why, None)
                if not widening:
                    why = f"stopping, as the task {task.name!r} failed: {error}"
                    details = None if isinstance(error, InformersError) else error
                    secrets.log(log, logging.ERROR, why, details)
                    return self._shutdown.stop_because(task.name, error)
            log.info("the task %r starts again once the cache that it reads is whole", task.name)
            await catch_up(widening, "unsharded")
