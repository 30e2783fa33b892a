"""Cut a watch's bytes into lines, in bounded memory."""

from informers.client.errors import ProtocolError

LONGEST_LINE = 64 * 2**20


class LineSplitter:
    """Holds back an unfinished line, so that a cut connection never yields half an event."""

    def __init__(self, limit: int = LONGEST_LINE) -> None:
        self._limit = limit
        self._unfinished: list[bytes] = []
        self._size = 0

    def feed(self, chunk: bytes) -> list[bytes]:
        """The lines that `chunk` completes, without their line feeds."""
        lines, start = [], 0
        while (end := chunk.find(b"\n", start)) >= 0:  # find() is many times faster than split()
            line = chunk[start:end]
            if self._size or len(line) > self._limit:
                self._hold(line)
                line = b"".join(self._unfinished)
                self._unfinished, self._size = [], 0
            lines.append(line)
            start = end + 1
        if start < len(chunk):
            self._hold(chunk[start:])
        return lines

    @property
    def mid_line(self) -> bool:
        return self._size > 0

    def finish(self) -> bytes:
        """Hand over the unfinished line, as no more of it will come."""
        line, self._unfinished = b"".join(self._unfinished), []
        return line

    def _hold(self, part: bytes) -> None:
        self._unfinished.append(part)
        self._size += len(part)
        if self._size > self._limit:
            self._unfinished = []
            raise ProtocolError(f"a watch event is longer than {self._limit // 2**20} MiB")
