"""Connections through a SOCKS5 proxy, such as `ssh -D`."""

import asyncio
import ssl
from functools import partial
from typing import Any

import aiohttp
import python_socks
from aiohttp.client_proto import ResponseHandler
from python_socks.async_.asyncio import Proxy as SocksClient

from informers.client.auth.proxy import Proxy


class SocksConnector(aiohttp.TCPConnector):
    """Lets the proxy resolve names. Unlike aiohttp-socks, it honours `server_hostname`."""

    def __init__(self, proxy: Proxy) -> None:
        super().__init__(limit=0)
        self._socks = proxy

    async def _create_connection(
        self, req: aiohttp.ClientRequest, traces: Any, timeout: aiohttp.ClientTimeout
    ) -> ResponseHandler:
        """aiohttp documents this method as the one for a connector to override."""
        proxy, host, key = self._socks, req.url.raw_host or "", req.connection_key
        client = SocksClient(
            python_socks.ProxyType.SOCKS5,
            proxy.url.raw_host or "",
            proxy.url.port or 1080,
            proxy.username,
            proxy.password,
            rdns=True,
        )
        tls: dict[str, Any] = {}
        if req.is_ssl():
            tls = {"ssl": req.ssl, "server_hostname": req.server_hostname or host}
        try:
            async with asyncio.timeout(timeout.sock_connect):
                sock = await client.connect(host, req.url.port or 0)
                loop = asyncio.get_running_loop()
                handler = partial(ResponseHandler, loop)
                _, protocol = await loop.create_connection(handler, sock=sock, **tls)
        except ssl.CertificateError as error:
            raise aiohttp.ClientConnectorCertificateError(key, error) from error
        except ssl.SSLError as error:
            raise aiohttp.ClientConnectorSSLError(key, error) from error
        except TimeoutError:
            raise
        except (OSError, python_socks.ProxyError) as error:
            cause = OSError(getattr(error, "errno", None), f"SOCKS proxy {proxy.url}: {error}")
            raise aiohttp.ClientProxyConnectionError(key, cause) from error
        return protocol
