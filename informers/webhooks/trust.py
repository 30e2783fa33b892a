"""Keep the serving certificate fresh, and each `caBundle` that vouches for it current."""

import base64
import contextlib
import logging
import ssl
from collections.abc import Iterator
from typing import Any, NamedTuple

from informers.client.api import Api
from informers.client.auth.tls import path_in_memory
from informers.client.client import Client
from informers.client.errors import NotFound
from informers.errors import ConfigError
from informers.objects import Key, ResourceType, Unstructured
from informers.objects.applied import DEFAULT_MANAGER
from informers.objects.convert import encode
from informers.objects.unstructured import unstructured_class
from informers.tasks import now
from informers.webhooks.certificates import Certificate, Material, as_pem, parse
from informers.webhooks.declared import CONFIGURATIONS, CRDS, Webhooks
from informers.webhooks.site import Site
from informers.webhooks.sources import Authorities, Source

log = logging.getLogger("informers.webhooks")
SECONDS_TO_SPREAD = 5.0
"""How long every API server is given to learn of a new authority before we depend on it."""
_INJECTED = "cert-manager.io/inject-"


class Target(NamedTuple):
    """An object that holds a `caBundle` of ours."""

    kind: ResourceType
    name: str

    async def read(self, client: Client) -> Unstructured | None:
        try:
            return await client.get(unstructured_class(self.kind), self.name)
        except NotFound:
            return None


def targets_of(webhooks: Webhooks, site: Site) -> list[Target]:
    configurations = [Target(CONFIGURATIONS[role], site.configuration) for role in webhooks.roles]
    return configurations + [Target(CRDS, str(kind.type)) for kind in webhooks.converted]


def client_configs(obj: Unstructured) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each `clientConfig` of a CRD or a configuration, after its JSON pointer."""
    for position, entry in enumerate(obj.get("webhooks") or ()):
        yield f"/webhooks/{position}/clientConfig", entry["clientConfig"]
    if webhook := obj.get("spec", {}).get("conversion", {}).get("webhook"):
        yield "/spec/conversion/webhook/clientConfig", webhook["clientConfig"]


class ServerTls:
    """A TLS context whose certificate can be replaced while it serves."""

    def __init__(self) -> None:
        self.material = Material()
        self.context = self._current = _new_context()
        self.context.sni_callback = self._choose

    def use(self, material: Material) -> None:
        """Serve new connections with this certificate. Open ones stay as they are."""
        if material.chain != self.material.chain:
            context = _new_context()
            try:
                with (
                    path_in_memory(as_pem(material.chain)) as chain,
                    path_in_memory(material.key) as key,
                ):
                    context.load_cert_chain(chain, key)
            except ssl.SSLError as error:
                raise ConfigError(f"cannot use the webhook certificate: {error.reason}") from None
            self._current = context
        self.material = material

    def _choose(self, connection: ssl.SSLSocket | ssl.SSLObject, *_: object) -> None:
        connection.context = self._current


def _new_context() -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    return context


class Trust:
    def __init__(
        self, client: Client, site: Site, targets: list[Target], source: Source, tls: ServerTls
    ) -> None:
        self._client, self._site, self._targets = client, site, targets
        self._source, self._tls = source, tls
        self._newest = Material()
        self._published: dict[Certificate, float] = {}
        self.is_settled = False
        """False while a new authority is spreading, after which there is more to do."""

    def with_bundle(self, client_config: dict[str, Any], present: dict[str, Any]) -> dict[str, Any]:
        """`client_config` as it should be written over the one that is `present`."""
        bundle = self._source.bundle(self._newest, _bundle_in(present))
        return {**client_config, "caBundle": _encoded(bundle)} if bundle else client_config

    async def refresh(self) -> None:
        """Raises `Conflict` if another replica was quicker, and can then be called again."""
        # The targets are read first and written under guard, so that no replica can put an older
        # bundle over a newer one.
        objects = [await target.read(self._client) for target in self._targets]
        trusted = [each for each, at in self._published.items() if now() - at >= SECONDS_TO_SPREAD]
        serving = self._tls.material
        self._newest = newest = await self._source.load(serving, trusted)
        if not serving.is_current or newest.issuer in (None, serving.issuer, *trusted):
            self._tls.use(newest)
            if serving.chain and serving.chain != newest.chain:
                log.info("serving webhooks with a new certificate")
        for obj in filter(None, objects):
            await self._publish(obj)
        self._published = {each: self._published.get(each, now()) for each in newest.authorities}
        self.is_settled = set(newest.authorities) <= set(trusted)

    async def _publish(self, obj: Unstructured) -> None:
        if any(name.startswith(_INJECTED) for name in obj.metadata.annotations):
            return
        operations = []
        for path, config in client_configs(obj):
            present = _bundle_in(config)
            wanted = self._source.bundle(self._newest, present)
            if self._site.is_called_by(config) and set(wanted) != set(present):
                self._published = {k: v for k, v in self._published.items() if k in present}
                value = _encoded(wanted)
                operations.append({"op": "add", "path": f"{path}/caBundle", "value": value})
        with contextlib.suppress(NotFound):
            await self._client.patch(obj, operations)


def _bundle_in(client_config: dict[str, Any]) -> Authorities:
    return parse(base64.b64decode(client_config.get("caBundle", "")))


def _encoded(bundle: Authorities) -> str:
    return base64.b64encode(as_pem(bundle)).decode()


async def disown_bundle(api: Api, target: Target) -> None:
    """Remove the record that we wrote a `caBundle` into an object that someone else applies.

    A server-side apply keeps what others own. If it dropped the webhook, our bundle would stay
    behind alone, and the server would refuse that.
    """
    key = Key("", target.name)
    live = await api.read(target.kind, key)
    entries = live["metadata"].get("managedFields", ()) if live else ()
    kept = [
        each
        for each in entries
        if (each["manager"], each["operation"]) != (DEFAULT_MANAGER, "Update")
        or "f:caBundle" not in str(each.get("fieldsV1"))
    ]
    if live and len(kept) < len(entries) and any(each["operation"] == "Apply" for each in kept):
        metadata = {"resourceVersion": live["metadata"]["resourceVersion"], "managedFields": kept}
        body, merge = encode({"metadata": metadata}), "application/merge-patch+json"
        await api.write(api.call("patch", target.kind, key, body=body, content_type=merge))
