"""What happens to cached objects: a `Change`, tests of one, and a subscriber's stream of them."""

import asyncio
import weakref
from collections import OrderedDict, deque
from collections.abc import Callable
from typing import Any, Generic, Literal, TypeVar

import msgspec

from informers.cache.spec import Subscriber
from informers.errors import UsageError
from informers.objects import Key
from informers.objects.resource import key_of
from informers.objects.secrets import note_secrets
from informers.tasks import Pacer

T = TypeVar("T")
_LONGEST_BURST = 4096
Predicate = Callable[["Change[Any]"], object]


class Change(msgspec.Struct, Generic[T], frozen=True, gc=False):
    """Something that happened to one object."""

    type: Literal["ADDED", "MODIFIED", "DELETED"]
    object: T
    """The new state; for a delete, the last known one."""
    old: T | None = None
    """For MODIFIED, the state that this subscriber saw last. In a resync, `object` itself."""
    initial: bool = False
    """The object was already there when the subscription began."""

    @property
    def key(self) -> Key:
        """The object's namespace and name."""
        return key_of(self.object)


class Backlog(Subscriber):
    """What a subscriber has yet to read: the initial objects, a burst, then merged changes.

    Changes that arrive while the subscriber is waiting form a burst, which is delivered as it
    came. While it is busy they merge, to the last state delivered and the latest for each key.
    """

    def __init__(self, initial: list[Any]) -> None:
        initial.reverse()  # in place: a copy would have to touch every object
        self.initial = initial
        self.burst: deque[Change[Any]] = deque()
        self.merged: OrderedDict[Key, tuple[Any, Any, bool]] = OrderedDict()
        self.waiter: asyncio.Future[None] | None = None
        self.closed = False

    def __len__(self) -> int:
        return len(self.initial) + len(self.burst) + len(self.merged)

    def changed(self, key: Key, old: Any, new: Any, initial: bool) -> None:
        waiter = self.waiter
        if waiter is None or self.merged or self.closed or len(self.burst) >= _LONGEST_BURST:
            self._merge(key, old, new)
        elif new is None:
            self.burst.append(Change("DELETED", old))
        else:
            self.burst.append(Change("ADDED", new) if old is None else Change("MODIFIED", new, old))
        if waiter is not None and not waiter.done():
            waiter.set_result(None)

    def close(self) -> None:
        self.closed = True
        for unread in (self.initial, self.burst, self.merged):
            unread.clear()
        if self.waiter is not None and not self.waiter.done():
            self.waiter.set_result(None)

    def _merge(self, key: Key, old: Any, new: Any) -> None:
        if self.closed:
            return
        delivered = self.merged[key][0] if key in self.merged else old
        if new is None and delivered is None:
            self.merged.pop(key, None)  # came and went unseen
        else:
            self.merged[key] = (delivered, old, True) if new is None else (delivered, new, False)

    def take_merged(self) -> Change[Any]:
        _, (delivered, latest, deleted) = self.merged.popitem(last=False)
        if delivered is None:
            return Change("ADDED", latest)
        if delivered.metadata.uid == latest.metadata.uid:
            return Change("DELETED", latest) if deleted else Change("MODIFIED", latest, delivered)
        if not deleted:
            self.burst.append(Change("ADDED", latest))
        return Change("DELETED", delivered)


class Changes(Generic[T]):
    """An async iterator of `Change`. It ends when its informer is left, or on `aclose()`."""

    def __init__(self, backlog: Backlog, unsubscribe: Callable[[], None], secret: bool) -> None:
        self._backlog, self._pacer, self._secret = backlog, Pacer(), secret
        # Breaking out of `async for` drops the iterator, and so ends the subscription.
        self._unsubscribe = weakref.finalize(self, unsubscribe)

    def __aiter__(self) -> "Changes[T]":
        return self

    async def __anext__(self) -> Change[T]:
        backlog = self._backlog
        while not backlog.burst:
            if backlog.closed:
                raise StopAsyncIteration
            if not (backlog.initial or backlog.merged):
                await self._wait()
            elif self._pacer.due():
                await self._pacer.rest()
            elif backlog.initial:
                change = Change("ADDED", backlog.initial.pop(), None, True)
                break
            else:
                change = backlog.take_merged()
                break
        else:
            change = backlog.burst.popleft()
        if self._secret:
            note_secrets(filter(None, (change.old, change.object)))
        return change

    async def aclose(self) -> None:
        """Unsubscribe, and drop whatever is unread."""
        self._unsubscribe()

    async def _wait(self) -> None:
        backlog = self._backlog
        if backlog.waiter is not None:
            raise UsageError("two tasks read one changes(): give each task its own")
        backlog.waiter = asyncio.get_running_loop().create_future()
        try:
            await backlog.waiter
        finally:
            backlog.waiter = None


def generation_changed(change: Change[Any]) -> bool:
    """For `when=`: pass adds, deletes and updates that change `metadata.generation`.

    That drops resyncs, and changes of status alone. A kind that keeps no generation, such as
    ConfigMap, has all its updates dropped.
    """
    return _changed(change, "generation")


def labels_changed(change: Change[Any]) -> bool:
    """For `when=`: pass adds, deletes and updates that change a label."""
    return _changed(change, "labels")


def annotations_changed(change: Change[Any]) -> bool:
    """For `when=`: pass adds, deletes and updates that change an annotation."""
    return _changed(change, "annotations")


def _changed(change: Change[Any], name: str) -> bool:
    old, new = change.old, change.object
    return old is None or bool(getattr(old.metadata, name) != getattr(new.metadata, name))
