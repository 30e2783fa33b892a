"""Set up an aiohttp session that uses the configured proxy and never resends a write."""

import asyncio
from typing import Any

import aiohttp
from yarl import URL

from informers.client.auth.proxy import Proxy

NETWORK_ERRORS = (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError)


class DoNotResend(Exception):
    """Wraps a connection error, because aiohttp would resend the request if it saw that."""

    def __init__(self, error: Exception) -> None:
        super().__init__()
        self.error = error


class Response(aiohttp.ClientResponse):
    """Aborts the connection if the response is closed before its end.

    An orderly TLS shutdown would keep the socket for 30 s if the peer is dead or still sending.
    """

    def close(self) -> None:
        self._drop_if_unfinished()
        super().close()

    def release(self) -> Any:
        self._drop_if_unfinished()
        return super().release()

    def _drop_if_unfinished(self) -> None:
        transport = self.connection.transport if self.connection else None
        finished = self.content is not None and self.content.is_eof()
        if transport is not None and not finished and not transport.is_closing():
            transport.abort()


def new_http_session(proxy: Proxy | None, user_agent: str) -> aiohttp.ClientSession:
    """A session without cookies or .netrc. It has no limit, as watches would use that up."""
    if proxy is not None and proxy.is_socks:
        from informers.client.auth.socks import SocksConnector

        connector: aiohttp.TCPConnector = SocksConnector(proxy)
    else:
        connector = aiohttp.TCPConnector(limit=0)
    return aiohttp.ClientSession(
        connector=connector,
        headers={"User-Agent": user_agent},
        cookie_jar=aiohttp.DummyCookieJar(),
        middlewares=middlewares(),
        response_class=Response,
    )


def route(server: URL, proxy: Proxy | None) -> tuple[dict[str, Any], dict[str, str]]:
    """The request options and the request headers that lead through an HTTP proxy."""
    if proxy is None or proxy.is_socks:
        return {}, {}
    if server.scheme == "https":
        return {"proxy": proxy.url, "proxy_headers": proxy.headers}, {}
    return {"proxy": proxy.url}, proxy.headers


def middlewares(head_timeout: float | None = None) -> list[aiohttp.ClientMiddlewareType]:
    """Limit the wait for a response's headers, and keep aiohttp from sending a write twice."""

    async def send_once(
        request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        try:
            if head_timeout is None:
                return await send(request)
            async with asyncio.timeout(head_timeout):
                return await send(request)
        except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as error:
            # A GET that upgrades to a WebSocket may have started a command.
            harmless = request.method == "GET" and "Upgrade" not in request.headers
            if harmless or isinstance(error, aiohttp.ClientConnectorError):
                raise
            raise DoNotResend(error) from None

    return [send_once]
