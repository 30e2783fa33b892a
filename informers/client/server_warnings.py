"""Pass on the server's `Warning` headers, such as those about a deprecated API."""

import logging
import re
from collections.abc import Iterable

from informers.client.call import Call
from informers.client.errors import without_secrets
from informers.text import printable, shorten

log = logging.getLogger("informers.client")

_WARNING = re.compile(r'(\d{3}) [^\s"]++ "((?:[^"\\]++|\\.)*+)"')
_FROM_KUBERNETES = "299"  # other codes come from HTTP caches
_REMEMBERED = 1000
_LONGEST = 1000


class ServerWarnings:
    def __init__(self) -> None:
        self._logged: dict[int, None] = {}
        """The hashes of the texts, with the one seen longest ago first."""

    def note(self, call: Call, headers: Iterable[str]) -> int:
        """Log the warnings that are new, and return how many there are in all."""
        found = [each for header in headers for each in _WARNING.findall(header)]
        texts = [re.sub(r"\\(.)", r"\1", text) for code, text in found if code == _FROM_KUBERNETES]
        for text in texts:
            self.log_once(call, text)
        return len(texts)

    def log_once(self, call: Call, text: str) -> None:
        if self._logged.pop(hash(text), True):
            log.warning("%s: %s", call, shorten(printable(without_secrets(call, text)), _LONGEST))
        self._logged[hash(text)] = None
        if len(self._logged) > _REMEMBERED:
            del self._logged[next(iter(self._logged))]
