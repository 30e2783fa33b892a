"""Where an operator's webhooks are: their name, their namespace, and how the server finds them."""

from dataclasses import dataclass
from typing import Any

from yarl import URL

from informers.errors import ConfigError
from informers.objects import Key, is_dns_label

PORT = 9443
SERVICE_PORT = 443
NAME_LABEL = "app.kubernetes.io/name"
PROBE_PATH, PROBE_ANSWER = "/probe", "the webhook is reachable"


@dataclass(frozen=True, kw_only=True)
class WebhookSettings:
    """As given to `Manager`."""

    listen: str | None = None
    url: str | None = None
    certs: str | None = None
    service: str | None = None

    def __post_init__(self) -> None:
        if self.url is not None and not _is_plain_https(self.url):
            raise ConfigError(
                "the webhook URL must look like https://HOST:PORT, with no user, query or fragment"
            )

    def site(self, name: str, namespace: str) -> "Site":
        """`name` and `namespace` apply outside a cluster."""
        if self.service is None:
            return Site(name=name, namespace=namespace, in_cluster=False, url=self.url or "")
        namespace, _, name = self.service.partition("/")
        if not (is_dns_label(namespace) and is_dns_label(name) and name[0].isalpha()):
            raise ConfigError(
                f"the webhook Service is {self.service!r}: write NAMESPACE/NAME, "
                "with a name that starts with a letter"
            )
        return Site(name=name, namespace=namespace, in_cluster=True, url=self.url or "")


@dataclass(frozen=True, kw_only=True)
class Site:
    name: str
    """In a cluster, that of the Service, the Deployment and the ServiceAccount."""
    namespace: str
    """It holds the Secret, and in a cluster also the Pods."""
    in_cluster: bool
    url: str = ""
    """Where the API server calls, if not at the Service."""

    @property
    def secret(self) -> Key:
        return Key(self.namespace, f"{self.name}-webhook-{'tls' if self.in_cluster else 'local'}")

    @property
    def configuration(self) -> str:
        """A run from outside has a name of its own, so it never removes an installed one."""
        return f"{self.name}.{self.namespace}{'' if self.in_cluster else '.local'}"

    @property
    def hosts(self) -> list[str]:
        """The names that the certificate must have."""
        service = [f"{self.name}.{self.namespace}.svc"] if self.in_cluster else []
        return service + ([URL(self.url).raw_host or ""] if self.url else [])

    def client_config(self, path: str) -> dict[str, Any]:
        if self.url:
            return {"url": self.url.rstrip("/") + path}
        service = {"namespace": self.namespace, "name": self.name}
        return {"service": {**service, "path": path, "port": SERVICE_PORT}}

    def is_called_by(self, client_config: dict[str, Any]) -> bool:
        if url := client_config.get("url"):
            return bool(self.url) and url.startswith(self.url.rstrip("/") + "/")
        service = client_config.get("service") or {}
        named = service.get("namespace"), service.get("name")
        return self.in_cluster and named == (self.namespace, self.name)


def _is_plain_https(text: str) -> bool:
    try:
        url = URL(text)
        return url.scheme == "https" and bool(url.host) and not (url.user or set("?#") & set(text))
    except ValueError:
        return False
