"""Keep credentials and certificates fresh. Concurrent requests share one renewal."""

import asyncio
import math
import ssl
import time
from dataclasses import dataclass, replace

from informers.cleanup import finish
from informers.client.auth.credentials import (
    REREAD_SECONDS,
    CredentialError,
    Credentials,
    SecretHeader,
    log,
)
from informers.client.auth.target import Target
from informers.client.auth.tls import Pems
from informers.errors import ConfigError

RETRY_SECONDS = 1.0  # between renewals that follow a failure or a rejection


@dataclass(frozen=True, repr=False)
class Identity:
    """The Authorization header and the TLS context that a request is sent with."""

    authorization: SecretHeader | None
    context: ssl.SSLContext | None


class IdentityCache:
    """The current identity for one target."""

    def __init__(self, target: Target) -> None:
        self._target = target
        self._credentials: Credentials | None = None
        self._pems: Pems | None = None
        self._identity = Identity(None, None)
        self._fresh_until = -math.inf  # Unix time, as the loop's clock stops in a suspend
        self._retry_at = -math.inf
        self._renewal: asyncio.Task[Identity] | None = None

    async def current(self, timeout: float | None = None) -> Identity:
        """An identity that has not expired."""
        if time.time() < self._fresh_until:
            return self._identity
        return await self._join_renewal(timeout, rejected=False)

    async def replace(
        self, identity: Identity, timeout: float | None, *, rejected: bool
    ) -> Identity:
        """The identity to try next, after a 401 (`rejected`) or a failed TLS handshake."""
        if identity is self._identity and self._renewal is not None and not self._renewal.done():
            # The running renewal may be a routine one, which leaves the identity as it is.
            await self._join_renewal(timeout, rejected=rejected)
        if identity is not self._identity:
            return await self.current(timeout)
        return await self._join_renewal(timeout, rejected=rejected)

    async def close(self) -> None:
        """Stop a renewal that is under way, and with it any plugin."""
        if self._renewal is not None:
            self._renewal.cancel()
            await finish(asyncio.wait([self._renewal]))

    async def _join_renewal(self, timeout: float | None, *, rejected: bool) -> Identity:
        # It is a separate task, so that a caller's timeout does not end a login that others await.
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

    async def _renew(self, rejected: bool) -> Identity:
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
        identity = Identity(credentials.authorization, context)
        # After a 401, use a new object even if it is equal, so that other requests that were
        # rejected with the old one do not each start a renewal.
        if rejected or identity != self._identity:
            self._identity = identity
        self._fresh_until = max(min(credentials.expires, now + REREAD_SECONDS), now + RETRY_SECONDS)
        return self._identity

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
            return self._identity.context
        return context

    def _load(self, credentials: Credentials) -> tuple[Pems, ssl.SSLContext | None]:
        tls = self._target.tls
        pems = tls.read()
        if credentials.certificate is not None:
            pems = replace(pems, certificate=credentials.certificate, key=credentials.key)
        # aiohttp pools connections per context: a new certificate gets new connections.
        is_same = pems == self._pems
        return pems, self._identity.context if is_same else pems.context(verify=tls.verify)
