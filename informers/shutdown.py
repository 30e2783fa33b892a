"""The one request to stop a manager, and the deadlines that all its components share."""

import asyncio
import logging
import math
from collections.abc import Callable

from informers.errors import InformersError, StuckWork
from informers.tasks import now, poll

log = logging.getLogger("informers.manager")
_TIME_ONCE_STUCK = 0.3


class Shutdown:
    def __init__(self, grace_period: float) -> None:
        self.grace_period = grace_period
        self.requested, self.begun = asyncio.Event(), asyncio.Event()
        self.failure: BaseException | None = None
        self.failed_task = ""
        self.grace_ends = self._give_up_at = math.inf

    def request(self) -> None:
        self.requested.set()

    def begin(self) -> None:
        self.grace_ends = min(self.grace_ends, now() + self.grace_period)
        self.requested.set()
        self.begun.set()

    def end_grace_period(self) -> None:
        self.grace_ends = min(self.grace_ends, now())

    def fail(self, task: str, error: BaseException) -> None:
        """Log that a task has failed, and stop."""
        details = None if isinstance(error, InformersError) else error
        log.error("stopping, as the task %r failed: %s", task, error, exc_info=details)
        self.stop_because(task, error)

    def stop_because(self, task: str, error: BaseException) -> None:
        if self.failure is None:
            self.failure, self.failed_task = error, task
        self.request()

    def give_up(self, why: str) -> None:
        """Work cannot be stopped. Nothing more is waited for, as another replica may take over."""
        log.error("%s", why)
        if not isinstance(self.failure, StuckWork):
            self.failure, self.failed_task = StuckWork(why), "stop"
            self._give_up_at = now() + _TIME_ONCE_STUCK
        self.end_grace_period()
        self.request()

    async def wait(self, is_done: Callable[[], object], after_grace: float = 0) -> None:
        """Until `is_done()`, or else until that many seconds after the grace period."""
        await poll(
            lambda: is_done() or now() >= min(self.grace_ends + after_grace, self._give_up_at)
        )
