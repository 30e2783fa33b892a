"""What an operator may choose."""

from dataclasses import dataclass

IMAGE_VARIABLE = "INFORMERS_GATEWAY_AGENT_IMAGE"


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The flags of `gateway run`, with their defaults.

    `agent_url` defaults to the Service `informers-gateway` in `home_namespace`.
    With `own_crds`, the manager is offered CRDs generated from our classes.
    """

    home_namespace: str = "informers-gateway"
    agent_image: str = "localhost/informers-gateway:latest"
    agent_replicas: int = 2
    agent_listen: tuple[str, int] = ("", 8443)
    agent_url: str | None = None
    service_type: str = "LoadBalancer"
    resync: float = 300
    own_crds: bool = False

    @property
    def url(self) -> str:
        """Where agents are told to dial."""
        service = f"informers-gateway.{self.home_namespace}.svc"
        return self.agent_url or f"https://{service}:{self.agent_listen[1]}"
