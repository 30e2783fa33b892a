"""The few blocking requests that fixtures make, with no event loop needed."""

import http.client
import json
import ssl
from contextlib import closing
from pathlib import Path
from typing import Any

from informers.testing.control_plane.errors import ControlPlaneError


class Admin:
    """Talks to a local API server as an administrator."""

    def __init__(self, port: int, ca_certificate: Path, token: str) -> None:
        self._port = port
        self._tls = ssl.create_default_context(cafile=ca_certificate)
        self._headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}

    def answers(self, path: str) -> bool:
        try:
            self.request("GET", path, timeout=5)
        except ControlPlaneError:
            return False
        return True

    def request(
        self, method: str, path: str, body: Any = None, *, allow: int = 200, timeout: float = 60
    ) -> bytes:
        """The response's body. A status other than a success or `allow` raises."""
        connection = http.client.HTTPSConnection(
            "127.0.0.1", self._port, context=self._tls, timeout=timeout
        )
        try:
            with closing(connection):
                connection.request(method, path, body and json.dumps(body), self._headers)
                response = connection.getresponse()
                data = response.read()
        except (OSError, http.client.HTTPException) as error:
            raise ControlPlaneError(f"{method} {path} got no answer: {error}") from error
        if response.status >= 300 and response.status != allow:
            raise ControlPlaneError(f"{method} {path} answered {response.status}: {_reason(data)}")
        return data


def _reason(data: bytes) -> str:
    try:
        return str(json.loads(data)["message"])
    except (ValueError, KeyError):
        return data[:400].decode(errors="replace")
