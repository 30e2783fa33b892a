"""Use kubernetes_asyncio's configuration, API classes and models. It is slow to import."""

import contextlib
import dataclasses
import re
import time
from collections.abc import Awaitable, Callable, Generator, Mapping
from pathlib import Path
from typing import Any, Self
from urllib.parse import parse_qsl

import aiohttp
from kubernetes_asyncio.client import ApiClient, ApiException, Configuration
from kubernetes_asyncio.client.rest import RESTResponse
from kubernetes_asyncio.stream import WsApiClient
from yarl import URL

from informers.client.auth.credentials import CredentialError, Credentials, SecretHeader, basic
from informers.client.auth.proxy import Proxy, parse_proxy, proxy_from_environment
from informers.client.auth.target import Target, server_url
from informers.client.auth.tls import Tls
from informers.client.call import Length
from informers.client.foreign import ForeignRequest
from informers.client.scope import request_tracer, write_scope
from informers.errors import UsageError

_STREAMING = re.compile(r"/api/v1/namespaces/[^/]+/pods/[^/]+/(exec|attach|portforward)")
_ALREADY_READ = "this answer has been read already: use its read(), text() or json()"
Send = Callable[..., Awaitable[aiohttp.ClientResponse]]
Deadlines = Callable[[Length], aiohttp.ClientTimeout]
OpenWebSocket = Callable[..., Awaitable[aiohttp.ClientWebSocketResponse]]


class SessionApiClient(WsApiClient):
    """Sends through a Session: by WebSocket for exec, attach and port-forward, else by HTTP."""

    target: Target
    _server: object
    _deadline: Deadlines

    @classmethod
    async def create(
        cls,
        target: Target,
        send: Send,
        open_websocket: OpenWebSocket,
        server: object,
        deadline: Deadlines,
    ) -> Self:
        """A client that holds no connection or credential of its own."""
        client = cls(Configuration(host=target.base_url))
        client.target, client._server, client._deadline = target, server, deadline
        rest: Any = client.rest_client
        await rest.close()
        rest.pool_manager = _SessionPool(target.base_url, send, open_websocket)
        return client

    async def request(self, method: str, url: str, *args: Any, **options: Any) -> Any:
        """Choose the protocol by the path. A write is fenced, and names its field manager."""
        options |= zip(("query_params", "headers", "post_params", "body"), args, strict=False)
        if method not in ("GET", "HEAD", "OPTIONS") and (scope := write_scope.get()):
            scope.before_write()
            query = list(options.get("query_params") or ())
            if method != "DELETE" and "fieldManager" not in dict(query):
                options["query_params"] = [*query, ("fieldManager", scope.field_manager)]
        if _STREAMING.fullmatch(url.removeprefix(self.target.base_url)):
            return await super().request(method, url, **options)
        return await self._over_http(method, url, options)

    async def _over_http(self, method: str, url: str, options: dict[str, Any]) -> Any:
        """We read the answer, as kubernetes_asyncio would log it and quote it in its exception."""
        path, _, inline = url.removeprefix(self.target.base_url).partition("?")
        query = dict(parse_qsl(inline)) | dict(options.get("query_params") or ())
        content_type = (options.get("headers") or {}).get("Content-Type", "")
        request = ForeignRequest(method, path, query, content_type, options.get("body"))
        preload, options["_preload_content"] = options.get("_preload_content", True), False
        if not options.get("_request_timeout"):
            options["_request_timeout"] = self._deadline(request.length(is_read_whole=preload))
        base: Any = ApiClient
        traced, host = request_tracer.get(), self.target.host
        with traced(request.call, host) if traced else contextlib.nullcontext({}) as headers:
            options["headers"] = {**(options.get("headers") or {}), **headers}
            sending = base.request(self, method, url, **options)
            if not (preload or request.needs_answer):
                return request.hand_over(await sending)
            response, answer = await request.exchange(sending, self._server)
        if not preload:
            response.content.set_exception(UsageError(_ALREADY_READ))  # or it would seem empty
            return response
        whole: Any = RESTResponse(response, answer)
        if response.status >= 300:
            raise ApiException(http_resp=whole)
        return whole


