"""Authenticated HTTP to one API server."""

import asyncio
import importlib
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import aiohttp
from multidict import CIMultiDict
from yarl import URL

from informers.cleanup import finish
from informers.client.auth.http_session import DoNotResend, middlewares, new_http_session, route
from informers.client.auth.renewal import Identity, IdentityCache
from informers.client.auth.target import Target
from informers.client.call import Length
from informers.errors import UsageError

if TYPE_CHECKING:
    from kubernetes_asyncio.client import ApiClient

Params = Mapping[str, str | int] | Sequence[tuple[str, str]]
_Reply = TypeVar("_Reply")
_DEFAULT_TIMEOUT = aiohttp.ClientTimeout(total=60)


class Session:
    """Sends requests with live credentials. Made by `open_session`.

    `server` is the URL without a final slash, `host` its `host:port`, and `namespace` the one
    that kubectl would use without `-n`.
    """

    def __init__(self, target: Target, identities: IdentityCache, user_agent: str) -> None:
        url = target.server
        self.target = target
        self.server = target.base_url
        self.host = target.host
        self.namespace = target.namespace
        self._identities = identities
        self._options, proxy_headers = route(url, target.proxy)
        if url.scheme == "https":
            self._options["server_hostname"] = target.tls.server_name
        self._headers = CIMultiDict([*target.headers, *proxy_headers.items()])
        self._user_agent = user_agent
        self._http = new_http_session(target.proxy, user_agent)
        self._api_client: ApiClient | None = None

    async def send(
        self,
        method: str,
        path: str,
        *,
        params: Params | None = None,
        headers: Mapping[str, str] | None = None,
        data: aiohttp.Payload | None = None,
        timeout: aiohttp.ClientTimeout = _DEFAULT_TIMEOUT,
        head_timeout: float | None = None,
    ) -> aiohttp.ClientResponse:
        """Send a request and return the response, whatever its status, with the body unread.

        `path` is percent-encoded and goes out as it is. Redirects are not followed. A request
        other than GET is repeated only after a 401 or a failed TLS handshake, once, and only if
        renewing changed the credentials. Raises CredentialError if they cannot be had within
        `timeout.total`; the request then had no effect. Other failures are aiohttp's.
        `head_timeout` limits the wait for the response's headers, and not for its body.
        """
        url = URL(self.server + path, encoded=True)
        if params:
            url = url.extend_query(params)

        def request(**options: Any) -> Awaitable[aiohttp.ClientResponse]:
            if head_timeout is not None:
                options["middlewares"] = middlewares(head_timeout)
            options |= {"data": data, "timeout": timeout, "allow_redirects": False}
            return self._http.request(method, url, **options)

        return await self._authenticated(request, headers, timeout.total)

    async def open_websocket(
        self, path: str, *, headers: Mapping[str, str] | None = None, heartbeat: float | None = None
    ) -> aiohttp.ClientWebSocketResponse:
        """Open a WebSocket, as exec, attach and port-forward need, within a minute."""
        url = URL(self.server + path, encoded=True)

        def connect(**options: Any) -> Awaitable[aiohttp.ClientWebSocketResponse]:
            return self._http.ws_connect(url, heartbeat=heartbeat, **options)

        async with asyncio.timeout(_DEFAULT_TIMEOUT.total):
            return await self._authenticated(connect, headers, None)

    async def api_client(self, deadline: Callable[[Length], aiohttp.ClientTimeout]) -> "ApiClient":
        """A kubernetes_asyncio client that sends through this session and ends with it."""
        if self._api_client is None:
            # The import takes a third of a second.
            await asyncio.to_thread(importlib.import_module, "kubernetes_asyncio.stream")
            from informers.client.auth.bridge import SessionApiClient

            self._api_client = await SessionApiClient.create(
                self.target, self.send, self.open_websocket, self, deadline
            )
            self._api_client.user_agent = self._user_agent
        return self._api_client

    async def close(self) -> None:
        """Close every connection and stop a running plugin. May be called again."""
        try:
            await finish(self._http.close())
        finally:
            await self._identities.close()

    async def _authenticated(
        self,
        call: Callable[..., Awaitable[_Reply]],
        headers: Mapping[str, str] | None,
        timeout: float | None,
    ) -> _Reply:
        self._require_open()
        identity = await self._identities.current(timeout)
        try:
            reply = await self._attempt(call, headers, identity)
        except (aiohttp.ClientSSLError, aiohttp.WSServerHandshakeError) as error:
            rejected = getattr(error, "status", None) == 401
            if not (rejected or isinstance(error, aiohttp.ClientSSLError)):
                raise
            renewed = await self._identities.replace(identity, timeout, rejected=rejected)
            if renewed == identity:
                raise
        else:
            if not isinstance(reply, aiohttp.ClientResponse) or reply.status != 401:
                return reply
            try:
                renewed = await self._identities.replace(identity, timeout, rejected=True)
            except BaseException:
                reply.close()
                raise
            if renewed == identity:
                return reply
            reply.release()
        return await self._attempt(call, headers, renewed)

    async def _attempt(
        self,
        call: Callable[..., Awaitable[_Reply]],
        headers: Mapping[str, str] | None,
        identity: Identity,
    ) -> _Reply:
        self._require_open()
        merged = CIMultiDict(headers or ())
        merged.update(self._headers)
        if identity.authorization is not None:
            merged["Authorization"] = identity.authorization
        try:
            return await call(headers=merged, ssl=identity.context or True, **self._options)
        except DoNotResend as wrapper:
            error = wrapper.error
        raise error

    def _require_open(self) -> None:
        if self._http.closed:
            raise UsageError(f"the connection to {self.server} is closed; use it inside its block")
