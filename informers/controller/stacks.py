"""Find the place in the user's code where a task awaits, blocks or raised."""

import asyncio
import linecache
import sysconfig
import traceback
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import dropwhile, islice, takewhile
from pathlib import Path
from types import FrameType
from typing import Any

import msgspec

from informers.controller.attempt import Attempt
from informers.threads import Threads

_DEEPEST = 30
_MOST_TASKS = 200
Place = tuple[FrameType, int]


class Frame(msgspec.Struct):
    file: str
    line: int
    function: str
    code: str = ""

    def __str__(self) -> str:
        return f"{self.file}:{self.line} in {self.function}"


def await_stack(attempt: Attempt) -> list[Frame]:
    """From the reconciler inwards, and on into the first unfinished task that it waits for."""
    frames = _frames_awaiting(attempt)
    inner = list(dropwhile(lambda frame: _package(frame) == "informers", frames)) or frames
    return [_describe((frame, frame.f_lineno), with_code=True) for frame in inner[:_DEEPEST]]


def whereabouts(attempt: Attempt) -> str:
    """The innermost line of the program's own code at which it, or else its thread, is now."""
    frame = awaiting_at(attempt)
    return f"now awaits at {frame}" if frame else thread_at(attempt.threads)


def awaiting_at(attempt: Attempt) -> Frame | None:
    places = [(frame, frame.f_lineno) for frame in reversed(_frames_awaiting(attempt))]
    return _own_code(places) or _describe(places[0]) if places else None


def thread_at(threads: Threads) -> str:
    frames = threads.frames()
    return f"has left a thread at work{f' at {executing_at(frames[0])}' if frames else ''}"


def works_for(task: "asyncio.Task[Any]", attempt: Attempt) -> bool:
    """Whether `task` is the reconcile's worker, or one that it waits for, however indirectly."""
    family = [attempt.worker] if attempt.worker else []
    for member in islice(family, _MOST_TASKS):
        if member is task:
            return True
        coroutine = attempt.coroutine if member is attempt.worker else member.get_coro()
        family += _awaited_by(member, _suspended(coroutine))
    return False


def raised_at(error: BaseException) -> Frame | None:
    return _own_code(reversed(list(traceback.walk_tb(error.__traceback__))))


def executing_at(frame: FrameType) -> Frame:
    """The innermost line of the program's own code on a thread's stack."""
    places = list(traceback.walk_stack(frame))  # at once, as that thread may move on
    return _own_code(places) or _describe(places[0])


def called_from(frame: FrameType) -> Frame | None:
    """As `executing_at`, but None unless the program's own code is running on the event loop."""
    places = list(traceback.walk_stack(frame))
    return _own_code(takewhile(lambda p: p[0].f_globals is not vars(asyncio.runners), places))


def _own_code(innermost_first: Iterable[Place]) -> Frame | None:
    """A controller may be installed like any library, so those come second, not never."""
    candidates: list[Place] = []
    for place in innermost_first:
        if _package(place[0]) not in ("informers", "workqueue") and not _is_standard(place[0]):
            candidates.append(place)
        elif candidates and _package(place[0]) in ("informers", "asyncio"):
            break  # what lies beyond only started the program
    if not candidates:
        return None
    entered = _package(candidates[-1][0])
    own = (p for p in candidates if _package(p[0]) == entered or not _is_installed(p[0]))
    return _describe(next(own))


def _frames_awaiting(attempt: Attempt) -> list[FrameType]:
    frames = list(_suspended(attempt.coroutine))
    task = next(_awaited_by(attempt.worker, frames), None) if frames and attempt.worker else None
    for _ in range(_DEEPEST):  # tasks may await each other
        if task is not None:
            frames += (own := list(_suspended(task.get_coro())))
            task = next(_awaited_by(task, own), None)
    return frames


def _suspended(link: Any) -> Iterator[FrameType]:
    """The frames of a coroutine, and of those that it awaits."""
    while frame := getattr(link, "cr_frame", None) or getattr(link, "gi_frame", None):
        yield frame
        link = getattr(link, "cr_await", None) or getattr(link, "gi_yieldfrom", None)


def _awaited_by(
    task: "asyncio.Task[Any]", frames: Iterable[FrameType]
) -> Iterator["asyncio.Task[Any]"]:
    """asyncio has no public way to ask this before Python 3.14."""
    waiter = getattr(task, "_fut_waiter", None)
    found: list[Any] = [waiter, *getattr(waiter, "_children", ())]  # awaited directly; gather
    for frame in frames:
        if _package(frame) in ("asyncio", "anyio"):  # wait_for; wait; a task group
            names = frame.f_locals
            found += [names.get("fut"), *names.get("fs", ())]
            found += getattr(names.get("self"), "_tasks", ())
    return (t for t in found if isinstance(t, asyncio.Task) and t is not task and not t.done())


def _describe(place: Place, *, with_code: bool = False) -> Frame:
    code, line = place[0].f_code, place[1] or 0
    source = linecache.getline(code.co_filename, line).strip()[:200] if with_code else ""
    file = "/".join(Path(code.co_filename).parts[-2:])
    return Frame(file=file, line=line, function=code.co_name, code=source)


def _package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def _is_installed(frame: FrameType) -> bool:
    return "-packages" in frame.f_code.co_filename


def _is_standard(frame: FrameType) -> bool:
    file = frame.f_code.co_filename
    return file.startswith(("<frozen", _standard_library())) and not _is_installed(frame)


@cache
def _standard_library() -> str:
    return sysconfig.get_path("stdlib")
