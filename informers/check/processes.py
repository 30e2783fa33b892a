"""Start and kill processes of the operator.

Each is forked from one idle process that has only imported the operator. So a start takes
milliseconds, and begins with none of the memory of an earlier one.
"""

import asyncio
import contextlib
import gc
import importlib
import os
import signal
import socket
import sys
import warnings
from collections.abc import Iterator
from typing import Any, NoReturn, TypeVar

import msgspec

from informers.cache.warming import warm_up
from informers.check.inside import LONGEST_LINE, Setup, live
from informers.check.messages import Failure, Json, Launch, Question, Reply

T = TypeVar("T")
_LARGEST_LAUNCH = 16_384
_LONGEST_SILENCE = 60
_TIME_TO_STOP = 5
_IMPORTED_LATE = ("informers.client.auth.resolve", "informers.schema.yaml_values", "encodings.idna")


class Ended(Exception):
    """The process is gone. `failure` is None if it was killed."""

    def __init__(self, failure: Failure | None) -> None:
        self.failure = failure


class Process:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer
        self._turn = asyncio.Lock()
        self._pid = 0
        self._end: Ended | None = None

    async def greet(self) -> None:
        self._pid = await self.hear(int)

    async def ask(self, what: Any, type: type[T], about: Json | None = None) -> T:
        async with self._turn:
            if self._end is None and not self._writer.is_closing():
                self._writer.write(msgspec.json.encode(Question(what, about)) + b"\n")
            return await self.hear(type)

    async def hear(self, type: type[T]) -> T:
        if self._end is None:
            try:
                async with asyncio.timeout(_LONGEST_SILENCE):
                    line = await self._reader.readline()
                failure = Failure("the operator", "Exit", "its process ended")
            except ConnectionError:
                line, failure = b"", Failure("the operator", "Exit", "its process ended")
            except TimeoutError:
                line = b""
                failure = Failure("the operator", "Hang", f"no answer in {_LONGEST_SILENCE} s")
            reply = msgspec.json.decode(line, type=Reply) if line.endswith(b"\n") else None
            if reply is not None and reply.failure is None:
                return msgspec.json.decode(reply.value, type=type)
            self.kill(reply.failure if reply else failure)
        assert self._end is not None
        raise self._end

    async def stop(self) -> None:
        """Let it close its lifespans."""
        with contextlib.suppress(Ended, TimeoutError):
            async with asyncio.timeout(_TIME_TO_STOP):
                await self.ask("stop", bool)
        self.kill()

    def kill(self, failure: Failure | None = None) -> None:
        if self._end is None:
            self._end = Ended(failure)
            with contextlib.suppress(ProcessLookupError, PermissionError):
                if self._pid:
                    os.killpg(self._pid, signal.SIGKILL)
            self._writer.close()


class Launcher:
    def __init__(self, requests: socket.socket) -> None:
        self._requests = requests

    def warm_up(self, classes: list[str]) -> None:
        """Building the decoders of these classes once makes every later start cheaper."""
        for name in dict.fromkeys(classes):
            self._requests.send(name.encode())

    async def start(self, launch: Launch) -> Process:
        ours, theirs = socket.socketpair()
        with theirs:
            socket.send_fds(self._requests, [msgspec.json.encode(launch)], [theirs.fileno()])
        process = Process(*await asyncio.open_connection(sock=ours, limit=LONGEST_LINE))
        try:
            await process.greet()
        except asyncio.CancelledError:
            process.kill()
            raise
        return process


@contextlib.contextmanager
def launching(setup: Setup) -> Iterator[Launcher]:
    """Enter this before starting any thread or event loop, which a fork would copy."""
    for name in _IMPORTED_LATE:
        importlib.import_module(name)
    ours, theirs = socket.socketpair(type=socket.SOCK_DGRAM)
    parent = os.getpid()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # a test runner may have threads
        pid = os.fork()
    if pid == 0:
        ours.close()
        _serve(setup, theirs, parent)
    theirs.close()
    try:
        yield Launcher(ours)
    finally:
        ours.close()
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)


def _serve(setup: Setup, requests: socket.socket, parent: int) -> NoReturn:
    try:
        os.setsid()  # Ctrl-C is for the checker, which then ends us
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        gc.freeze()
        requests.settimeout(1)
        while os.getppid() == parent:
            try:
                message, descriptors, *_ = socket.recv_fds(requests, _LARGEST_LAUNCH, 1)
            except TimeoutError:
                continue
            if not descriptors:
                module, _, name = message.decode().partition(":")
                if isinstance(cls := getattr(sys.modules.get(module), name, None), type):
                    warm_up(cls)
                    gc.freeze()
                continue
            with socket.socket(fileno=descriptors[0]) as channel:
                if os.fork() == 0:
                    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                    requests.close()
                    channel.set_inheritable(False)
                    live(setup, msgspec.json.decode(message, type=Launch), channel)
    finally:
        os._exit(0)
