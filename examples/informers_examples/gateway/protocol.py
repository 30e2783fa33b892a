"""What the control plane and an agent say to each other, and what an agent saves. Format 2.

Readers ignore fields that they do not know. A change that an older reader would misread
needs a new format number.
"""

from typing import Annotated, TypeVar

import msgspec
from msgspec import Meta

from informers import InformersError

FORMAT = 2
FORMAT_HEADER = "Gateway-Format"
"""Says which format an agent reads. Agents of format 1 do not send it."""
MAX_MESSAGE_BYTES = 32 * 2**20
PATH = "/v1/gateways/{namespace}/{name}"
AUDIENCE = "informers-gateway"
"""What an agent's token must be issued for, so that it is useless against the API server."""
SERVER_NAME = "informers-gateway"
"""The name in the control plane's certificate, whatever address leads to it."""

PortNumber = Annotated[int, Meta(ge=1, le=65535)]
Digest = Annotated[str, Meta(pattern=r"^[0-9a-f]{64}\Z")]
Pairs = tuple[tuple[str, str], ...]


class FormatError(InformersError):
    """A message or saved file is damaged, too large, or of another format."""


class _Value(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    pass


class Match(_Value, frozen=True):
    """Conditions that must all hold for a request to go to `rule`."""

    rule: str
    path: str
    exact: bool = False
    method: str | None = None
    headers: Pairs = ()
    query: Pairs = ()


class Redirect(_Value, frozen=True):
    """Parts left out are taken from the request."""

    status: int
    scheme: str | None = None
    hostname: str | None = None
    port: PortNumber | None = None
    full_path: str | None = None
    prefix: str | None = None


class Rewrite(_Value, frozen=True):
    """Parts left out stay as they are."""

    hostname: str | None = None
    full_path: str | None = None
    prefix: str | None = None


class Mirror(_Value, frozen=True):
    """A backend that gets a copy of this fraction of the requests."""

    backend: str
    fraction: float


class Cors(_Value, frozen=True):
    """`origins` maps a scheme and port, as in "https:443", to hostname patterns. "*" is for all."""

    origins: dict[str, tuple[str, ...]]
    methods: tuple[str, ...]
    headers: tuple[str, ...]
    exposed: tuple[str, ...]
    credentials: bool
    max_age: int


class HeaderChanges(_Value, frozen=True):
    """Made in the order of the fields."""

    set: Pairs = ()
    add: Pairs = ()
    remove: tuple[str, ...] = ()


class Filters(HeaderChanges, frozen=True):
    """What is done to a request and its response. The inherited fields are for the request.

    `timeout` is in seconds, and 0 lifts the usual limit on a backend's silence too.
    """

    redirect: Redirect | None = None
    rewrite: Rewrite | None = None
    response: HeaderChanges | None = None
    mirrors: tuple[Mirror, ...] = ()
    cors: Cors | None = None
    timeout: float | None = None


class Listener(_Value, frozen=True):
    """`hosts` maps a hostname pattern ("" for any) to matches. Of equal paths, the first wins.

    A listener with no hosts still keeps its hostname from less specific listeners.
    """

    name: str
    hostname: str
    hosts: dict[str, tuple[Match, ...]]


class Port(_Value, frozen=True):
    """One listening socket."""

    number: PortNumber
    tls: bool
    listeners: tuple[Listener, ...]


class Routing(_Value, frozen=True):
    """Which rule a request belongs to. `filters` is keyed by rule."""

    ports: tuple[Port, ...] = ()
    filters: dict[str, Filters] = {}


class Share(_Value, frozen=True):
    """A positive weight. Without a backend it stands for an invalid reference, and gets 500."""

    weight: Annotated[int, Meta(ge=1)]
    backend: str | None = None
    filters: Filters | None = None


class Split(_Value, frozen=True):
    """A rule's backends. If `strict`, an empty backend's share gets 503 instead of moving."""

    shares: tuple[Share, ...]
    strict: bool = False


class BackendTLS(_Value, frozen=True):
    """The policy's name, the name to send and verify, and a key of `Traffic.authorities`."""

    policy: str
    hostname: str
    authority: Digest


class Backend(_Value, frozen=True):
    """The ready (IP address, port) pairs of one Service port."""

    endpoints: tuple[tuple[str, PortNumber], ...]
    balancer: str
    tls: BackendTLS | None = None


class Certificate(_Value, frozen=True):
    """A PEM chain, its key, and the DNS names that it covers."""

    names: tuple[str, ...]
    chain: str
    key: str

    def __repr__(self) -> str:
        return f"Certificate(names={self.names})"

    def __rich_repr__(self) -> list[tuple[str, object]]:
        """rich would otherwise show the key."""
        return [("names", self.names)]


class Traffic(_Value, frozen=True):
    """Splits by rule, backends by name, certificates by listener, and PEM CAs by their SHA-256."""

    splits: dict[str, Split] = {}
    backends: dict[str, Backend] = {}
    certificates: dict[str, tuple[Certificate, ...]] = {}
    authorities: dict[Digest, str] = {}


class Configuration(_Value, frozen=True):
    """All that one Gateway's nginx needs."""

    routing: Routing = Routing()
    traffic: Traffic = Traffic()

    def with_backends(self, changed: dict[str, Backend]) -> "Configuration":
        """A copy that shares all the rest with this one."""
        traffic = msgspec.structs.replace(self.traffic, backends=self.traffic.backends | changed)
        return Configuration(self.routing, traffic)


class Envelope(_Value, frozen=True):
    """What every format has in common."""

    format: int


class Push(Envelope, frozen=True):
    """Control plane to agent: serve this, then reply with the same `serial`.

    Without a `configuration`, it is that of the connection's last push with `backends` replaced.
    """

    serial: int
    configuration: Configuration | None = None
    backends: dict[str, Backend] = {}


class Reply(Envelope, frozen=True):
    """Agent to control plane: the push is being served, unless there is an `error`."""

    serial: int
    error: str | None = None


class Saved(Envelope, frozen=True):
    """An agent's file: the last configuration that it served, and the Gateway it is for."""

    gateway: str
    configuration: Configuration


E = TypeVar("E", bound=Envelope)


def decode(data: bytes, expected: type[E]) -> E:
    """Raises `FormatError`, which never quotes the data: it holds private keys."""
    if len(data) > MAX_MESSAGE_BYTES:
        raise FormatError(f"it is larger than {MAX_MESSAGE_BYTES // 2**20} MiB")
    try:
        found = msgspec.json.decode(data, type=Envelope).format
        # Format 2 only adds to format 1, so an old file means what it meant. An old control
        # plane is not obeyed, because it would take TLS away from backends.
        if found != FORMAT and (found, expected) != (1, Saved):
            raise FormatError(f"it has format {found}, and this version reads format {FORMAT}")
        return msgspec.json.decode(data, type=expected)
    except msgspec.DecodeError as error:
        raise FormatError(f"it is damaged: {error}") from None
    except UnicodeDecodeError:
        raise FormatError("it is damaged: not UTF-8") from None
