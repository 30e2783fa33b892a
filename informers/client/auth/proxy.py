"""Choose a proxy by kubectl's rules, which differ from aiohttp's and urllib's."""

import ipaddress
import os
from dataclasses import dataclass

from yarl import URL

from informers.client.auth.credentials import basic
from informers.errors import ConfigError


@dataclass(frozen=True, repr=False)
class Proxy:
    """A proxy. Its login is kept apart from its URL, which appears in aiohttp's errors."""

    url: URL
    username: str | None = None
    password: str | None = None
    extra_headers: tuple[tuple[str, str], ...] = ()

    @property
    def is_socks(self) -> bool:
        """Whether it speaks SOCKS5 instead of HTTP."""
        return self.url.scheme.startswith("socks")

    @property
    def headers(self) -> dict[str, str]:
        """The headers meant for an HTTP proxy itself."""
        headers = dict(self.extra_headers)
        if self.username or self.password:
            headers["Proxy-Authorization"] = basic(self.username or "", self.password or "")
        return headers


def parse_proxy(text: str, description: str) -> Proxy:
    """The proxy at a URL. Errors name the URL as `description`."""
    text = text.strip()
    try:
        url = URL(text if "://" in text else f"http://{text}")
        if url.scheme in ("http", "https", "socks5", "socks5h") and url.host:
            return Proxy(url.origin(), url.user, url.password)
    except ValueError:
        pass
    raise ConfigError(f"{description} is not an http://, https:// or socks5:// URL")


def proxy_from_environment(server: URL) -> Proxy | None:
    """What HTTPS_PROXY or HTTP_PROXY names, unless the server is local or in NO_PROXY."""
    variable = f"{server.scheme.upper()}_PROXY"
    address = _getenv(variable)
    host = server.raw_host or ""
    ip = _ip_address(host)
    if not address or host == "localhost" or (ip and ip.is_loopback):
        return None
    rules = _getenv("NO_PROXY").lower().split(",")
    if any(_exempts(rule.strip(), host, server.port) for rule in rules):
        return None
    return parse_proxy(address, variable)


def proxy_for(url: str) -> str | None:
    """The proxy for `url` by the rules of kubectl and the kubelet, for your own HTTP requests.

    It is that of `HTTPS_PROXY` or `HTTP_PROXY`, with its login, or None for a loopback address
    and for whatever `NO_PROXY` matches. Raises `ConfigError` if the variable is not a URL.
    """
    if (proxy := proxy_from_environment(URL(url))) is None:
        return None
    return str(proxy.url.with_user(proxy.username).with_password(proxy.password))


def _getenv(name: str) -> str:
    return os.environ.get(name) or os.environ.get(name.lower(), "")


def _exempts(rule: str, host: str, port: int | None) -> bool:
    ip = _ip_address(host)
    if rule == "*":
        return True
    if "/" in rule:
        try:
            return ip is not None and ip in ipaddress.ip_network(rule, strict=False)
        except ValueError:
            return False
    if ":" in rule and _ip_address(rule) is None:
        rule, _, rule_port = rule.rpartition(":")
        if rule_port not in ("", str(port)):
            return False
    if ip is not None:
        return ip == _ip_address(rule.strip("[]"))
    if rule.startswith((".", "*.")):
        return host.endswith(rule.removeprefix("*"))
    return bool(rule) and (host == rule or host.endswith(f".{rule}"))


def _ip_address(text: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(text)
    except ValueError:
        return None
