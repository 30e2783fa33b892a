"""Cut a watch's bytes into lines, in bounded memory."""

from collections.abc import Iterator

from informers.client.errors import ProtocolError

LONGEST_LINE = 64 * 2**20
_LINE_FEED = ord("\n")


class LineSplitter:
    """Holds back an unfinished line, so that a cut connection never yields half an event."""

    def __init__(self, limit: int = LONGEST_LINE) -> None:
        self._limit = limit
        self._unfinished: list[bytes] = []
        self._size = 0

    def feed(self, *chunks: bytes) -> list[bytes]:
        """The lines that `chunks` complete. They keep their line feeds, which spares a copy."""
        lines = []
        for chunk in chunks:
            if not self._size and 0 < chunk.find(_LINE_FEED) + 1 == len(chunk) <= self._limit:
                lines.append(chunk)  # as an API server sends them
            else:
                lines += self._split(chunk)
        return lines

    @property
    def mid_line(self) -> bool:
        return self._size > 0

    def finish(self) -> bytes:
        """Hand over the unfinished line, as no more of it will come."""
        line, self._unfinished = b"".join(self._unfinished), []
        return line

    def _split(self, chunk: bytes) -> Iterator[bytes]:
        start = 0
        while end := chunk.find(_LINE_FEED, start) + 1:  # find() is many times faster than split()
            line = chunk[start:end]
            if self._size or len(line) > self._limit:
                self._hold(line)
                line, self._size = self.finish(), 0
            yield line
            start = end
        if start < len(chunk):
            self._hold(chunk[start:])

    def _hold(self, part: bytes) -> None:
        self._unfinished.append(part)
        self._size += len(part)
        if self._size > self._limit:
            self._unfinished = []
            raise ProtocolError(f"a watch event is longer than {self._limit // 2**20} MiB")
