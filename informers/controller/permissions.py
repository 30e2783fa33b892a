"""What a program needs to be allowed to do."""

from collections.abc import Sequence
from dataclasses import dataclass

from informers.errors import UsageError
from informers.objects import ResourceType, resource_type

VERBS = (
    "get", "list", "watch", "create", "update", "patch", "delete", "deletecollection",
    "approve", "bind", "escalate", "impersonate", "sign", "use",
)  # fmt: skip


@dataclass(frozen=True, init=False)
class Permission:
    """A right that a controller or task needs: `Permission(Pod, "create", "delete")`.

    It goes into the generated RBAC and the start-up check. Without `namespace`, it is needed
    wherever the controller works. `names` narrows it to certain objects. If it is `optional`,
    lacking it is a warning and not an error.
    """

    kind: ResourceType
    verbs: tuple[str, ...]
    subresource: str
    namespace: str | None
    names: tuple[str, ...]
    optional: bool

    def __init__(
        self,
        kind: type | ResourceType,
        *verbs: str,
        subresource: str = "",
        namespace: str | None = None,
        names: Sequence[str] = (),
        optional: bool = False,
    ) -> None:
        if not verbs or not all(verb in VERBS for verb in verbs):
            raise UsageError(f"a Permission takes some of the verbs {VERBS}, not {verbs}")
        vars(self).update(
            kind=kind if isinstance(kind, ResourceType) else resource_type(kind),
            verbs=verbs,
            subresource=subresource,
            namespace=namespace,
            names=(names,) if isinstance(names, str) else tuple(names),
            optional=optional,
        )
