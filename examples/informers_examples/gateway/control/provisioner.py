"""Gives each Gateway its agents."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any

from informers import Context, Informer, InformersError, Key, Resource

from ..api import Gateway
from ..builder.plan import Plan
from . import agent_objects
from .caches import Caches, agents_key, is_child
from .hub import Hub
from .settings import Settings


class Provisioner:
    """`problems` says why a Gateway lacks its agents; `on_news` is called when that changes."""

    def __init__(
        self, caches: Caches, hub: Hub, settings: Settings, on_news: Callable[[Key], object]
    ) -> None:
        self.problems: dict[Key, str] = {}
        self.owned: Sequence[Informer[Any]] = caches.accounts, caches.services, caches.deployments
        self._caches, self._hub, self._settings, self._on_news = caches, hub, settings, on_news
        self._ca = ""
        self._ca_known = asyncio.Event()

    def trust(self, ca: str) -> None:
        """Give the certificate that agents are to accept. No agent is made before."""
        self._ca = ca
        self._ca_known.set()

    async def reconcile(self, key: Key, ctx: Context) -> None:
        gateway, plan = self._caches.gateways.get(key), self._hub.plan(key)
        try:
            if gateway is None or gateway.metadata.deletion_timestamp:
                pass  # the garbage collector's turn
            elif not self._caches.is_ours(gateway):
                await self._remove(gateway, ctx)
            elif plan is not None and plan.gateway.metadata.uid == gateway.metadata.uid:
                await self._provide(plan, ctx)
        except InformersError as error:
            self.problems[key] = str(error)
            self._on_news(key)
            raise
        if self.problems.pop(key, None):
            self._on_news(key)

    async def _provide(self, plan: Plan, ctx: Context) -> None:
        gateway, settings = plan.gateway, self._settings
        # Once it runs, a mistake in the Gateway does not cost it its address.
        running = is_child(self._caches.deployments.get(agents_key(gateway)), gateway)
        if not (plan.accepted.holds or running):
            return
        await self._ca_known.wait()
        account = agent_objects.service_account(gateway)
        service = agent_objects.service(plan, settings)
        deployment = agent_objects.deployment(gateway, settings, self._ca)
        children: list[Resource | None] = [account, service, deployment]
        for child in filter(None, children):
            await ctx.apply(child)

    async def _remove(self, gateway: Gateway, ctx: Context) -> None:
        for informer in self.owned:
            if (child := informer.get(agents_key(gateway))) and is_child(child, gateway):
                await ctx.cluster.delete(child)
