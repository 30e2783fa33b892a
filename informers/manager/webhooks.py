"""Run a plan's webhooks, as two components around the caches.

The caches may need our own conversions, so those are served first. Handlers read the caches, so
admission starts after them and ends before them.
"""

import asyncio
import contextlib
import ipaddress
import logging
import socket
import time
from collections.abc import AsyncIterator
from dataclasses import replace
from functools import partial

from yarl import URL

from informers.errors import ConfigError, InformersError
from informers.install.crds import install_crds
from informers.install.plan import Plan
from informers.manager.server import listening_socket
from informers.objects import Key
from informers.shutdown import Shutdown
from informers.tasks import TaskSet, now
from informers.webhooks.configurations import crd_of
from informers.webhooks.declared import SECRETS
from informers.webhooks.other_releases import StandIns
from informers.webhooks.registration import SECONDS_TO_NOTICE, Registration
from informers.webhooks.server import Server
from informers.webhooks.site import PORT, Site
from informers.webhooks.sources import Directory, SharedSecret
from informers.webhooks.status import Refusals, WebhookStatus
from informers.webhooks.trust import ServerTls, Trust, disown_bundle, targets_of
from informers.webhooks.upkeep import Upkeep, persistently
from workqueue.exposition import expose

log = logging.getLogger("informers.webhooks")
_REQUEST_TIMEOUT = 10.0
_SECONDS_TO_WITHDRAW = 6.0
_SHORTEST_DRAIN, _QUIET = 5.0, 1.0
"""A Service goes on sending requests to a stopping Pod until every node has heard of that."""


