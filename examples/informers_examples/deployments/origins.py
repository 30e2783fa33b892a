"""Which object a request was made on. An annotation says `UID REQUEST`, and is copied with it."""

import re
from collections.abc import Sequence

from informers import Cluster, ObjectMeta, replace_at
from informers.api.meta_v1 import ManagedFieldsEntry

from . import names
from .api import DeploymentConfig
from .versions import History

_ANOTHER = "unknown"
# Format 1 has no origins. Its commands wrote such an ID, and only on an object that existed.
_FROM_A_COMMAND = re.compile(r".* [0-9a-f]{12}")


class _ManagedMeta(ObjectMeta):
    managed_fields: Sequence[ManagedFieldsEntry] = ()


class _Managed(DeploymentConfig):
    """Shows whether the annotation was written when the object was created, or afterwards."""

    metadata: _ManagedMeta = _ManagedMeta()


def with_origin(request: str, uid: str) -> dict[str, str]:
    """The annotations of a request that is made on the object with this UID."""
    return {names.REQUEST: request, names.REQUEST_ORIGIN: f"{uid} {request}"}


def lacks_origin(config: DeploymentConfig) -> bool:
    """Whether there is a request whose origin has yet to be recorded, as one from kubectl."""
    return bool(_request(config)) and _origin(config) is None


def is_copied(config: DeploymentConfig) -> bool:
    return _origin(config) not in (None, config.metadata.uid)


async def with_found_origin(
    config: DeploymentConfig, history: History, cluster: Cluster
) -> DeploymentConfig:
    copied = await _came_with_a_copy(config, history, cluster)
    annotations = with_origin(_request(config), _ANOTHER if copied else config.metadata.uid)
    annotations = {**config.metadata.annotations, **annotations}
    return replace_at(config, lambda each: each.metadata.annotations, annotations)


def _request(config: DeploymentConfig) -> str:
    return config.metadata.annotations.get(names.REQUEST, "")


def _origin(config: DeploymentConfig) -> str | None:
    uid, _, request = config.metadata.annotations.get(names.REQUEST_ORIGIN, "").partition(" ")
    return uid if request == _request(config) else None


async def _came_with_a_copy(config: DeploymentConfig, history: History, cluster: Cluster) -> bool:
    if config.status.latest_version or config.status.answer:
        return False
    if history.versions:
        return True  # It was restored: there are versions that its status knows nothing of.
    if not _FROM_A_COMMAND.fullmatch(_request(config)):
        return False  # A manifest may ask for its own first version.
    live = (await cluster.get(_Managed, config.key)).metadata
    return any(
        f"f:{names.REQUEST}" in fields.get("f:metadata", {}).get("f:annotations", {})
        for entry in live.managed_fields
        if "f:spec" in (fields := entry.fields_v1)
        and (entry.time or "") <= (live.creation_timestamp or "")
    )
