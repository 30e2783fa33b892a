"""The metadata that every object has."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from informers.objects.struct import REDACTED, Struct, never_null

# These two name the owner of a child in `owns_elsewhere=`. They are stored: never change them.
OWNER_LABEL = "owner.informers/uid"
OWNER_ANNOTATION = "owner.informers/key"
_COPIES = ("kubectl.kubernetes.io/last-applied-configuration", "kept.informers/")
"""These annotations hold copies of the object's fields, secret ones included."""


class OwnerReference(Struct):
    """Names an object whose deletion also deletes this one."""

    api_version: str = ""
    kind: str = ""
    name: str = ""
    uid: str = ""
    controller: bool = False
    block_owner_deletion: bool = False


class ObjectMeta(Struct):
    """An object's identity, labels and owners. Times are RFC 3339 text.

    `managedFields` is left out: it is often half of an object's size.
    """

    name: str = never_null(default="")
    namespace: str = never_null(default="")
    uid: str = never_null(default="")
    resource_version: str = never_null(default="")
    generation: int = 0
    generate_name: str = ""
    creation_timestamp: str | None = None
    deletion_timestamp: str | None = None
    deletion_grace_period_seconds: int | None = None
    labels: Mapping[str, str] = {}
    annotations: Mapping[str, str] = {}
    owner_references: Sequence[OwnerReference] = ()
    finalizers: Sequence[str] = ()

    @property
    def controller(self) -> OwnerReference | None:
        """The one owner that manages this object, if any."""
        for owner in self.owner_references:
            if owner.controller:
                return owner
        return None

    def __rich_repr__(self) -> Iterator[tuple[str, Any]]:
        for name, value in super().__rich_repr__():
            hidden = [k for k in value if k.startswith(_COPIES)] if name == "annotations" else ()
            yield name, {**value, **dict.fromkeys(hidden, REDACTED)} if hidden else value


def owner_uid(metadata: Any) -> str | None:
    """Of the controlling owner, whether a reference names it or our label."""
    for reference in metadata.owner_references or ():
        if reference.controller:
            return reference.uid  # type: ignore[no-any-return]
    return (metadata.labels or {}).get(OWNER_LABEL)


def owner_text(owner: OwnerReference, key: object) -> str:
    """The value of `OWNER_ANNOTATION`, such as `Tenant.example.com shop/main`."""
    group = owner.api_version.rpartition("/")[0]
    return f"{owner.kind}.{group}".rstrip(".") + f" {key}"


def is_older(version: str, other: str) -> bool:
    """Compare resource versions. False if they cannot be ordered, so that nothing waits."""
    is_lower = (len(version), version) < (len(other), other)
    return is_lower and _is_number(version) and _is_number(other)


def _is_number(version: str) -> bool:
    return version.isascii() and version.isdecimal() and not version.startswith("0")
