"""Keys that came while they were another replica's, and that no cache may lead to again."""

from collections import OrderedDict
from collections.abc import Callable, Iterator

from informers.controller.triggers import INITIAL, RESYNC, Cause
from informers.objects import Key

_KEPT = 10_000


class Missed:
    """The latest enqueued keys, and apart from them, so as not to crowd them out, changed ones."""

    def __init__(self) -> None:
        self._enqueued, self._changed = OrderedDict[Key, Cause](), OrderedDict[Key, Cause]()

    def note(self, key: Key, cause: Cause) -> None:
        if cause is INITIAL or cause is RESYNC or cause.what == "added":
            return  # the caches lead to it, until a later change that is noted
        latest = self._enqueued if cause.key is None else self._changed
        latest[key] = cause
        latest.move_to_end(key)
        if len(latest) > _KEPT:
            latest.popitem(last=False)

    def take(self, wanted: Callable[[Key], bool]) -> Iterator[tuple[Key, Cause]]:
        for latest in (self._enqueued, self._changed):
            for key in [key for key in latest if wanted(key)]:
                yield key, latest.pop(key)
