"""Notice, from another thread, that the event loop is blocked, and catch the culprit in the act."""

import asyncio
import contextlib
import logging
import sys
import threading
import time
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from informers.controller.attempt import Attempt
from informers.controller.runner import Runner
from informers.controller.stacks import executing_at, works_for
from informers.debug.describing import Reminders

log = logging.getLogger("informers.manager")

_TICK = 0.1
_TOO_LONG_FOR_A_RECONCILE = 0.5
_TOO_LONG_FOR_ANYTHING = 2.0
_ENOUGH_WITNESSED = 0.4
_BLOCKS_KEPT = 10


@dataclass
class Block:
    started: float
    """By `time.monotonic`."""
    culprit: str
    place: str
    log_fields: dict[str, str]
    duration: float = 0.0


class Watchdog:
    def __init__(self, runners: Sequence[Runner]) -> None:
        self.blocks: deque[Block] = deque(maxlen=_BLOCKS_KEPT)
        self.seconds: defaultdict[str, float] = defaultdict(float)
        """Spent blocked, by controller; the empty name stands for all other code."""
        self._runners = runners
        self.loop, self._thread_of_loop = asyncio.get_running_loop(), threading.get_ident()
        self._answered = time.monotonic(), time.process_time()
        self._caught: Block | None = None
        self._reminders = Reminders()
        self._closing = threading.Event()

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        thread = threading.Thread(target=self._watch, name="informers watchdog", daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._closing.set()
            thread.join()

    def _answer(self) -> None:
        """The one method that runs on the loop."""
        self._answered = time.monotonic(), time.process_time()
        block, self._caught = self._caught, None
        if block is not None:
            block.duration = self._answered[0] - block.started
            self.blocks.append(block)
            self.seconds[block.log_fields.get("controller", "")] += block.duration

    def _watch(self) -> None:
        seen, ticks_unanswered = None, 0
        while not self._closing.wait(_TICK):
            if not self.loop.is_running():  # as between a test's fixtures
                self._answered = time.monotonic(), time.process_time()
                continue
            answered = self._answered
            seen, ticks_unanswered = answered, ticks_unanswered + 1 if answered is seen else 0
            if self._caught is None:
                self._look(*answered, ticks_unanswered)
            if not ticks_unanswered:
                try:
                    self.loop.call_soon_threadsafe(self._answer)
                except RuntimeError:  # the loop has just been closed
                    return

    def _look(self, since: float, cpu: float, ticks_unanswered: int) -> None:
        silence = time.monotonic() - since
        # This thread cannot run during a call that holds the GIL, but then CPU time passes.
        # If neither happened, the whole process was paused.
        witnessed = ticks_unanswered * _TICK + time.process_time() - cpu
        if silence < _TOO_LONG_FOR_A_RECONCILE + _TICK or witnessed < _ENOUGH_WITNESSED:
            return
        task = asyncio.current_task(self.loop)
        frame = sys._current_frames().get(self._thread_of_loop)
        attempt = self._attempt_of(task) if task else None
        # If the loop has answered meanwhile, we are looking at a bystander.
        if frame is None or self._answered[0] != since:
            return
        if attempt is not None:
            culprit = f"the reconciler of {attempt.controller!r}"
        elif silence > _TOO_LONG_FOR_ANYTHING:
            culprit = "a callback" if task is None else f"the task {task.get_name()!r}"
        else:
            return
        place = str(executing_at(frame))
        block = self._caught = Block(since, culprit, place, attempt.log_fields if attempt else {})
        # Said now, and from this thread, as the loop may never come back.
        if self._reminders.due(block.place, since):
            log.warning(
                "%s has blocked the event loop for over %.1f s, at %s: nothing else runs "
                "meanwhile, so await an async call there, or use asyncio.to_thread",
                *(culprit, silence - _TICK, block.place),
                extra=block.log_fields,
            )

    def _attempt_of(self, task: "asyncio.Task[object]") -> Attempt | None:
        running = (each for runner in self._runners for each in runner.summary().attempts)
        try:
            return next((a for a in running if works_for(task, a)), None)
        except RuntimeError:  # the loop has resumed, and changed a set of tasks
            return None
