"""A version of a DeploymentConfig is a ReplicationController. All progress is stored on it."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from informers import Cluster, InvalidObject, Resource, Struct, from_dict
from informers.api.core_v1 import ReplicationControllerStatus

from . import names
from .api import DeploymentConfig, Json
from .strategy import Size
from .templates import outline


def _whole(text: str) -> int | None:
    return int(text) if text.isdecimal() and len(text) < 10 else None


class VersionSpec(Struct):
    replicas: int = 0
    template: Json = {}


class Version(Resource, api="v1", kind="ReplicationController"):
    """A ReplicationController, read through OpenShift's annotations."""

    spec: VersionSpec = VersionSpec()
    status: ReplicationControllerStatus = ReplicationControllerStatus()

    def note(self, name: str) -> str:
        """An annotation, or empty."""
        return self.metadata.annotations.get(name, "")

    def count(self, name: str) -> int | None:
        """An annotation that holds a whole number."""
        return _whole(self.note(name))

    @property
    def config_name(self) -> str:
        """The owner says it best, as anyone may edit an annotation."""
        owner = self.metadata.controller
        is_config = owner is not None and owner.kind == "DeploymentConfig"
        return owner.name if owner and is_config else self.note(names.CONFIG_NAME)

    @property
    def number(self) -> int:
        """From its name, which cannot be edited, if that is NAME-N."""
        name, _, suffix = self.metadata.name.rpartition("-")
        return (name == self.config_name and _whole(suffix)) or self.count(names.VERSION) or 0

    @property
    def lost_origin(self) -> dict[str, str]:
        """The annotations that no longer say what it is. Without an owner, it would need them."""
        origin = {names.CONFIG_NAME: self.config_name, names.VERSION: str(self.number)}
        return {name: value for name, value in origin.items() if self.note(name) != value}

    @property
    def phase(self) -> str:
        """New, Pending, Running, then Complete or Failed."""
        return self.note(names.PHASE) or "New"

    @property
    def ended(self) -> bool:
        return self.phase in ("Complete", "Failed")

    @property
    def cancelled(self) -> bool:
        return self.note(names.CANCELLED) == "true"

    @property
    def size(self) -> Size:
        wanted = self.spec.replicas
        return Size(wanted, self.status.replicas, min(wanted, self.status.available_replicas))

    @property
    def config(self) -> DeploymentConfig | None:
        """The DeploymentConfig as it was when this version was made, if that can be read."""
        with suppress(ValueError, RecursionError, InvalidObject):
            config = from_dict(DeploymentConfig, json.loads(self.note(names.ENCODED_CONFIG)))
            if outline(config.spec.template).spec.containers:
                return config
        return None

    @property
    def template(self) -> Json:
        """The template that this version was made from."""
        if config := self.config:
            return config.spec.template
        added = {names.CONFIG_LABEL, names.VERSION_LABEL}
        added |= {names.CONFIG_NAME, names.VERSION, names.VERSION_NAME}
        metadata = dict(self.spec.template.get("metadata", {}))
        for field in ("labels", "annotations"):
            metadata[field] = {k: v for k, v in metadata.get(field, {}).items() if k not in added}
        return {**self.spec.template, "metadata": metadata}

    async def update(
        self, cluster: Cluster, notes: Mapping[str, str | None], replicas: int | None = None
    ) -> "Version":
        """Set or remove annotations, and resize, in one write guarded by the resource version."""
        patch: dict[str, Any] = {"metadata": {"annotations": notes}} if notes else {}
        if replicas not in (None, self.spec.replicas):
            patch["spec"] = {"replicas": replicas}
        return await cluster.patch(self, patch)


@dataclass(frozen=True)
class History:
    """The versions of one DeploymentConfig, oldest first, and its `status.latestVersion`."""

    versions: Sequence[Version]
    latest_number: int

    @classmethod
    def of(cls, config: DeploymentConfig, candidates: Sequence[Version]) -> "History":
        """Those of `candidates` that name `config`, and that it controls or nothing does."""
        ours = [
            each
            for each in candidates
            if each.config_name == config.metadata.name
            and each.number
            and not each.metadata.deletion_timestamp
            and (not (owner := each.metadata.controller) or owner.uid == config.metadata.uid)
        ]
        return cls(sorted(ours, key=lambda each: each.number), config.status.latest_version)

    def numbered(self, number: int) -> Version | None:
        return next((each for each in self.versions if each.number == number), None)

    @property
    def latest(self) -> Version | None:
        """None until the latest version has been created."""
        return self.numbered(self.latest_number)

    @property
    def active(self) -> Version | None:
        """The newest version that completed."""
        return next((each for each in reversed(self.versions) if each.phase == "Complete"), None)

    @property
    def highest_number(self) -> int:
        return self.versions[-1].number if self.versions else 0

    @property
    def rolling_out(self) -> bool:
        return self.latest_number > 0 and not (self.latest and self.latest.ended)

    def expired(self, limit: int) -> list[Version]:
        """The empty versions that the history limit no longer keeps."""
        newest_kept = self.active.number if self.active else self.latest_number
        older = [each for each in self.versions if each.number < newest_kept]
        beyond = older[: max(0, len(older) - limit)] if limit >= 0 else []
        return [each for each in beyond if each.spec.replicas == each.status.replicas == 0]
