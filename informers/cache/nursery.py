"""Keep the garbage collector's youngest generation small while objects replace one another.

Python collects it when allocations outnumber frees. A watch frees an old version for each new one,
so that may not happen for hours, and then one pause visits the whole cache.
"""

import gc

_EVENTS_PER_COLLECTION = 500


class Nursery:
    def __init__(self) -> None:
        self._events = 0

    def note(self, events: int) -> None:
        self._events += events
        if self._events >= _EVENTS_PER_COLLECTION:
            self._events = 0
            if gc.isenabled():
                gc.collect(0)