@dataclasses.dataclass
class _SessionPool:
    """Replaces the aiohttp session inside an ApiClient."""

    base_url: str
    send: Send
    open_websocket: OpenWebSocket

    async def request(
        self,
        method: str,
        url: str,
        *,
        headers: Mapping[str, str],
        timeout: aiohttp.ClientTimeout,
        data: Any = None,
    ) -> aiohttp.ClientResponse:
        if isinstance(data, aiohttp.FormData):
            data = data()
        elif data is not None:
            data = aiohttp.get_payload(data)
        path = self._path(url)
        return await self.send(method, path, headers=headers, data=data, timeout=timeout)

    def ws_connect(self, url: str, **options: Any) -> "_OpeningWebSocket":
        path = self._path(url.replace("ws", "http", 1))
        return _OpeningWebSocket(self.open_websocket(path, **options))

    async def close(self) -> None:
        """The connections belong to the Session."""

    def _path(self, url: str) -> str:
        if not url.startswith(f"{self.base_url}/"):
            raise UsageError(f"this ApiClient reaches only {self.base_url}")
        return url.removeprefix(self.base_url)


@dataclasses.dataclass
class _OpeningWebSocket:
    """Like the result of aiohttp's `ws_connect`, it can be awaited or used in `async with`."""

    opening: Awaitable[aiohttp.ClientWebSocketResponse]

    def __await__(self) -> Generator[Any, None, aiohttp.ClientWebSocketResponse]:
        return self.opening.__await__()

    async def __aenter__(self) -> aiohttp.ClientWebSocketResponse:
        self._socket = await self.opening
        return self._socket

    async def __aexit__(self, *exception: object) -> None:
        await self._socket.close()


class _ApiKey:
    """Follows a Configuration's token, which its owner or its refresh hook may replace."""

    def __init__(self, configuration: Any) -> None:
        self._configuration = configuration

    async def fetch(self, *, rejected: bool) -> Credentials:
        configuration = self._configuration
        try:
            header = await configuration.get_api_key_with_prefix("BearerToken")
            if not header and "authorization" in configuration.api_key:  # its older name
                header = await configuration.get_api_key_with_prefix("authorization")
        except Exception as error:  # its text is left out, as it may quote the token
            name = type(error).__name__
            raise CredentialError(f"the Configuration's refresh hook raised {name}") from None
        if not header and configuration.username:
            header = basic(configuration.username, configuration.password or "")
        header = (header or "").strip()
        if not header.isprintable():
            raise CredentialError("the Configuration's token has a line break")
        return Credentials(SecretHeader(header) if header else None, expires=time.time() + 1)


def target_from_client(source: object) -> Target:
    """The target that an ApiClient or a Configuration points at. The ApiClient stays open."""
    if isinstance(source, SessionApiClient):
        return source.target
    headers: dict[str, str] = {}
    if isinstance(source, ApiClient):
        client: Any = source
        source, headers = client.configuration, dict(client.default_headers)
        headers.pop("User-Agent", None)
        if client.cookie:
            headers["Cookie"] = client.cookie
    if not isinstance(source, Configuration):
        raise UsageError(
            "expected a kubeconfig's path, or an ApiClient or Configuration of "
            f"kubernetes_asyncio, but got {type(source).__module__}.{type(source).__name__}"
        )
    configuration: Any = source
    server = server_url(configuration.host or "", "the Configuration's host")
    return Target(
        server=server,
        tls=Tls(
            authority=_path(configuration.ssl_ca_cert) if configuration.verify_ssl else None,
            certificate=_path(configuration.cert_file),
            key=_path(configuration.key_file),
            server_name=getattr(configuration, "tls_server_name", None),
            verify=configuration.verify_ssl,
        ),
        proxy=_proxy(configuration, server),
        credentials=_ApiKey(configuration),
        headers=_hidden(headers),
    )


def _proxy(configuration: Any, server: URL) -> Proxy | None:
    if configuration.proxy:
        proxy = parse_proxy(str(configuration.proxy), "the Configuration's proxy")
        return dataclasses.replace(proxy, extra_headers=_hidden(configuration.proxy_headers or {}))
    return proxy_from_environment(server) if getattr(configuration, "trust_env", True) else None


def _hidden(headers: Mapping[str, str]) -> tuple[tuple[str, str], ...]:
    return tuple((name, SecretHeader(value)) for name, value in headers.items())


def _path(name: str | None) -> Path | None:
    return Path(name).absolute() if name else None
