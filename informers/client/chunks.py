"""Take a watch's HTTP chunks straight off its connection.

Each event is a chunk, and aiohttp's stream spends more on a chunk than decoding a small class
does. So `ChunkTap` stands in front of aiohttp's protocol and keeps plain chunks for itself. At
anything else, including the end of the body, it steps aside, and aiohttp goes on as if those
chunks had never been sent. Errors, compression and reuse of the connection stay aiohttp's.
"""

import asyncio
import re

import aiohttp
from aiohttp.connector import Connection

from informers.client.access import Response

_PLAIN_HEAD = re.compile(
    rb"HTTP/1\.1 200 [^\r\n]*\r\n((?!content-encoding:)[^\r\n]+\r\n)+\r\n", re.IGNORECASE
)
_CHUNKED = b"\r\ntransfer-encoding: chunked\r\n"
_SIZE_LINE = re.compile(rb"(?:\r\n)?([1-9a-f][0-9a-f]{0,7})\r\n")
_START_OF_A_SIZE_LINE = re.compile(rb"([1-9a-f][0-9a-f]{0,7})?\r?")
_MOST_UNREAD = 2**19


class ChunkTap(asyncio.Protocol):
    def __init__(self, connection: Connection) -> None:
        assert connection.transport is not None and connection.protocol is not None
        self._transport, self._aiohttp = connection.transport, connection.protocol
        self._tapping, self._in_body, self._garbled = True, False, False
        self._rest = b""
        """What came after the last chunk."""
        self._owed = 0
        """How much of the last chunk has yet to come."""
        self._pieces: list[bytes] = []
        self._unread = 0
        """Bytes received since the last `take`. Past `_MOST_UNREAD`, reading is paused."""
        self._reader: asyncio.Future[None] | None = None
        self._transport.set_protocol(self)

    async def take(self) -> list[bytes]:
        """The next pieces of the body. With none, what is left of it is in `response.content`."""
        while self._tapping and not self._pieces:
            self._reader = asyncio.get_running_loop().create_future()
            await self._reader
        if self._garbled and not self._pieces:
            raise aiohttp.ClientPayloadError("the body's chunks are malformed")
        pieces, self._pieces = self._pieces, []
        self._read_on()
        return pieces

    def step_aside(self, untapped: bytes = b"") -> None:
        """Give the connection back to aiohttp for good, starting with the bytes `untapped`."""
        if self._tapping and not self._transport.is_closing():
            self._transport.set_protocol(self._aiohttp)
        self._tapping = False
        self._read_on()
        if untapped:
            self._aiohttp.data_received(untapped)
        self._wake_reader()

    def data_received(self, data: bytes) -> None:
        if not self._tapping:  # a closing transport was not handed back
            self._aiohttp.data_received(data)
        elif self._in_body:
            self._read_chunks(data)
        elif (head := _PLAIN_HEAD.match(data)) and _CHUNKED in head[0].lower():
            self._in_body = True
            self._aiohttp.read_timeout = None  # it would see only silence
            self._aiohttp.data_received(head[0])
            self._read_chunks(data[head.end() :])
        else:
            self.step_aside(data)

    def connection_lost(self, error: Exception | None) -> None:
        self.step_aside()
        self._aiohttp.connection_lost(error)

    def _read_chunks(self, data: bytes) -> None:
        """A chunk is `SIZE CRLF DATA CRLF`, and a read may end anywhere in one."""
        data, end, pieces = self._rest + data, self._owed, self._pieces
        if end:
            pieces.append(data[:end])
        while size := _SIZE_LINE.match(data, end):
            start = size.end()
            end = start + int(size[1], 16)
            pieces.append(data[start:end])
        if pieces and not pieces[-1]:  # the read ended with a size line
            pieces.pop()
        self._rest, self._owed = data[end:].removeprefix(b"\r\n"), max(0, end - len(data))
        self._unread += len(data)
        if not _START_OF_A_SIZE_LINE.fullmatch(self._rest):  # the body's end, or something unusual
            self.step_aside(self._rest)
            # aiohttp notes bad framing on the connection, where the body's reader never looks.
            self._garbled = self._aiohttp.exception() is not None
        elif self._unread > _MOST_UNREAD:
            self._transport.pause_reading()
        self._wake_reader()

    def _read_on(self) -> None:
        if self._unread > _MOST_UNREAD and not self._transport.is_closing():
            self._transport.resume_reading()
        self._unread = 0

    def _wake_reader(self) -> None:
        if self._reader is not None and not self._reader.done():
            self._reader.set_result(None)


class TappedResponse(Response):
    tap: ChunkTap

    async def start(self, connection: Connection) -> aiohttp.ClientResponse:
        self.tap = ChunkTap(connection)
        return await super().start(connection)
