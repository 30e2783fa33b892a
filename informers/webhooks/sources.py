"""Where certificates come from: a Secret that the replicas share, or someone else's files."""

import logging
from collections.abc import Iterable
from pathlib import Path
from typing import Protocol

from informers.client.client import Client
from informers.client.errors import NotFound
from informers.errors import ConfigError
from informers.objects import ObjectMeta, Resource, replace
from informers.webhooks.certificates import Certificate, Material, renewed, unexpired
from informers.webhooks.site import NAME_LABEL, Site

log = logging.getLogger("informers.webhooks")
Authorities = tuple[Certificate, ...]


class Source(Protocol):
    async def load(self, serving: Material, trusted: Iterable[Certificate]) -> Material:
        """The newest certificates. `serving` is what this replica uses now."""

    def bundle(self, material: Material, present: Authorities) -> Authorities:
        """What a `caBundle` should hold, given what it holds now."""


class _Secret(Resource, api="v1", kind="Secret"):
    data: dict[str, bytes] = {}


class SharedSecret:
    def __init__(self, client: Client, site: Site) -> None:
        self._client, self._site = client, site

    async def load(self, serving: Material, trusted: Iterable[Certificate]) -> Material:
        """Raises `Conflict` if another replica has just renewed them."""
        key = self._site.secret
        try:
            secret = await self._client.get(_Secret, key)
        except NotFound:
            # Unlike a create, an apply can be allowed for one name. It sets no data, so it cannot
            # overwrite what another replica has stored meanwhile.
            labels = {NAME_LABEL: self._site.name}
            metadata = ObjectMeta(namespace=key.namespace, name=key.name, labels=labels)
            secret = await self._client.apply(
                _Secret(metadata=metadata), field_manager="informers-webhooks", force=True
            )
        stored = Material.read(secret.data)
        wanted = renewed(stored, serving, self._site.hosts, trusted)
        if wanted != stored:
            await self._client.patch(secret, replace(secret, data=secret.data | wanted.files()))
            log.info("stored new webhook certificates in the Secret %s", key)
        return wanted

    def bundle(self, material: Material, present: Authorities) -> Authorities:
        return material.authorities


class Directory:
    """`tls.crt`, `tls.key` and, if there is one, `ca.crt`."""

    def __init__(self, path: str) -> None:
        self._path = Path(path)
        self._files: dict[str, bytes] = {}
        self._material = Material()

    def has_changed(self) -> bool:
        try:
            return self._read() != self._files
        except ConfigError:
            return True

    async def load(self, serving: Material, trusted: Iterable[Certificate]) -> Material:
        if (files := self._read()) != self._files:
            self._files, self._material = files, Material.read(files)
        if not self._material.chain:
            raise ConfigError(
                f"{self._path} must hold a certificate in tls.crt and its key in tls.key, "
                "both in PEM format and with no password"
            )
        return self._material

    def bundle(self, material: Material, present: Authorities) -> Authorities:
        """Replicas get new files at different times, so each only adds its own authority."""
        if set(material.authorities) <= set(present):
            return present
        return tuple(dict.fromkeys([*material.authorities, *unexpired(present)]))

    def _read(self) -> dict[str, bytes]:
        names = ["tls.crt", "tls.key", *(["ca.crt"] if (self._path / "ca.crt").exists() else [])]
        try:
            return {name: (self._path / name).read_bytes() for name in names}
        except OSError as error:
            raise ConfigError(f"cannot read {error.filename}: {error.strerror}") from None
