"""What to wait for, named as kubectl names it."""

import re
from dataclasses import dataclass
from typing import Self

from informers import UsageError, is_dns_label

# kind -> its API group and kubectl's short name
_KINDS = {
    "Deployment": ("apps", "deploy"),
    "StatefulSet": ("apps", "sts"),
    "DaemonSet": ("apps", "ds"),
    "Job": ("batch", "job"),
    "Pod": ("", "po"),
    "DeploymentConfig": ("apps.openshift.io", "dc"),
}
KIND_NAMES = ", ".join(_KINDS)
_NAME = re.compile(r"[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?")


def kind_named(text: str) -> str | None:
    """The kind for `deploy`, `Deployment`, `deployments.apps` or `deployments.v1.apps`."""
    resource, _, suffix = text.lower().partition(".")
    for kind, (group, short) in _KINDS.items():
        named = resource in (kind.lower(), f"{kind.lower()}s", short)
        if named and suffix in ("", "v1", group, f"v1.{group}"):
            return kind
    return None


@dataclass(frozen=True)
class Target:
    """One object. `kind` may be any of kubectl's names for it, and reads back as `Deployment`.

    Without `namespace` it is in the connection's default one. Raises `UsageError` for a kind that
    cannot be awaited, or a name that no object can have.
    """

    kind: str
    name: str
    namespace: str | None = None

    def __post_init__(self) -> None:
        if (kind := kind_named(self.kind)) is None:
            raise UsageError(f"cannot wait for a {self.kind[:80]!r}: the kinds are {KIND_NAMES}")
        if not _NAME.fullmatch(self.name):
            raise UsageError(f"{self.name[:300]!r} cannot be the name of a {kind}")
        if self.namespace is not None and not is_dns_label(self.namespace):
            raise UsageError(f"{self.namespace[:80]!r} cannot be the name of a namespace")
        object.__setattr__(self, "kind", kind)

    @classmethod
    def parse(cls, text: str, namespace: str | None = None) -> Self:
        """From `KIND/NAME`, such as `deploy/web`."""
        kind, slash, name = text.partition("/")
        if not slash:
            raise UsageError(f"expected KIND/NAME, such as deployment/web, not {text[:300]!r}")
        return cls(kind, name, namespace)

    def __str__(self) -> str:
        return f"{self.kind.lower()}/{self.name}"
