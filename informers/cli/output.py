"""Standard output for a command that runs for ever, into a pipe that may stall or close."""

import asyncio
import os
import select
import stat
import sys

_STALLED_AFTER_MS = 1000
_LOOK_EVERY = 0.25


class Output:
    def __init__(self) -> None:
        self._pipe = None
        if sys.platform == "linux" and _is_a_pipe():
            self._pipe = select.poll()
            self._pipe.register(sys.stdout, select.POLLOUT)

    async def print(self, line: bytes) -> None:
        """A slow reader holds up the loop, and so misses nothing; a stalled one does not."""
        data, stream = line + b"\n", sys.stdout.buffer
        size = select.PIPE_BUF if self._pipe else len(data)
        for start in range(0, len(data), size):
            if self._pipe and not self._pipe.poll(_STALLED_AFTER_MS):
                while not self._pipe.poll(0):  # noqa: ASYNC110 (uvloop would unblock the pipe)
                    await asyncio.sleep(_LOOK_EVERY)
            stream.write(data[start : start + size])
            stream.flush()

    async def until_closed(self) -> None:
        """Returns once nobody can read any more, as when `head` has had enough."""
        while not (self._pipe and any(bits & select.POLLERR for _, bits in self._pipe.poll(0))):  # noqa: ASYNC110
            await asyncio.sleep(_LOOK_EVERY)


def discard_output() -> None:
    """After a broken pipe, or Python complains at exit that it cannot flush."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _is_a_pipe() -> bool:
    try:
        return stat.S_ISFIFO(os.fstat(sys.stdout.fileno()).st_mode)
    except OSError:  # it has been replaced by something that is no file
        return False
