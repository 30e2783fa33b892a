"""The digest of a tag, by a HEAD request, with token or basic authentication."""

import asyncio
import hashlib
import json
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import aiohttp
from yarl import URL

from informers import ConfigError, InformersError, proxy_for

from .pull_secrets import Login
from .references import DIGEST, Reference, host_of

Logins = Callable[[], Awaitable[Sequence[Login]]]

_TIMEOUT = 20
_MOST_REDIRECTS = 5
_MOST_LOGINS = 5
_LARGEST_BODY = 4 * 2**20
_ACCEPT = (
    "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json, "
    "application/vnd.docker.distribution.manifest.list.v2+json, "
    "application/vnd.docker.distribution.manifest.v2+json"
)
_REASONS = {401: "Unauthorized", 403: "Unauthorized", 404: "NotFound", 429: "TooManyRequests"}


class ImportFailed(InformersError):
    """`reason` is one CamelCase word. The message never quotes a response's body."""

    def __init__(self, reason: str, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.reason, self.retry_after = reason, retry_after


class _Response(NamedTuple):
    url: URL
    status: int
    headers: Mapping[str, str]
    body: bytes


def not_allowed(host: str) -> ImportFailed:
    message = f"{host} is not contacted: the controller needs --allow-registry {host}"
    return ImportFailed("RegistryNotAllowed", message)


async def fetch_digest(
    image: Reference, allowed: frozenset[str], logins: Logins, *, insecure: bool = False
) -> str:
    """Raises `ImportFailed`, within 20 seconds. `logins` is called only if the registry asks.

    Every request, to a token realm or after a redirect too, goes to a host in `allowed`.
    `insecure` skips verifying certificates, and falls back on plain HTTP.
    """
    path = f"{image.host}/v2/{image.repository}/manifests/{image.tag}"
    try:
        async with (
            asyncio.timeout(_TIMEOUT),
            aiohttp.ClientSession(cookie_jar=aiohttp.DummyCookieJar()) as session,
        ):
            lookup = _Lookup(session, image, allowed, logins, insecure)
            if not insecure:
                return await lookup.digest(URL(f"https://{path}"))
            with suppress(aiohttp.ClientConnectorError, aiohttp.ClientHttpProxyError):
                return await lookup.digest(URL(f"https://{path}"))
            return await lookup.digest(URL(f"http://{path}"))
    except TimeoutError:
        raise ImportFailed("Unreachable", f"{image.host} gave no answer in {_TIMEOUT} s") from None
    except aiohttp.ClientSSLError as error:
        message = (
            f"TLS with {error.host} failed: importPolicy.insecure allows HTTP and any certificate"
        )
        raise ImportFailed("Untrusted", message) from None
    except aiohttp.ClientHttpProxyError as error:
        message = f"asking {image.host}: the proxy answered {error.status}"
        raise ImportFailed("Unreachable", message) from None
    except (aiohttp.ClientError, ValueError) as error:
        raise ImportFailed("Unreachable", f"asking {image.host}: {type(error).__name__}") from None


class _Lookup:
    def __init__(
        self,
        session: aiohttp.ClientSession,
        image: Reference,
        allowed: frozenset[str],
        logins: Logins,
        insecure: bool,
    ) -> None:
        self._session, self._image, self._allowed = session, image, allowed
        self._logins, self._insecure = logins, insecure

    async def digest(self, url: URL) -> str:
        authorization, response = "", await self._send("HEAD", url)
        # Logins are for the registry that the image names, never for one that it redirects to.
        if response.status == 401 and response.url.origin() == url.origin():
            challenge = response.headers.get("WWW-Authenticate", "")
            for login in (*(await self._logins())[:_MOST_LOGINS], Login("")):
                if authorization := await self._answer(challenge, login):
                    response = await self._send("HEAD", url, authorization)
                    if response.status not in (401, 403):
                        break
        if digest := self._successful(response).headers.get("Docker-Content-Digest"):
            if not re.fullmatch(DIGEST, digest):
                raise ImportFailed("BadResponse", f"{self._image.host} sent a malformed digest")
            return digest
        manifest = self._successful(await self._send("GET", url, authorization)).body
        return f"sha256:{hashlib.sha256(manifest).hexdigest()}"

    async def _answer(self, challenge: str, login: Login) -> str:
        """The Authorization header that meets a challenge, or empty if this login cannot."""
        if not challenge.lower().startswith("bearer "):
            return login.header
        found = re.findall(r'(\w+)=(?:"([^"]*)"|([^\s,]*))', challenge)
        fields = {name.lower(): quoted or bare for name, quoted, bare in found}
        query = {
            "service": fields.get("service", ""),
            "scope": f"repository:{self._image.repository}:pull",
        }
        response = await self._send(
            "GET", URL(fields.get("realm", "")).update_query(query), login.header
        )
        if response.status in (401, 403):
            return ""
        with suppress(ValueError, AttributeError, RecursionError):
            document = json.loads(self._successful(response).body)
            if isinstance(token := document.get("token") or document.get("access_token"), str):
                return f"Bearer {token}"
        raise ImportFailed("BadResponse", f"{host_of(response.url)} sent no token")

    async def _send(self, method: str, url: URL, authorization: str = "") -> _Response:
        origin = self._permitted(url).origin()
        for _ in range(_MOST_REDIRECTS + 1):
            headers = {"Accept": _ACCEPT}
            if authorization and url.origin() == origin:
                headers["Authorization"] = authorization
            async with self._session.request(
                method,
                url,
                headers=headers,
                allow_redirects=False,
                ssl=not self._insecure,
                proxy=_proxy(url),
            ) as response:
                if response.status not in (301, 302, 303, 307, 308):
                    return _Response(url, response.status, response.headers, await _read(response))
                url = self._permitted(url.join(URL(response.headers.get("Location", ""))))
        raise ImportFailed("BadResponse", f"{host_of(origin)} redirects too often")

    def _permitted(self, url: URL) -> URL:
        if url.scheme not in ("http", "https") or not url.host:
            raise ImportFailed("BadResponse", f"{self._image.host} sent us to a malformed address")
        if not {host_of(url), f"{url.host_subcomponent}:{url.port}"} & self._allowed:
            raise not_allowed(host_of(url))
        if url.scheme == "http" and not self._insecure:
            raise ImportFailed("Untrusted", f"HTTP to {host_of(url)} needs importPolicy.insecure")
        return url

    def _successful(self, response: _Response) -> _Response:
        if response.status == 200:
            return response
        image, wait = self._image, response.headers.get("Retry-After", "")
        reason = _REASONS.get(response.status, "RegistryError")
        message = (
            f"{host_of(response.url)} answered {response.status} for {image.repository}:{image.tag}"
        )
        if reason == "Unauthorized":
            message += ": put a pull secret for it in this namespace"
        raise ImportFailed(reason, message, int(wait[:9]) if wait.isdecimal() else 0)


def _proxy(url: URL) -> str | None:
    """aiohttp's `trust_env` would send logins from .netrc, and knows no ranges in NO_PROXY."""
    try:
        proxy = proxy_for(str(url))
    except ConfigError as error:
        raise ImportFailed("Unreachable", str(error)) from None
    if proxy and not proxy.startswith("http"):
        raise ImportFailed("Unreachable", "registries are reached through HTTP proxies, not SOCKS")
    return proxy


async def _read(response: aiohttp.ClientResponse) -> bytes:
    body = bytearray()
    async for chunk in response.content.iter_any():
        body += chunk
        if len(body) > _LARGEST_BODY:
            raise ImportFailed("BadResponse", f"{host_of(response.url)} sent more than 4 MiB")
    return bytes(body)
