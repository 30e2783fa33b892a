"""Catch the operator's code as it blocks the event loop, even on a machine that is overloaded."""

import asyncio
import os
import sys
import threading
import time
import traceback
from pathlib import Path

from informers.controller.stacks import called_from

_TICK = 0.05
_TOO_LONG = 0.45


class Blocks:
    """Its thread also ends the process if the checker has gone, which a blocked loop could not."""

    def __init__(self) -> None:
        self.places: list[str] = []
        self._loop, self._thread = asyncio.get_running_loop(), threading.get_ident()
        self._statistics = Path(f"/proc/self/task/{threading.get_native_id()}/schedstat")
        self._answered = threading.Event()
        threading.Thread(target=self._watch, args=[os.getppid()], daemon=True).start()

    def _watch(self, parent: int) -> None:
        while os.getppid() == parent:
            self._answered.clear()
            since, ticks = self._clock(), 0
            self._loop.call_soon_threadsafe(self._answered.set)
            while not self._answered.wait(_TICK) and os.getppid() == parent:
                ticks += 1  # these do not pass while the whole machine is paused
                if ticks > 3 and self._clock() - since > _TOO_LONG - _TICK:
                    self._catch()
            time.sleep(_TICK)
        os._exit(1)

    def _catch(self) -> None:
        frame = sys._current_frames()[self._thread]
        files = (each.f_code.co_filename for each, _ in traceback.walk_stack(frame))
        is_importing = any("importlib" in file for file in files)  # that happens only once
        place = None if is_importing or self._answered.is_set() else called_from(frame)
        if place and str(place) not in self.places:
            self.places.append(str(place))

    def _clock(self) -> float:
        """Seconds, less those in which the loop's thread was ready and had no core."""
        try:
            starved = int(self._statistics.read_text().split()[1]) / 1e9
        except (OSError, IndexError):
            starved = 0
        return time.monotonic() - starved
