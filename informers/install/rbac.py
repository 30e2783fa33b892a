"""The least RBAC that grants a set of permissions."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from informers.controller.permissions import Permission, verb_order
from informers.install.plan import Need

_RBAC = "rbac.authorization.k8s.io"
Manifest = dict[str, Any]


def roles(name: str, needs: Iterable[Need]) -> list[Manifest]:
    """A ClusterRole for what is needed everywhere, and a Role for each further namespace.

    What is needed in the namespaces of a selector goes in the ClusterRole `<name>-namespaced`,
    for a RoleBinding in each of them.
    """
    places: defaultdict[str | None, set[Permission]] = defaultdict(set)
    for need in needs:
        places[need.namespace].update(one_by_one(need.permission))
    everywhere = places.pop("", set())
    found = [_role("ClusterRole", {"name": name}, everywhere)]
    for namespace, permissions in sorted(places.items(), key=lambda place: place[0] or ""):
        if namespace is None:
            kind, metadata = "ClusterRole", {"name": f"{name}-namespaced"}
        else:
            kind, metadata = "Role", {"name": name, "namespace": namespace}
        found.append(_role(kind, metadata, permissions - everywhere))
    return [role for role in found if role["rules"]]


def binding(role: Manifest, account: str, namespace: str) -> Manifest:
    return {
        "apiVersion": f"{_RBAC}/v1",
        "kind": f"{role['kind']}Binding",
        "metadata": role["metadata"],
        "roleRef": {"apiGroup": _RBAC, "kind": role["kind"], "name": role["metadata"]["name"]},
        "subjects": [{"kind": "ServiceAccount", "name": account, "namespace": namespace}],
    }


def one_by_one(permission: Permission) -> list[Permission]:
    """One verb and at most one name each, which is how the server judges them."""
    return [
        Permission(permission.kind, verb, subresource=permission.subresource, names=names)
        for verb in permission.verbs
        for names in [[name] for name in permission.names] or [[]]
    ]


def _role(kind: str, metadata: dict[str, str], permissions: set[Permission]) -> Manifest:
    verbs: defaultdict[tuple[str, str, tuple[str, ...]], set[str]] = defaultdict(set)
    for each in permissions:
        resource = "/".join(filter(None, [each.kind.plural, each.subresource]))
        verbs[each.kind.group, resource, each.names].update(each.verbs)
    rules = [
        {
            "apiGroups": [group],
            "resources": [resource],
            **({"resourceNames": list(names)} if names else {}),
            "verbs": sorted(granted, key=verb_order),
        }
        for (group, resource, names), granted in sorted(verbs.items())
    ]
    return {"apiVersion": f"{_RBAC}/v1", "kind": kind, "metadata": metadata, "rules": rules}
