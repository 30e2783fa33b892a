"""The WebApp kind. Its CRD is made from these classes."""

from typing import Annotated

from msgspec import Meta

from informers import Resource, ResourceStatus, Struct


class WebAppSpec(Struct):
    """What to run. `configMap` names a ConfigMap in its namespace, which gives the environment."""

    image: Annotated[str, Meta(min_length=1)]
    config_map: str
    replicas: Annotated[int, Meta(ge=0)] = 1


class WebAppStatus(ResourceStatus):
    ready_replicas: int = 0


class WebApp(Resource, api="shop.example.com/v1"):
    """A web server, run as a Deployment behind a Service."""

    spec: WebAppSpec
    status: WebAppStatus = WebAppStatus()
