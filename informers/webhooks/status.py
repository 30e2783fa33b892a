"""What the debug routes say of the webhooks. It imports no server, and no cryptography."""

import time
from collections import deque

import msgspec

from informers.text import shorten

_REFUSALS_KEPT = 20
_LONGEST = 20_000


class Refused(msgspec.Struct):
    """A request that a webhook denied, or failed on."""

    refused_ago: float
    webhook: str
    operation: str
    key: str
    message: str


class WebhookStatus(msgspec.Struct):
    names: list[str]
    certificate_expires_seconds: float | None
    """None until there is a certificate. Below 0 once it has expired."""
    refusals: list[Refused]
    """The newest first."""


class Refusals:
    def __init__(self) -> None:
        self._kept = deque[tuple[float, str, str, str, str]](maxlen=_REFUSALS_KEPT)

    def add(self, webhook: str, operation: str, key: str, message: str) -> None:
        entry = time.monotonic(), webhook, operation, key[:_LONGEST], shorten(message, _LONGEST)
        self._kept.appendleft(entry)

    def newest_first(self) -> list[Refused]:
        return [Refused(time.monotonic() - each[0], *each[1:]) for each in self._kept]
