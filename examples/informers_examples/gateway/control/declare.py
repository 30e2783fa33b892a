"""Wires the control plane together.

informers -> planner -> hub -> server <-> agents
                |        |
                v        v
       provisioner -> status writer
"""

import asyncio
import logging
from collections.abc import Iterable

from informers import Key, Manager, Permission, UsageError, read_settings
from informers.api.authentication_v1 import TokenReview
from informers.api.core_v1 import Secret

from ..api import KINDS, BackendTLSPolicy, Gateway, GatewayClass, HTTPRoute
from .caches import Caches
from .hub import Hub
from .identity import SECRET_NAME, own_certificate
from .planner import Planner
from .provisioner import Provisioner
from .server import AgentServer
from .settings import Settings
from .status_writer import StatusWriter, subject

log = logging.getLogger(__name__)


def setup(manager: Manager, settings: Settings | None = None) -> None:
    """Declare the control plane. The settings are the flags of `gateway run`.

    By default they come from variables such as `INFORMERS_GATEWAY_AGENT_IMAGE`.
    """
    declare(manager, read_settings(Settings) if settings is None else settings)


def declare(manager: Manager, settings: Settings, *, own_crds: bool = False) -> None:
    """Declare the informers, four controllers and the server. Only the leader serves agents.

    With `own_crds`, the manager is offered CRDs generated from our classes.
    """
    if manager.shards:  # even a single shard may be held by another replica than the leader
        raise UsageError("agents need one leader to dial: use --lease without --shards")
    for cls in KINDS if own_crds else ():
        manager.crd(cls)

    def on_news(gateway: Key) -> None:
        status.enqueue(subject("Gateway", gateway))

    def on_plan(gateway: Key, routes: Iterable[Key], policies: Iterable[Key]) -> None:
        agents.enqueue(gateway)
        on_news(gateway)
        for route in routes:
            status.enqueue(subject("HTTPRoute", route))
        for policy in policies:
            status.enqueue(subject("BackendTLSPolicy", policy))

    caches, hub = Caches(manager, settings.resync), Hub(on_news)
    planner = Planner(caches, hub, on_plan)
    provisioner = Provisioner(caches, hub, settings, on_news)
    writer = StatusWriter(caches, hub, provisioner.problems)

    manager.key_controller(
        "gateway-plan", planner.reconcile, source=caches.gateways, watches=planner.watches()
    )
    manager.key_controller(
        "gateway-endpoints", planner.reconcile_endpoints, watches=planner.endpoint_watches()
    )
    agents = manager.key_controller(
        "gateway-agents",
        provisioner.reconcile,
        source=caches.gateways,
        owns=provisioner.owned,
        workers=4,
    )
    status = manager.key_controller(
        "gateway-status",
        writer.reconcile,
        watches=writer.watches(),
        permissions=[
            Permission(cls, "patch", subresource="status")
            for cls in (GatewayClass, Gateway, HTTPRoute, BackendTLSPolicy)
        ],
    )

    async def serve_agents() -> None:
        own = await own_certificate(manager.cluster, settings.home_namespace)
        provisioner.trust(own.chain)
        async with AgentServer(manager.cluster, hub).listening(*settings.address, own):
            log.info("listening for agents on %s:%d", *settings.address)
            try:
                await asyncio.Event().wait()
            finally:
                hub.clear()  # plans go stale on standby, and must not be sent if we lead again

    manager.task(
        "gateway-server",
        serve_agents,
        permissions=[
            Permission(TokenReview, "create"),
            Permission(Secret, "get", namespace=settings.home_namespace, names=[SECRET_NAME]),
            Permission(Secret, "create", namespace=settings.home_namespace),
        ],
    )
