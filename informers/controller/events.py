"""Record Events without ever making a reconciler wait, or the server drown."""

import asyncio
import contextlib
import logging
import re
import time
from collections import Counter, OrderedDict, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from informers.client import errors
from informers.client.scope import Fenced, WriteScope, write_scope
from informers.cluster import Cluster
from informers.errors import InformersError
from informers.objects import Key, Resource, from_dict, resource_type, timestamp
from informers.tasks import Backoff, Signal, now
from informers.text import shorten
from workqueue.limiters import Tokens

log = logging.getLogger("informers.controller")
T = TypeVar("T")

_BUFFER = 1000
_SUBJECTS_REMEMBERED, _FACTS_PER_SUBJECT = 4096, 64
_BURST, _SECONDS_PER_TOKEN = 25, 300
_DISTINCT_MESSAGES, _SIMILAR_SECONDS = 10, 600
_LONGEST_MESSAGE = 1024
_TRIES = 8
_COMBINED = "(combined from similar events): "


class _Event(Resource, api="v1", kind="Event"):
    count: int = 0


class Note(NamedTuple):
    subject: dict[str, str]
    type: str
    reason: str
    message: str
    time: str


@dataclass
class _Similar:
    messages: set[str] = field(default_factory=set)
    at: float = field(default_factory=now)


@dataclass
class _Series:
    name: str
    count: int = 0


class Recorder:
    """Repeats raise one Event's count, and many similar messages are combined into one."""

    def __init__(self, controller: str, cluster: Cluster) -> None:
        self.sent = 0
        self.dropped = Counter({"overflow": 0, "spam": 0, "failed": 0})
        self.unsent: deque[Note] = deque()
        self._recorded = Signal()
        self._controller, self._cluster = controller, cluster
        self._memory = OrderedDict[tuple[str, Key], OrderedDict[tuple[str, ...], Any]]()
        """For each object: its budgets of Events, its similar messages and its series."""

    def record(self, obj: Any, type: str, reason: str, message: str) -> None:
        kind, metadata = resource_type(obj.__class__), obj.metadata
        subject = {
            "apiVersion": kind.api, "kind": kind.kind, "namespace": metadata.namespace or "",
            "name": metadata.name, "uid": metadata.uid,
        }  # fmt: skip
        fresh = Tokens(1 / _SECONDS_PER_TOKEN, _BURST)
        tokens = self._recall(subject, ("tokens", metadata.uid, type), fresh)
        if (is_spam := tokens.reserve(now()) > 0) or len(self.unsent) >= _BUFFER:
            tokens.give_back()
            self.dropped["spam" if is_spam else "overflow"] += 1
            return
        # Latin-1 has one character for each byte, and the limit counts bytes.
        cut = shorten(message.encode(errors="replace").decode("latin-1"), _LONGEST_MESSAGE)
        message = cut.encode("latin-1").decode(errors="ignore")
        self.unsent.append(Note(subject, type, reason, message, timestamp()))
        self._recorded.fire()

    def forget(self, kind: str, key: Key) -> None:
        self._memory.pop((kind, key), None)

    async def run(self, may_write: Callable[[], bool]) -> None:
        write_scope.set(WriteScope(may_write))
        while True:
            await self._recorded.until(lambda: self.unsent)
            try:
                await self._send_with_retries(self.unsent[0])
                self.sent += 1
            except InformersError as error:
                first = not self.dropped["failed"] and not isinstance(error, Fenced)
                level = logging.WARNING if first else logging.DEBUG
                tag = {"controller": self._controller}
                log.log(level, "dropped an Event: %s", error, extra=tag)
                self.dropped["failed"] += 1
            self.unsent.popleft()

    async def _send_with_retries(self, note: Note) -> None:
        series, message = self._series_of(note)
        series.count += 1
        backoff = Backoff(cap=10)
        for _ in range(_TRIES - 1):
            try:
                return await self._send(note, series, message)
            except errors.Unreachable:  # safe to repeat: the name and the count are fixed
                await asyncio.sleep(backoff.next())
        return await self._send(note, series, message)

    async def _send(self, note: Note, series: _Series, message: str) -> None:
        metadata = {"name": series.name, "namespace": note.subject["namespace"] or "default"}
        latest = {"count": series.count, "message": message, "lastTimestamp": note.time}
        if series.count > 1:
            try:
                event = from_dict(_Event, {"metadata": metadata})
                await self._cluster.patch(event, latest, if_unchanged=False)
                return
            except errors.NotFound:  # Events expire
                pass
        with contextlib.suppress(errors.AlreadyExists):
            await self._cluster.create(
                {
                    "apiVersion": "v1",
                    "kind": "Event",
                    "metadata": metadata,
                    "involvedObject": note.subject,
                    "type": note.type,
                    "reason": note.reason,
                    "source": {"component": self._controller},
                    "reportingComponent": self._controller,
                    "firstTimestamp": note.time,
                    **latest,
                }
            )

    def _series_of(self, note: Note) -> tuple[_Series, str]:
        topic = (note.subject["uid"], note.type, note.reason)
        similar = self._recall(note.subject, ("similar", *topic), _Similar())
        if now() - similar.at > _SIMILAR_SECONDS:
            similar.messages.clear()
        similar.at = now()
        if len(similar.messages) < _DISTINCT_MESSAGES - 1:
            similar.messages.add(note.message)
        combined = note.message not in similar.messages
        stem = re.sub(r"[^a-z0-9]+", "-", note.subject["name"].lower())[:200].strip("-") or "event"
        identity = ("series", *topic, _COMBINED if combined else note.message)
        series = self._recall(note.subject, identity, _Series(f"{stem}.{time.time_ns():x}"))
        return series, _COMBINED + note.message if combined else note.message

    def _recall(self, subject: dict[str, str], identity: tuple[str, ...], fresh: T) -> T:
        about = subject["kind"], Key(subject["namespace"], subject["name"])
        facts = _touch(self._memory, about, OrderedDict(), _SUBJECTS_REMEMBERED)
        found: T = _touch(facts, identity, fresh, _FACTS_PER_SUBJECT)
        return found


def _touch(recent: OrderedDict[Any, T], key: Any, fresh: T, limit: int) -> T:
    """The value under `key`, or `fresh`. The longest unused one makes room."""
    found = recent.setdefault(key, fresh)
    recent.move_to_end(key)
    if len(recent) > limit:
        recent.popitem(last=False)
    return found
