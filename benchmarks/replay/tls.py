"""The server's end of a TLS connection, which can encrypt long before it sends."""

import io
import socket
import ssl
from typing import Any


class TlsStream(io.RawIOBase):
    def __init__(self, connection: socket.socket, context: ssl.SSLContext) -> None:
        self._connection = connection
        self._received, self._to_send = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._tls = context.wrap_bio(self._received, self._to_send, server_side=True)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while True:
            try:
                return self._tls.read(len(buffer), buffer)  # type: ignore[return-value]
            except ssl.SSLWantReadError:
                self._connection.sendall(self._to_send.read())  # our part of the handshake
            if not (data := self._connection.recv(65536)):
                return 0
            self._received.write(data)

    def encrypt(self, data: bytes) -> bytes:
        """Records of their own for `data`. They must be sent in the order they were made in."""
        self._tls.write(data)
        return self._to_send.read()

    def write(self, data: Any) -> int:
        self._connection.sendall(self.encrypt(data))
        return len(data)
