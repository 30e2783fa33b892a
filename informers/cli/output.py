"""Standard output for a command that runs for ever, into a pipe that may stall or close."""

import asyncio
import os
import select
import stat
import sys

_STALLED_AFTER_MS = 1000
_POLL_SECONDS = 0.25


class Output:
    def __init__(self) -> None:
        self._pipe = None
        if sys.platform == "linux" and _is_a_pipe():
            self._pipe = select.poll()
            self._pipe.register(sys.stdout, select.POLLOUT)

    async def print(self, line: bytes) -> None:
        """Blocks the loop for up to 1 s, so that a reader that is only slow misses no change."""
        data, stream = line + b"\n", sys.stdout.buffer
        size = select.PIPE_BUF if self._pipe else len(data)
        for start in range(0, len(data), size):
            if self._pipe and not self._pipe.poll(_STALLED_AFTER_MS):
                while not self._pipe.poll(0):  # noqa: ASYNC110 (uvloop would unblock the pipe)
                    await asyncio.sleep(_POLL_SECONDS)
            stream.write(data[start : start + size])
            stream.flush()

    async def until_closed(self) -> None:
        """Returns once nobody can read any more, as when `head` has had enough."""
        while not (self._pipe and any(bits & select.POLLERR for _, bits in self._pipe.poll(0))):  # noqa: ASYNC110
            await asyncio.sleep(_POLL_SECONDS)


def discard_output() -> None:
    """Keep Python from complaining at exit that it cannot flush a broken pipe."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _is_a_pipe() -> bool:
    try:
        return stat.S_ISFIFO(os.fstat(sys.stdout.fileno()).st_mode)
    except OSError:  # it has been replaced by something that is no file
        return False
