"""The `oidc` auth-provider: an ID token, renewed with a refresh token."""

import asyncio
import base64
import contextlib
import json
import os
import re
import time
from typing import Any
from urllib.parse import quote_plus

import aiohttp
from yarl import URL

from informers.client.auth import kubeconfig
from informers.client.auth.credentials import (
    MAX_CREDENTIAL_BYTES,
    CredentialError,
    Credentials,
    basic,
    bearer,
    log,
)
from informers.client.auth.http_session import DoNotResend, new_http_session, route
from informers.client.auth.kubeconfig import Entry, User
from informers.client.auth.proxy import proxy_from_environment
from informers.client.auth.target import server_url
from informers.client.auth.tls import Tls
from informers.client.auth.user_agent import user_agent
from informers.errors import ConfigError
from informers.schema.documents import read_documents
from informers.schema.yaml_text import dump_documents

_EXPIRY_MARGIN = 10
_TIMEOUT = aiohttp.ClientTimeout(total=30)
_AUTHORITY = "idp-certificate-authority"


class Oidc:
    """Saves new tokens in the kubeconfig for kubectl, as a refresh token may be single-use."""

    def __init__(self, config: dict[str, str], entry: Entry) -> None:
        for required in ("idp-issuer-url", "client-id"):
            if not config.get(required):
                raise entry.error(f"the oidc auth-provider needs {required}")
        self._config = dict(config)
        self._on_disk = dict(config)
        self._entry = entry
        self._issuer = server_url(config["idp-issuer-url"], f"the idp-issuer-url of {entry}")
        data = config.get(f"{_AUTHORITY}-data", "")
        path = "" if data else config.get(_AUTHORITY, "")
        self._tls = Tls(authority=entry.pem(_AUTHORITY, path, data))

    async def fetch(self, *, rejected: bool) -> Credentials:
        """The ID token, renewed first if it has expired or was rejected."""
        refused = self._config.get("id-token") if rejected else None
        if not self._is_usable(refused):
            await asyncio.to_thread(self._reload_tokens)
        if not self._is_usable(refused if self._config.get("refresh-token") else None):
            tokens = await self._refresh()
            self._config |= tokens
            await asyncio.to_thread(self._save, tokens)
        token = self._config["id-token"]
        header = bearer(token, f"the id-token of {self._entry}")
        return Credentials(header, expires=_expiry(token) - _EXPIRY_MARGIN)

    def _is_usable(self, refused: str | None) -> bool:
        token = self._config.get("id-token", "")
        return token != refused and time.time() < _expiry(token) - _EXPIRY_MARGIN

    async def _refresh(self) -> dict[str, str]:
        config = self._config
        if not config.get("refresh-token"):
            raise self._error("there is no valid id-token and no refresh-token; log in again")
        discovery = f"{str(self._issuer).rstrip('/')}/.well-known/openid-configuration"
        status, reply = await self._call("GET", discovery, {})
        endpoint = reply.get("token_endpoint")
        if status != 200 or not isinstance(endpoint, str):
            raise self._error(f"{discovery} names no token_endpoint (HTTP {status})")

        # Issuers want the client's login either in a header or in the form.
        client, secret = config["client-id"], config.get("client-secret", "")
        form = {"grant_type": "refresh_token", "refresh_token": config["refresh-token"]}
        login = {"Authorization": basic(quote_plus(client), quote_plus(secret))}
        status, reply = await self._call("POST", endpoint, dict(login), form)
        if 400 <= status < 500:
            form |= {"client_id": client} | ({"client_secret": secret} if secret else {})
            status, reply = await self._call("POST", endpoint, {}, form)
        if status != 200:
            code = str(reply.get("error"))
            known = re.fullmatch(r"(invalid|unauthorized|unsupported)_[a-z_]{1,20}", code)
            reason = f"{code}; log in again" if known else f"HTTP {status}"
            raise self._error(f"the issuer refused the refresh-token: {reason}")
        if not isinstance(reply.get("id_token"), str):
            raise self._error("the issuer sent no id_token; log in again with the scope openid")
        return {
            "id-token": reply["id_token"],
            "refresh-token": str(reply.get("refresh_token") or config["refresh-token"]),
        }

    async def _call(
        self, method: str, address: str, headers: dict[str, str], form: dict[str, str] | None = None
    ) -> tuple[int, dict[str, Any]]:
        context = await asyncio.to_thread(lambda: self._tls.read().context())
        body = bytearray()
        try:
            url = URL(address)
            proxy = proxy_from_environment(url)
            options, proxy_headers = route(url, proxy)
            options |= {"ssl": context, "timeout": _TIMEOUT, "allow_redirects": method == "GET"}
            headers = headers | proxy_headers | {"Accept": "application/json"}
            async with (
                new_http_session(proxy, user_agent()) as http,
                http.request(method, url, headers=headers, data=form, **options) as response,
            ):
                async for chunk in response.content.iter_any():
                    body += chunk
                    if len(body) > MAX_CREDENTIAL_BYTES:
                        raise self._error("the issuer's answer is larger than 4 MiB")
        except (aiohttp.ClientError, DoNotResend, TimeoutError, ValueError) as error:
            cause = error.error if isinstance(error, DoNotResend) else error
            reason = cause if isinstance(cause, aiohttp.ClientOSError) else type(cause).__name__
            raise self._error(f"cannot reach the issuer {self._issuer}: {reason}") from None
        return response.status, _json_object(bytes(body))

    def _reload_tokens(self) -> None:
        """Read the kubeconfig again, as kubectl may have used up our refresh token."""
        if not self._entry.file.is_file():
            return
        with contextlib.suppress(ConfigError):
            entry = kubeconfig.load([self._entry.file]).find("user", self._entry.name)
            provider = entry.decode(User).auth_provider
            if (
                provider
                and provider.config != self._on_disk
                and self._is_same_login(provider.config)
            ):
                self._config, self._on_disk = dict(provider.config), dict(provider.config)

    def _is_same_login(self, config: dict[str, Any]) -> bool:
        return all(config.get(key) == self._config[key] for key in ("idp-issuer-url", "client-id"))

    def _save(self, tokens: dict[str, str]) -> None:
        file = self._entry.file
        lock = file.with_name(f"{file.name}.lock")  # kubectl takes the same lock
        try:
            lock.touch(exist_ok=False)
            try:
                self._rewrite(tokens)
            finally:
                lock.unlink()
        except (OSError, ConfigError) as error:
            log.warning("cannot save the new OIDC tokens, so kubectl may need a login: %s", error)

    def _rewrite(self, tokens: dict[str, str]) -> None:
        file = self._entry.file
        documents = read_documents(file) if file.is_file() else []
        try:
            user = next(item for item in documents[0]["users"] if item["name"] == self._entry.name)
            config = user["user"]["auth-provider"]["config"]
            if not self._is_same_login(config):
                raise LookupError
        except (LookupError, TypeError, AttributeError, StopIteration):
            raise self._entry.error("it has changed") from None
        config.update(tokens)
        data = dump_documents(documents).encode()
        # Write in place, as a temporary copy could leave the file's credentials behind.
        with file.open("r+b") as output:
            output.write(data.ljust(os.fstat(output.fileno()).st_size, b"\n"))
            output.truncate(len(data))
        self._on_disk |= tokens

    def _error(self, problem: str) -> CredentialError:
        return CredentialError(f"{self._entry}: {problem}")


def _expiry(token: str) -> float:
    """When a JWT expires, in Unix time; 0 for anything else."""
    try:
        _, claims, _ = token.split(".")
        return float(_json_object(base64.urlsafe_b64decode(claims + "=="))["exp"])
    except (ValueError, KeyError, TypeError):
        return 0


def _json_object(data: bytes) -> dict[str, Any]:
    try:
        value = json.loads(data)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}