class WebhookRunner:
    def __init__(
        self, plan: Plan, site: Site, shutdown: Shutdown, *, install: bool, narrow: bool
    ) -> None:
        self._plan, self._webhooks, self._site = plan, plan.webhooks, site
        self._shutdown, self._install, self._narrow = shutdown, install, narrow
        self._caches_ready = asyncio.Event()
        self._converts = self._admits = self._keeps_registered = False
        self._tls, self._refusals = ServerTls(), Refusals()

    def status(self) -> WebhookStatus:
        names = [each.name for each in self._webhooks.handlers]
        names += [f"conversion of {kind.type}" for kind in self._webhooks.converted]
        ends = (each.not_valid_after_utc.timestamp() for each in self._tls.material.chain)
        left = min((end - time.time() for end in ends), default=None)
        return WebhookStatus(names, left, self._refusals.newest_first())

    def can_answer(self) -> bool:
        """Whether the Service should send requests here, whatever the state of the caches.

        An outage would otherwise take all the replicas out at once, and block every write.
        While starting, this is true only if a cache waits for conversions that nobody serves.
        """
        if self._admits or not self._converts:
            return self._admits
        ours = {str(kind.type) for kind in self._webhooks.converted}
        caches = self._plan.caches_on(self._plan.cluster)
        return any(str(cache.kind) in ours and cache.is_failing() for cache in caches)

    @contextlib.asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        """Get certificates, serve, and install the CRDs if that was asked for."""
        plan, settings, tasks = self._plan, self._webhooks.settings, TaskSet(self._shutdown.fail)
        if settings.listen is None and not self._site.in_cluster:
            raise ConfigError(
                "webhooks are declared, and need an address that the API server can reach: "
                "pass --webhook-listen HOST:PORT"
            )
        async with contextlib.AsyncExitStack() as stack:
            listen = settings.listen or f":{PORT}"
            listener = stack.enter_context(listening_socket(listen))
            if not (self._site.in_cluster or self._site.url):
                self._site = replace(self._site, url=_url_of(listen, listener))
            site, tls = self._site, self._tls
            # Renewing a certificate must not wait behind the reconcilers' requests.
            client = plan.cluster.connection.unlimited_client(_REQUEST_TIMEOUT)
            files = None if settings.certs is None else Directory(settings.certs)
            targets = targets_of(self._webhooks, site)
            self._trust = Trust(client, site, targets, files or SharedSecret(client, site), tls)
            self._registration = Registration(client, self._webhooks, site, self._trust)
            stand_ins = StandIns(client, self._webhooks, site)
            is_draining = self._shutdown.requested.is_set
            ready, refusals = self._caches_ready, self._refusals
            self._server = Server(self._webhooks, stand_ins, ready, is_draining, refusals)
            await persistently(self._keep_up)
            await stack.enter_async_context(self._server.serving(listener, tls.context))
            stack.callback(expose(plan.registry, self._server.report))
            log.info("serving webhooks at %s", site.url or site.hosts[0])
            if self._install:
                await self._install_crds()
            self._converts = True

            def is_due() -> bool:
                return not self._trust.is_settled or bool(files and files.has_changed())

            upkeep = Upkeep(self._keep_up, is_due)
            stack.push_async_callback(tasks.close)
            tasks.spawn(upkeep.run(), "webhook upkeep")
            watched = [(target.kind, Key("", target.name)) for target in targets]
            for kind, key in watched + ([] if files else [(SECRETS, site.secret)]):
                tasks.spawn(upkeep.watch(plan.cluster, kind, key), f"watch of {kind} {key}")
            yield

    @contextlib.asynccontextmanager
    async def admitting(self) -> AsyncIterator[None]:
        """On leaving, it goes on answering until the API server has stopped calling."""
        self._caches_ready.set()
        try:
            await self._register()
            self._admits = True
            yield
        finally:
            self._keeps_registered = False
            if self._site.in_cluster:
                await self._drain()
            elif self._install:
                await self._withdraw()

    async def _keep_up(self) -> None:
        await self._trust.refresh()
        for target in targets_of(self._webhooks, self._site):
            await disown_bundle(self._plan.cluster.connection.api, target)
        if self._keeps_registered:
            await self._registration.maintain()

    async def _install_crds(self) -> None:
        crds = [crd_of(kind, self._site) for kind in self._webhooks.kinds]
        for crd in crds:
            if webhook := crd["spec"].get("conversion", {}).get("webhook"):
                webhook["clientConfig"] = self._trust.with_bundle(webhook["clientConfig"], {})
        await install_crds(self._plan.cluster, crds, narrow=self._narrow)
        if self._webhooks.converted:
            await asyncio.sleep(SECONDS_TO_NOTICE)

    async def _register(self) -> None:
        if not self._install:
            for kind, name in await persistently(self._registration.missing):
                fix = "apply `informers manifests`" if self._site.in_cluster else "--install-crds"
                message = "no write is checked, as the %s %s is missing: it needs %s"
                log.warning(message, kind.kind, name, fix)
            return
        await persistently(self._registration.remove_leftovers)
        for role in self._webhooks.roles:
            if problem := await persistently(partial(self._registration.register, role)):
                raise ConfigError(
                    f"the API server cannot call the webhooks at {self._site.url}: {problem}\n"
                    "Give --webhook-listen or --webhook-url an address that it can reach."
                )
        log.info("registered the webhooks as %s", self._site.configuration)
        # In a cluster, deleting a configuration is how an administrator turns it off.
        self._keeps_registered = not self._site.in_cluster

    async def _drain(self) -> None:
        shutdown = self._shutdown
        shutdown.begin()
        earliest = shutdown.grace_ends - shutdown.grace_period + _SHORTEST_DRAIN
        if self._admits:
            await shutdown.wait(lambda: now() >= earliest and self._server.is_quiet_for(_QUIET))

    async def _withdraw(self) -> None:
        withdraw = partial(self._registration.withdraw, may_have_peers=bool(self._plan.lease))
        try:
            async with asyncio.timeout(_SECONDS_TO_WITHDRAW):
                await persistently(withdraw)
        except (InformersError, TimeoutError) as error:
            log.error(
                "cannot remove the webhook configurations named %s, which go on refusing writes "
                "until you delete them or start again: %s",
                self._site.configuration,
                str(error) or "the API server does not answer",
            )


def _url_of(listen: str, listener: socket.socket) -> str:
    address, port = listener.getsockname()[:2]
    if ipaddress.ip_address(address).is_unspecified:
        raise ConfigError(f"{listen} is every address of this machine: name one in --webhook-url")
    return str(URL.build(scheme="https", host=listen.rpartition(":")[0].strip("[]"), port=port))
