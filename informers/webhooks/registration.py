"""Install the admission configurations from a running manager, and remove them again."""

import asyncio
import contextlib
import secrets
from typing import Any

from informers.client.client import Client
from informers.client.errors import ApiError, Conflict, Forbidden
from informers.objects import ObjectMeta, Resource, Unstructured
from informers.objects.unstructured import unstructured_class
from informers.tasks import Backoff, now
from informers.webhooks.configurations import NAMESPACE_NAME, configuration
from informers.webhooks.declared import CONFIGURATIONS, CRDS, Webhooks
from informers.webhooks.handlers import Role
from informers.webhooks.site import NAME_LABEL, PROBE_ANSWER, PROBE_PATH, Site
from informers.webhooks.trust import Target, Trust, client_configs, targets_of

Json = dict[str, Any]
_PROBE_LABEL = "webhooks.informers/probe"
_LEAVING = "webhooks.informers/leaving"
_SECONDS_TO_PROBE = 3.0
_SECONDS_TO_OBJECT = 2.0
SECONDS_TO_NOTICE = 0.5
"""The API server hears of a changed configuration through a watch of its own."""


class _Namespace(Resource, api="v1", kind="Namespace"):
    pass


class Registration:
    def __init__(self, client: Client, webhooks: Webhooks, site: Site, trust: Trust) -> None:
        self._client, self._webhooks, self._site, self._trust = client, webhooks, site, trust
        self._targets = {r: Target(CONFIGURATIONS[r], site.configuration) for r in webhooks.roles}

    async def register(self, role: Role) -> str | None:
        """Returns once the API server follows it. If the server cannot call us, returns why.

        Nothing announces that moment. So the configuration briefly has one more webhook, which
        hears only a dry run of ours.
        """
        if self._site.in_cluster:  # The Service does not lead to this Pod before it is ready.
            await self._write(role, [])
            return None
        token = secrets.token_hex(8)
        await self._write(role, [self._probe_entry(token)])
        problem = await self._probe(token)
        await self._write(role, [])
        return problem

    async def remove_leftovers(self) -> None:
        """A run that was killed may have had a kind of handler that this one lacks."""
        for role in CONFIGURATIONS.keys() - self._targets.keys():
            target = Target(CONFIGURATIONS[role], self._site.configuration)
            with contextlib.suppress(Forbidden):
                if live := await target.read(self._client):
                    await self._client.delete(live)
        if not self._site.in_cluster:
            for role, kind in CONFIGURATIONS.items():
                with contextlib.suppress(Forbidden):
                    for live in await self._client.list(
                        unstructured_class(kind), labels=NAME_LABEL
                    ):
                        if self._is_of_an_earlier_run(live, role):
                            await self._client.delete(live)

    def _is_of_an_earlier_run(self, live: Unstructured, role: Role) -> bool:
        """A run is named after its first handler, which may have changed. Its address tells."""
        name = live.metadata.name
        if name == self._site.configuration or not name.endswith(".local"):
            return False
        return any(
            each["clientConfig"].get("url")
            == self._site.client_config(f"/{role}/{each['name']}")["url"]
            for each in live.get("webhooks") or ()
        )

    async def missing(self) -> list[Target]:
        return [each for each in self._targets.values() if await each.read(self._client) is None]

    async def maintain(self) -> None:
        """Restore a configuration that is gone, and take over from a replica that is leaving."""
        for kind in self._webhooks.converted:
            live = await Target(CRDS, str(kind.type)).read(self._client)
            if live and _LEAVING in live.metadata.annotations:
                await self._take_over_conversion(live, kind.path)
        for role, target in self._targets.items():
            live = await target.read(self._client)
            if live is None or _LEAVING in live.metadata.annotations:
                await self._write(role, [])

    async def withdraw(self, *, may_have_peers: bool) -> None:
        """Remove the configurations that call this replica, unless another takes them over."""
        ours = []
        for target in targets_of(self._webhooks, self._site):
            live = await target.read(self._client)
            if live and any(self._site.is_called_by(each) for _, each in client_configs(live)):
                ours.append(live)
        if may_have_peers and ours:
            mark = {"metadata": {"annotations": {_LEAVING: secrets.token_hex(8)}}}
            ours = [await self._client.patch(live, mark) for live in ours]
            await asyncio.sleep(_SECONDS_TO_OBJECT)
        for live in ours:
            try:
                if "webhooks" in live:  # A CRD stays, as deleting it would delete its objects.
                    await self._client.delete(live, if_unchanged=True)
            except Conflict:  # Another replica has taken it over, or is leaving after us.
                if not may_have_peers:
                    raise
        if ours:
            await asyncio.sleep(SECONDS_TO_NOTICE)

    async def _write(self, role: Role, first: list[Json]) -> None:
        wanted = configuration(self._webhooks, role, self._site)
        live = await self._targets[role].read(self._client)
        present = next((each for _, each in client_configs(live)), {}) if live else {}
        wanted["webhooks"] = [
            {**entry, "clientConfig": self._trust.with_bundle(entry["clientConfig"], present)}
            for entry in (*first, *wanted["webhooks"])
        ]
        if live is None:
            await self._client.create(wanted)
        else:
            unmarked = {"annotations": {_LEAVING: None}}
            await self._client.patch(live, {"metadata": unmarked, "webhooks": wanted["webhooks"]})

    async def _take_over_conversion(self, live: Unstructured, path: str) -> None:
        patch: Json = {"metadata": {"annotations": {_LEAVING: None}}}
        for _, present in client_configs(live):
            if "url" in present:
                ours = self._trust.with_bundle(self._site.client_config(path), present)
                patch["spec"] = {"conversion": {"webhook": {"clientConfig": ours}}}
        await self._client.patch(live, patch)

    def _probe_entry(self, token: str) -> Json:
        rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["namespaces"]}
        return {
            "name": f"probe.{token}.informers",
            "clientConfig": self._site.client_config(PROBE_PATH),
            "rules": [{**rule, "operations": ["UPDATE"]}],
            "objectSelector": {
                "matchLabels": {_PROBE_LABEL: token, NAMESPACE_NAME: self._site.namespace}
            },
            "timeoutSeconds": 5,
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        }

    async def _probe(self, token: str) -> str | None:
        home = _Namespace(metadata=ObjectMeta(name=self._site.namespace))
        label = {"metadata": {"labels": {_PROBE_LABEL: token}}}
        deadline, backoff = now() + _SECONDS_TO_PROBE, Backoff(0.005, cap=0.25)
        while now() < deadline:
            try:
                await self._client.patch(home, label, if_unchanged=False, dry_run=True)
            except ApiError as error:
                if token not in str(error):
                    break  # We may not ask, so waiting must do.
                return None if PROBE_ANSWER in str(error) else str(error).partition(": ")[2]
            await asyncio.sleep(backoff.next())
        await asyncio.sleep(SECONDS_TO_NOTICE)
        return None
