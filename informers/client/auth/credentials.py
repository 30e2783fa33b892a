"""Credentials, the interface of their providers, and token files."""

import asyncio
import base64
import logging
import math
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from informers.errors import InformersError

log = logging.getLogger("informers.credentials")

REREAD_SECONDS = 60.0
MAX_CREDENTIAL_BYTES = 4 * 2**20


class CredentialError(InformersError):
    """A source of credentials, such as a plugin or a token file, failed. It may work later."""


class SecretHeader(str):
    """A header value that stays out of the `repr` of aiohttp's requests and exceptions."""

    __slots__ = ()

    def __repr__(self) -> str:
        return "'<hidden>'"


@dataclass(frozen=True, repr=False)
class Credentials:
    """An Authorization header, a PEM certificate with its key, both or neither."""

    authorization: SecretHeader | None = None
    certificate: bytes | None = None
    key: bytes | None = None
    expires: float = field(default=math.inf, compare=False)  # Unix time


class Provider(Protocol):
    """Supplies credentials at first, when they expire, and when the server rejects them."""

    async def fetch(self, *, rejected: bool) -> Credentials:
        """The newest credentials. Raises CredentialError, or ConfigError if it never can work."""


class TokenFile:
    """A token that is replaced on disk. While it is unreadable, the last good one is used."""

    def __init__(self, path: Path, fallback: SecretHeader | None = None) -> None:
        self._path = path
        self._last = fallback

    async def fetch(self, *, rejected: bool) -> Credentials:
        """The file's token. It expires in a minute, so that the file is then read again."""
        try:
            data = await asyncio.to_thread(read_file, self._path, "token file")
            self._last = bearer(data.decode("utf-8-sig", "replace"), f"the token in {self._path}")
        except CredentialError as error:
            if self._last is None or rejected:
                raise
            log.warning("%s; keeping the previous token", error)
        return Credentials(self._last, expires=time.time() + REREAD_SECONDS)


def bearer(token: str, description: str) -> SecretHeader:
    """The Authorization header for a token. Errors name the token as `description`."""
    token = token.strip()
    if not token:
        raise CredentialError(f"{description} is empty")
    if not (token.isascii() and token.isprintable()):
        raise CredentialError(f"{description} has a line break or is not plain ASCII")
    return SecretHeader(f"Bearer {token}")


def basic(username: str, password: str) -> SecretHeader:
    """The Authorization header for a name and password."""
    return SecretHeader("Basic " + base64.b64encode(f"{username}:{password}".encode()).decode())


def read_file(path: Path, description: str) -> bytes:
    """The content of a small file. Blocks."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_CREDENTIAL_BYTES + 1)
    except (OSError, ValueError) as error:
        # If a key or a token was pasted where its path belongs, the error must not show it.
        pasted = len(path.name) > 100 or len(str(path)) > 200 or not str(path).isprintable()
        name = "(the setting looks like content, not a path)" if pasted else path
        reason = error.strerror if isinstance(error, OSError) else "not a valid path"
        raise CredentialError(f"cannot read the {description} {name}: {reason}") from None
    if len(data) > MAX_CREDENTIAL_BYTES:
        raise CredentialError(f"the {description} {path} is larger than 4 MiB")
    return data
