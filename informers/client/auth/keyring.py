"""Keep credentials and certificates fresh, with one renewal shared by all requests."""

import asyncio
import dataclasses
import math
import ssl
import time
from dataclasses import dataclass

from informers.cleanup import finish
from informers.client.auth.credentials import (
    REREAD_SECONDS,
    CredentialError,
    Credentials,
    Hidden,
    log,
)
from informers.client.auth.target import Target
from informers.client.auth.tls import Pems
from informers.errors import ConfigError

RETRY_SECONDS = 1.0  # between renewals that follow a failure or a rejection


@dataclass(frozen=True, repr=False)
class Keys:
    """What a request is sent with. Equal keys would get the same answer."""

    authorization: Hidden | None
    context: ssl.SSLContext | None


class Keyring:
    """The current keys for one target."""

    def __init__(self, target: Target) -> None:
        self._target = target
        self._credentials: Credentials | None = None
        self._pems: Pems | None = None
        self._keys = Keys(None, None)
        self._fresh_until = -math.inf  # Unix time, which unlike the loop's passes during suspend
        self._retry_at = -math.inf
        self._renewal: asyncio.Task[Keys] | None = None

    async def current(self, timeout: float | None = None) -> Keys:
        """Keys that have not expired."""
        if time.time() < self._fresh_until:
            return self._keys
        return await self._join_renewal(timeout, rejected=False)

    async def replace(self, keys: Keys, timeout: float | None, *, rejected: bool) -> Keys:
        """The newest keys after `keys` met a 401 (`rejected`) or a failed TLS handshake."""
        if keys is self._keys and self._renewal is not None and not self._renewal.done():
            await self._join_renewal(timeout, rejected=rejected)  # it may be only a routine one
        if keys is not self._keys:
            return await self.current(timeout)
        return await self._join_renewal(timeout, rejected=rejected)

    async def close(self) -> None:
        """Stop a renewal that is under way, and with it any plugin."""
        if self._renewal is not None:
            self._renewal.cancel()
            await finish(asyncio.wait([self._renewal]))

    async def _join_renewal(self, timeout: float | None, *, rejected: bool) -> Keys:
        # A task of its own: a caller that gives up must not end a login that others wait for.
        if self._renewal is None or self._renewal.done():
            self._renewal = asyncio.create_task(self._renew(rejected), name="credentials")
            self._renewal.add_done_callback(lambda task: task.cancelled() or task.exception())
        renewal = self._renewal
        await asyncio.wait([renewal], timeout=timeout)
        if not renewal.done():
            raise CredentialError(f"still waiting for credentials after {timeout:g} s")
        if renewal.cancelled():
            raise CredentialError("the connection was closed while waiting for credentials")
        return renewal.result()

    async def _renew(self, rejected: bool) -> Keys:
        loop = asyncio.get_running_loop()
        try:
            credentials = await self._fetch(rejected)
            context = await self._context(credentials)
        except Exception:
            self._retry_at = loop.time() + RETRY_SECONDS
            raise
        if rejected:
            self._retry_at = loop.time() + RETRY_SECONDS
        now = time.time()
        self._credentials = credentials
        keys = Keys(credentials.authorization, context)
        if rejected or keys != self._keys:  # a new object answers every 401 for the old one
            self._keys = keys
        self._fresh_until = max(min(credentials.expires, now + REREAD_SECONDS), now + RETRY_SECONDS)
        return self._keys

    async def _fetch(self, rejected: bool) -> Credentials:
        provider, held = self._target.credentials, self._credentials
        if isinstance(provider, Credentials):
            return provider
        if held is not None and not rejected and time.time() < held.expires:
            return held
        await asyncio.sleep(max(0, self._retry_at - asyncio.get_running_loop().time()))
        return await provider.fetch(rejected=rejected)

    async def _context(self, credentials: Credentials) -> ssl.SSLContext | None:
        if self._target.server.scheme != "https":
            return None
        try:
            self._pems, context = await asyncio.to_thread(self._load, credentials)
        except CredentialError as error:
            if credentials.certificate is not None:
                raise
            if self._pems is None:
                raise ConfigError(str(error)) from None
            # A rotation replaces the certificate and its key one after the other.
            log.warning("%s; keeping the previous certificates", error)
            return self._keys.context
        return context

    def _load(self, credentials: Credentials) -> tuple[Pems, ssl.SSLContext | None]:
        tls = self._target.tls
        pems = tls.read()
        if credentials.certificate is not None:
            pems = dataclasses.replace(
                pems, certificate=credentials.certificate, key=credentials.key
            )
        # aiohttp pools connections per context: a new certificate gets new connections.
        return pems, self._keys.context if pems == self._pems else pems.context(verify=tls.verify)
