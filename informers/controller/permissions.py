"""What a program needs to be allowed to do."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from informers.errors import UsageError
from informers.objects import ResourceType, resource_type

VERBS = (
    "get", "list", "watch", "create", "update", "patch", "delete", "deletecollection",
    "approve", "bind", "escalate", "impersonate", "sign", "use", "attest", "proxy",
    "request-serviceaccounts-podcertificate-signer", "request-serviceaccounts-token-audience",
    "unsafe-delete-ignore-read-errors",
)  # fmt: skip
_WHOM = "user-info|serviceaccount|associated-node|arbitrary-node"
_COMPOUND_VERB = (
    rf"impersonate:({_WHOM})"
    rf"|(impersonate-on:({_WHOM})|associated-node|arbitrary-node):({'|'.join(VERBS)})"
)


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
        if not verbs or not all(map(_is_verb, verbs)):
            raise UsageError(
                f"a Permission takes some of the verbs {VERBS}, or ones such as "
                f"impersonate:user-info and impersonate-on:serviceaccount:list, not {verbs}"
            )
        vars(self).update(
            kind=kind if isinstance(kind, ResourceType) else resource_type(kind),
            verbs=verbs,
            subresource=subresource,
            namespace=namespace,
            names=(names,) if isinstance(names, str) else tuple(names),
            optional=optional,
        )


def verb_order(verb: str) -> tuple[int, str]:
    return VERBS.index(verb) if verb in VERBS else len(VERBS), verb


def _is_verb(verb: object) -> bool:
    return verb in VERBS or (isinstance(verb, str) and bool(re.fullmatch(_COMPOUND_VERB, verb)))
