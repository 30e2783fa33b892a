"""One kind in one namespace, shared by all the waits that need it."""

import asyncio
from collections import Counter
from collections.abc import Coroutine, Iterable
from contextlib import suppress
from typing import Any, Generic, TypeVar

from informers import ApiError, Cluster, Index, InformersError, Resource, UsageError

from .objects import Event, parent_uid

R = TypeVar("R", bound=Resource)

_RECHECK_SECONDS = 3.0


class Source(Generic[R]):
    """A cache that starts on first use, and wakes only the waits that a change concerns.

    A cache that other waits opened may not show a write made just before this wait, and would call
    the last rollout's success this one's. So an awaited object is first read from the server. That
    copy stands in, and is read again now and then, for as long as the cache is behind or failing.
    """

    def __init__(self, cluster: Cluster, cls: type[R], namespace: str, poll: float | None) -> None:
        self._cluster, self._cls, self._namespace = cluster, cls, namespace
        self._informer = cluster.informer(
            cls,
            namespace=namespace,
            fields="type=Warning" if cls is Event else None,
            mode="watch" if poll is None else "poll",
            poll_interval=5 if poll is None else poll,
            sync_timeout=None,
        )
        self.error: BaseException | None = None
        """Why it has given up, as when a permission is missing."""
        self.trouble: str | None = None
        """Why it may be behind the server for now."""
        self.users: set[asyncio.Event] = set()
        self._listeners: dict[str, set[asyncio.Event]] = {}
        self._by_parent: Index[str, R] | None = None
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._awaited: Counter[str] = Counter()
        self._unread: dict[asyncio.Event, str] = {}
        self._stand_ins: dict[str, R | None] = {}
        self._read_wanted = asyncio.Event()
        self._answered = False

    @property
    def synced(self) -> bool:
        return self._by_parent is not None

    def start(self) -> None:
        if "follow" not in self._tasks:
            self._spawn("follow", self._follow())

    def cancel(self) -> list[asyncio.Task[None]]:
        return [task for task in self._tasks.values() if task.cancel()]

    def listen(self, user: asyncio.Event, topic: str) -> None:
        """Set `user` when the object with this name changes, or a child of that with this UID."""
        self._listeners.setdefault(topic, set()).add(user)

    def unlisten(self, user: asyncio.Event, topic: str) -> None:
        self._listeners[topic].discard(user)
        if not self._listeners[topic]:
            del self._listeners[topic]

    def begin_wait(self, user: asyncio.Event, name: str) -> None:
        """Read `name` from the server. Waits that begin together share one request."""
        self._awaited[name] += 1
        self._unread[user] = name
        self._read_wanted.set()
        if "read" not in self._tasks:
            self._spawn("read", self._read_when_needed())

    def end_wait(self, user: asyncio.Event, name: str) -> None:
        self._unread.pop(user, None)
        self._awaited[name] -= 1
        if not self._awaited[name]:
            del self._awaited[name]
            self._stand_ins.pop(name, None)

    def is_current_for(self, user: asyncio.Event) -> bool:
        return user not in self._unread

    def named(self, name: str) -> R | None:
        cached = self._cached(name)
        if name in self._stand_ins:
            if not (self.synced and _has_caught_up(cached, self._stand_ins[name])):
                return self._stand_ins[name]
            del self._stand_ins[name]
        return cached

    def children(self, uid: str) -> list[R]:
        return [] if self._by_parent is None else self._by_parent.get(uid)

    def _cached(self, name: str) -> R | None:
        return self._informer.get(name) if self.synced else None

    def _spawn(self, job: str, work: Coroutine[Any, Any, None]) -> None:
        def ended(task: asyncio.Task[None]) -> None:
            if not task.cancelled() and (error := task.exception()):
                self.error = error
                _wake(self.users)

        self._tasks[job] = asyncio.create_task(work, name=f"wait: {job} {self._cls.__name__}")
        self._tasks[job].add_done_callback(ended)

    async def _follow(self) -> None:
        async with self._informer as informer:
            self._by_parent = informer.index(lambda obj: [parent_uid(obj)])
            _wake(self.users)
            try:
                async for change in informer.changes():
                    for obj in filter(None, (change.object, change.old)):
                        _wake(self._listeners.get(obj.metadata.name, ()))
                        _wake(self._listeners.get(parent_uid(obj), ()))
            finally:
                self._by_parent = None

    async def _read_when_needed(self) -> None:
        while True:
            self._read_wanted.clear()
            trouble = self._informer.problem if self.synced else None
            try:
                await self._read({*self._unread.values(), *(self._awaited if trouble else ())})
            except InformersError as error:
                if not self._may_pass(error):
                    raise
                self._report(str(error))
                await asyncio.sleep(getattr(error, "retry_after", None) or _RECHECK_SECONDS)
                continue
            self._report(trouble and f"the watch is failing, so it polls: {trouble}")
            with suppress(TimeoutError):
                async with asyncio.timeout(_RECHECK_SECONDS):
                    await self._read_wanted.wait()

    async def _read(self, names: set[str]) -> None:
        names |= self._stand_ins.keys()
        if not names:
            return
        served, before = list(self._unread), {name: self._cached(name) for name in names}
        only = {"metadata.name": min(names)} if len(names) == 1 else None
        listed = await self._cluster.list(self._cls, namespace=self._namespace, fields=only)
        found, self._answered = {obj.metadata.name: obj for obj in listed}, True
        for name in names & self._awaited.keys():
            # If it reached the cache meanwhile, it may be newer than this answer, not deleted.
            if name in found or self._cached(name) is before[name]:
                self._stand_ins[name] = found.get(name)
            _wake(self._listeners.get(name, ()))
        for user in served:
            self._unread.pop(user, None)
        _wake(served)

    def _may_pass(self, error: InformersError) -> bool:
        """A server that has answered once gets the benefit of the doubt, as does a busy one."""
        busy = isinstance(error, ApiError) and (error.status == 429 or error.status >= 500)
        return busy or (self._answered and not isinstance(error, UsageError))

    def _report(self, trouble: str | None) -> None:
        # A problem's text tells its age. Only its coming and going is worth waking everyone for.
        if (trouble is None) != (self.trouble is None):
            self.trouble = trouble
            _wake(self.users)


def _wake(users: Iterable[asyncio.Event]) -> None:
    for user in users:
        user.set()


def _has_caught_up(cached: Resource | None, read: Resource | None) -> bool:
    if cached is None or read is None:
        return cached is read
    ours, theirs = cached.metadata.resource_version, read.metadata.resource_version
    return int(ours) >= int(theirs) if (ours + theirs).isdecimal() else ours == theirs
