"""Everything needed to reach one API server, wherever it was configured."""

from dataclasses import dataclass, field

from yarl import URL

from informers.client.auth.credentials import Credentials, Provider
from informers.client.auth.proxy import Proxy
from informers.client.auth.tls import Tls
from informers.errors import ConfigError


@dataclass(frozen=True, kw_only=True, repr=False)
class Target:
    """An API server's address, with the TLS settings, proxy and credentials to use for it."""

    server: URL
    namespace: str = "default"
    tls: Tls = field(default_factory=Tls)
    proxy: Proxy | None = None
    credentials: Credentials | Provider = field(default_factory=Credentials)
    headers: tuple[tuple[str, str], ...] = ()

    @property
    def host(self) -> str:
        """The server's `host:port`."""
        return f"{self.server.host_subcomponent}:{self.server.port}"

    @property
    def base_url(self) -> str:
        return str(self.server).rstrip("/")


def server_url(text: str, description: str) -> URL:
    """A server's address with its path prefix, and without a user, query or fragment."""
    text = text.strip()
    try:
        url = URL(text if "://" in text else f"http://{text}")
        if url.scheme in ("http", "https") and url.host and url.port and " " not in url.host:
            return url.with_user(None).with_path(url.raw_path.rstrip("/"), encoded=True)
    except ValueError:
        pass
    raise ConfigError(f"{description} is not a URL such as https://host:6443 or https://[::1]:6443")
