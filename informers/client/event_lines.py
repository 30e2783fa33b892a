"""Read the body of a watch as lines, in bounded memory, and notice when it goes silent."""

import asyncio
import io
from collections.abc import Callable

import aiohttp
import msgspec

from informers.client.auth import NETWORK_ERRORS
from informers.client.errors import ProtocolError

SILENCE_TIMEOUT = 55
LONGEST_LINE = 64 * 2**20


class LineSplitter:
    """Holds back an unfinished line, so that a cut connection never yields half an event."""

    def __init__(self, limit: int = LONGEST_LINE) -> None:
        self._limit = limit
        self._unfinished: list[bytes] = []
        self._size = 0

    def feed(self, data: bytes) -> list[bytes]:
        """The lines that `data` completes, with their line feeds."""
        lines = io.BytesIO(data).readlines()  # many times faster than bytes.split
        if self._size + len(data) > self._limit:
            longest = max(self._size + len(lines[0]), *map(len, lines))
            if longest > self._limit:
                self._unfinished = []
                raise ProtocolError(f"a watch event is longer than {self._limit // 2**20} MiB")
        rest = b"" if data.endswith(b"\n") else lines.pop()
        if lines and self._size:
            lines[0], self._size = self.finish() + lines[0], 0
        if rest:
            self._unfinished.append(rest)
            self._size += len(rest)
        return lines

    @property
    def mid_line(self) -> bool:
        return self._size > 0

    def finish(self) -> bytes:
        """Take out the unfinished line."""
        line, self._unfinished = b"".join(self._unfinished), []
        return line


class EventLines:
    """The lines of an open watch, in the batches in which they arrive.

    If the connection breaks or goes silent, this raises the error that `explain` returns.
    """

    def __init__(
        self, content: aiohttp.StreamReader, explain: Callable[[Exception], Exception]
    ) -> None:
        self._content, self._explain = content, explain
        self._splitter = LineSplitter()
        self._loop = asyncio.get_running_loop()
        self._last_heard = self._loop.time()
        self._waiting = False
        # One timer serves many events. Resetting it for each would cost as much as decoding it.
        self._timer: asyncio.Handle = self._loop.call_soon(self._check_for_silence)

    @property
    def mid_line(self) -> bool:
        return self._splitter.mid_line

    def close(self) -> None:
        self._timer.cancel()

    def __aiter__(self) -> "EventLines":
        return self

    async def __anext__(self) -> list[bytes]:
        self._waiting = True
        try:
            data = await self._content.readany()
        except (*NETWORK_ERRORS, RuntimeError) as error:  # the latter, after malformed chunks
            raise self._explain(error) from None
        self._waiting = False
        if not data:
            return self._last_line()
        if not data.isspace():  # a proxy may send blank lines although the server is dead
            self._last_heard = self._loop.time()
        return self._splitter.feed(data)

    def _check_for_silence(self, was_waiting: bool = False) -> None:
        left = self._last_heard + SILENCE_TIMEOUT - self._loop.time()
        if left > 0:
            self._timer = self._loop.call_later(left, self._check_for_silence)
        elif not (was_waiting and self._waiting):
            # If the loop was blocked or the reader is busy, there may be events not yet read.
            self._timer = self._loop.call_later(0.1, self._check_for_silence, self._waiting)
        else:
            self._content.set_exception(TimeoutError())

    def _last_line(self) -> list[bytes]:
        """A proxy may end the response properly in the middle of an event, which is an error."""
        line = self._splitter.finish()
        if not line.strip():
            raise StopAsyncIteration
        try:
            msgspec.json.decode(line, type=msgspec.Raw)
        except (msgspec.DecodeError, RecursionError):
            if line.lstrip().startswith(b"{"):
                raise self._explain(EOFError()) from None
        return [line]
