"""Ask the server which of our needs it denies, with few requests."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

from informers.client import errors
from informers.cluster import Cluster
from informers.controller.permissions import Permission
from informers.install.plan import Need

T = TypeVar("T")
Rule = Mapping[str, Sequence[str] | None]
_REVIEWS_AT_ONCE = 4  # each takes a connection, which costs memory


async def denied_among(cluster: Cluster, needs: list[Need]) -> list[Need]:
    """Each need has one verb and at most one name.

    A rules review lists what is allowed in one namespace. It omits what a webhook authorizer
    allows, and cannot speak for the whole cluster, so the rest each get an access review.
    """
    places = Counter(need.namespace for need in needs)
    crowded = [namespace for namespace, count in places.items() if namespace and count > 1]
    rules = dict(zip(crowded, await _each(partial(_rules_in, cluster), crowded), strict=True))
    unsure = [
        need
        for need in needs
        if not any(_grants(rule, need.permission) for rule in rules.get(need.namespace or "", ()))
    ]
    answers = await _each(partial(_allows, cluster), unsure)
    return [need for need, is_allowed in zip(unsure, answers, strict=True) if not is_allowed]


async def _each(ask: Callable[[T], Awaitable[Any]], questions: list[T]) -> list[Any]:
    turns = asyncio.Semaphore(_REVIEWS_AT_ONCE)

    async def in_turn(question: T) -> Any:
        async with turns:
            return await ask(question)

    answers = await asyncio.gather(*map(in_turn, questions), return_exceptions=True)
    for answer in answers:
        if isinstance(answer, BaseException):
            raise answer
    return answers


async def _rules_in(cluster: Cluster, namespace: str) -> Sequence[Rule]:
    try:
        status = await _review(cluster, "SelfSubjectRulesReview", {"namespace": namespace})
    except errors.ApiError:  # access reviews can answer in its place
        return ()
    return status.get("resourceRules") or ()


def _grants(rule: Rule, permission: Permission) -> bool:
    kind, subresource = permission.kind, permission.subresource
    resources = (
        [f"{kind.plural}/{subresource}", f"*/{subresource}"] if subresource else [kind.plural]
    )
    wanted = {"verbs": permission.verbs, "apiGroups": [kind.group], "resources": resources}
    if any({"*", *accepted}.isdisjoint(rule.get(part) or ()) for part, accepted in wanted.items()):
        return False
    names = rule.get("resourceNames")
    return not names or any(name in names for name in permission.names)


async def _allows(cluster: Cluster, need: Need) -> bool:
    permission = need.permission
    attributes = {
        "verb": permission.verbs[0],
        "group": permission.kind.group,
        "resource": permission.kind.plural,
        "subresource": permission.subresource,
        "name": "".join(permission.names),
        "namespace": need.namespace,
    }
    spec = {"resourceAttributes": attributes}
    try:
        return bool((await _review(cluster, "SelfSubjectAccessReview", spec))["allowed"])
    except (errors.Forbidden, errors.NotFound):  # we may not ask, so the real requests will tell
        return True


async def _review(cluster: Cluster, kind: str, spec: dict[str, Any]) -> Any:
    review = {"apiVersion": "authorization.k8s.io/v1", "kind": kind, "spec": spec}
    return (await cluster.create(review)).get("status", {})
