"""What an operator may choose."""

from typing import Annotated, Literal

from msgspec import Meta

from informers import Struct

from .. import flags

HOME_NAMESPACE = "informers-gateway"


class Settings(Struct):
    """The flags of `gateway run`."""

    env_prefix = "INFORMERS_GATEWAY_"

    agent_image: str = "localhost/informers-gateway:latest"
    """The image of agents' Pods."""
    agent_replicas: Annotated[int, Meta(ge=1)] = 2
    """Pods for each Gateway."""
    agent_access_log: bool = True
    """Whether agents log each request to stdout."""
    agent_listen: str = ":8443"
    """Where the leader accepts agents, as HOST:PORT."""
    agent_url: str | None = None
    """What agents dial. By default the Service informers-gateway in --home-namespace."""
    home_namespace: str = HOME_NAMESPACE
    """Where the control plane keeps its certificate."""
    service_type: Literal["LoadBalancer", "NodePort", "ClusterIP"] = "LoadBalancer"
    """The type of each Gateway's Service."""
    resync: Annotated[int, Meta(ge=1)] = 300
    """Seconds between the times that everything is rebuilt and checked."""

    def __post_init__(self) -> None:
        for flag, check, text in (
            ("--agent-listen", flags.host_and_port, self.agent_listen),
            ("--agent-url", flags.https_url, self.agent_url),
        ):
            try:
                if text is not None:
                    check(text)
            except ValueError as error:
                raise ValueError(f"{flag}: {error}") from None

    @property
    def address(self) -> tuple[str, int]:
        """The host and port of `agent_listen`."""
        return flags.host_and_port(self.agent_listen)

    @property
    def url(self) -> str:
        """Where agents are told to dial."""
        service = f"informers-gateway.{self.home_namespace}.svc"
        return self.agent_url or f"https://{service}:{self.address[1]}"
