"""One run of nginx's master process, and what it logs."""

import asyncio
import ctypes
import logging
import os
import re
import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

log = logging.getLogger(__name__)

_PR_SET_PDEATHSIG = 1
_MOST_DRAINING = 16
_QUERY = re.compile(r"\?\S+")  # which may hold a client's credentials
_FATAL = re.compile(r"\[emerg\] (?:\d+#\d+: )?(.*)|(init_by_lua error: .*)")


def complaint(output: str) -> str | None:
    """nginx's first reason for rejecting a configuration."""
    found = _FATAL.search(output)
    return found and (found[1] or found[2])


def _can_reopen_stdout() -> bool:
    """nginx opens its access log by name, which fails for a socket or another user's pipe."""
    try:
        os.close(os.open("/dev/stdout", os.O_WRONLY | os.O_APPEND | os.O_NONBLOCK | os.O_NOCTTY))
    except OSError:
        return False
    return True


@contextmanager
def _access_log() -> Iterator[int | None]:
    """nginx's stdout: ours, or else a pipe that is copied to ours until nginx has closed it."""
    if _can_reopen_stdout():
        yield None
        return
    source, sink = os.pipe()  # uvloop's own pipes are sockets
    threading.Thread(target=_relay, args=[source], name="nginx access log", daemon=True).start()
    try:
        yield sink
    finally:
        os.close(sink)


def _relay(source: int) -> None:
    while lines := os.read(source, 2**16):
        with suppress(OSError):
            while lines:
                lines = lines[os.write(1, lines) :]
    os.close(source)


class Process:
    """`rejection` is set once nginx has given up on a configuration."""

    def __init__(self, child: asyncio.subprocess.Process) -> None:
        self._child = child
        self._retired: list[set[int]] = []  # the workers that each reload replaced
        self._first_complaint: str | None = None
        self.rejection: str | None = None
        self._reader = asyncio.create_task(self._read_log(), name="nginx log")

    @classmethod
    async def start(cls, command: Sequence[str], directory: Path) -> "Process":
        """nginx gets SIGTERM if the agent is killed, so that it never holds the ports alone."""
        prctl = ctypes.CDLL(None).prctl
        with _access_log() as stdout:
            child = await asyncio.create_subprocess_exec(
                *command,
                cwd=directory,
                stdin=asyncio.subprocess.DEVNULL,
                stdout=stdout,
                stderr=asyncio.subprocess.PIPE,
                start_new_session=True,
                preexec_fn=lambda: prctl(_PR_SET_PDEATHSIG, int(signal.SIGTERM)),
            )
        return cls(child)

    @property
    def running(self) -> bool:
        return self._child.returncode is None

    def reload(self) -> None:
        self._first_complaint = self.rejection = None
        self._signal(signal.SIGHUP)

    def workers(self) -> set[int]:
        """Their process ids, those that are draining included."""
        pid = self._child.pid
        try:
            return set(map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()))
        except OSError:
            return set()

    def retire(self, workers: set[int]) -> None:
        """Note that these now drain. Each holds memory, so too many reloads end the oldest."""
        alive = self.workers()
        groups = (*self._retired, workers.difference(*self._retired))
        self._retired = [group & alive for group in groups if group & alive]
        for group in self._retired[:-_MOST_DRAINING]:
            for pid in group:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGTERM)

    async def stop(self, drain_seconds: float) -> None:
        """Let requests finish, then end whatever is left of the process group."""
        self._signal(signal.SIGQUIT)
        try:
            if self.running:
                await asyncio.wait([self._reader], timeout=drain_seconds)
        finally:
            if not self._reader.done():  # someone holds the pipe: workers outlive a killed master
                with suppress(ProcessLookupError):
                    os.killpg(self._child.pid, signal.SIGKILL)
        await self._reader
        await self._child.wait()

    def _signal(self, number: signal.Signals) -> None:
        with suppress(ProcessLookupError):
            self._child.send_signal(number)

    async def _read_log(self) -> None:
        assert self._child.stderr is not None
        async for raw in self._child.stderr:
            line = raw.decode(errors="replace").rstrip()
            if "initgroups(root" in line:  # harmless, in a user namespace
                continue
            log.warning("nginx: %s", _QUERY.sub("?...", line))
            # Lines about a request quote the client's text, which must not pass for a verdict.
            if ", client: " not in line and (reason := complaint(line)):
                self._first_complaint = self._first_complaint or reason
                if "Address already in use" not in reason:  # which nginx tries five times
                    self.rejection = self._first_complaint
