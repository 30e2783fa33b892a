"""The lines of an open watch, in the batches in which they arrive."""

import asyncio
from collections.abc import Callable

import msgspec

from informers.client.access import NETWORK_ERRORS
from informers.client.chunks import TappedResponse
from informers.client.lines import LineSplitter

SILENCE_TIMEOUT = 55


class EventLines:
    """Raises what `explain` makes of a broken connection, or of one that has gone silent."""

    def __init__(self, response: TappedResponse, explain: Callable[[Exception], Exception]) -> None:
        self._tap, self._content, self._explain = response.tap, response.content, explain
        self._splitter = LineSplitter()
        self._loop = asyncio.get_running_loop()
        self._spoke = self._loop.time()
        self._listening = False
        # One timer for many events: setting it anew for each would cost as much as decoding it.
        self._timer: asyncio.Handle = self._loop.call_soon(self._check_for_silence)

    @property
    def mid_line(self) -> bool:
        return self._splitter.mid_line

    def close(self) -> None:
        self._timer.cancel()

    def __aiter__(self) -> "EventLines":
        return self

    async def __anext__(self) -> list[bytes]:
        self._listening = True
        try:
            chunks = await self._tap.take() or [await self._content.readany()]
        except NETWORK_ERRORS as error:
            raise self._explain(error) from None
        self._listening = False
        if not chunks[0]:
            return self._last_line()
        if not all(map(bytes.isspace, chunks)):  # a proxy's keep-alives say nothing of the server
            self._spoke = self._loop.time()
        return self._splitter.feed(*chunks)

    def _check_for_silence(self, second_look: bool = False) -> None:
        left = self._spoke + SILENCE_TIMEOUT - self._loop.time()
        if left > 0:
            self._timer = self._loop.call_later(left, self._check_for_silence)
        elif not (second_look and self._listening):
            # Events may be waiting, if the loop was blocked or the reader is busy.
            self._timer = self._loop.call_later(0.1, self._check_for_silence, self._listening)
        else:
            self._tap.step_aside()
            self._content.set_exception(TimeoutError())

    def _last_line(self) -> list[bytes]:
        """A proxy can end the response properly although the server's connection broke."""
        line = self._splitter.finish()
        if not line.strip():
            raise StopAsyncIteration
        try:
            msgspec.json.decode(line, type=msgspec.Raw)
        except (msgspec.DecodeError, RecursionError):
            if line.lstrip().startswith(b"{"):
                raise self._explain(EOFError()) from None
        return [line]
