"""Find every missing permission and CRD before starting, so that one fix is enough."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterator
from typing import Any, TypeVar

from informers.client import errors
from informers.client.call import Call
from informers.cluster import Cluster
from informers.controller.permissions import Permission
from informers.errors import InformersError
from informers.install.plan import Need, Plan
from informers.install.rbac import one_by_one, roles
from informers.install.reviews import denied_among
from informers.objects import ResourceType, resource_type
from informers.objects.resource import describe_kind
from informers.schema.yaml_text import dump_documents
from informers.tasks import Backoff, now

log = logging.getLogger("informers.manager")
T = TypeVar("T")

_CRDS = describe_kind("apiextensions.k8s.io/v1", "CustomResourceDefinition", None, None)
_RETRY_FOR = 10.0
_ASK_AGAIN_AFTER = 1.0


class PreflightError(InformersError):
    """Permissions or CRDs are missing. The message lists them all, with RBAC to paste."""


async def preflight(plan: Plan, *, installing: bool) -> None:
    """Asks only about the declared kinds and namespaces, and only of the main cluster."""
    needs = _needs(plan, installing)
    installed_here = {resource_type(cls) for cls in plan.crds}
    kinds = {cache.kind for cache in plan.caches_on(plan.cluster) if not cache.spec.optional}
    for custom in plan.webhooks.kinds:
        installed_here.update(resource_type(each.cls) for each in custom.others.values())
    kinds -= installed_here if installing else set()
    denied, problems = await _look(plan.cluster, list(needs), kinds, installed_here)
    if problems or any(needs[need] for need in denied):
        # A server that has just started may not have loaded its roles and CRDs.
        await asyncio.sleep(_ASK_AGAIN_AFTER)
        denied, problems = await _look(plan.cluster, denied, kinds, installed_here)
    if problems or any(needs[need] for need in denied):
        problems += [f"not allowed to {line}" for line in _describe(denied)]
        message = "cannot start:" + "".join(f"\n  - {problem}" for problem in problems)
        raise PreflightError(message + _remedy(denied))
    for line in _describe(denied):
        log.warning("not allowed to %s; going on without", line)


def _needs(plan: Plan, installing: bool) -> dict[Need, bool]:
    """Each single need, and whether starting without it is pointless."""
    needs = [need for need in plan.needs() if need.cluster is plan.cluster]
    if installing and plan.crds:
        names = [crd["metadata"]["name"] for crd in plan.crds.values()]
        needs.append(Need(plan.cluster, Permission(_CRDS, "get", "patch", names=names), ""))
        needs.append(Need(plan.cluster, Permission(_CRDS, "create"), ""))
    if installing and (site := plan.webhook_site()):
        needs += (Need(plan.cluster, p, "") for p in plan.webhooks.permissions_to_register(site))
    may_degrade = {name for cache in plan.caches if cache.several for name in cache.namespaces}
    found: dict[Need, bool] = {}
    for need in needs:
        is_required = not need.permission.optional and need.namespace not in may_degrade
        for permission in one_by_one(need.permission) if need.namespace is not None else ():
            single = need._replace(permission=permission)
            found[single] = found.get(single, False) or is_required
    return found


async def _look(
    cluster: Cluster, needs: list[Need], kinds: set[ResourceType], ours: set[ResourceType]
) -> tuple[list[Need], list[str]]:
    async def look() -> tuple[list[Need], list[str]]:
        problems = [
            problem
            for kind in sorted(kinds)
            if (problem := await _kind_problem(cluster, kind, kind in ours))
        ]
        return await denied_among(cluster, needs), problems

    return await with_retries(look)


async def with_retries(look: Callable[[], Awaitable[T]]) -> T:
    """Try again for a short while if the server is away or busy."""
    deadline, backoff = now() + _RETRY_FOR, Backoff(cap=2)
    while True:
        try:
            return await look()
        except (errors.Unreachable, errors.ApiError) as error:
            passing = not isinstance(error, errors.ApiError) or error.status >= 429
            if now() > deadline or not passing or isinstance(error, errors.Untrusted):
                raise
            log.warning("%s; trying again", error)
        await asyncio.sleep(backoff.next())


async def _kind_problem(cluster: Cluster, kind: ResourceType, is_ours: bool) -> str | None:
    try:
        served = await cluster.connection.api.discovery.by_kind(kind.api, kind.kind)
    except errors.NotFound:
        fix = "pass --install-crds, or apply `informers manifests`" if is_ours else "install it"
        return f"the CRD {kind} does not serve {kind.kind} {kind.version}: {fix}"
    if served != kind:
        scope = "Namespaced" if served.namespaced else "Cluster"
        return f"the class for {kind.kind} needs plural={served.plural!r}, scope={scope!r}"
    return None


def _describe(denied: list[Need]) -> Iterator[str]:
    grouped: dict[tuple[Any, ...], list[str]] = {}
    for _, permission, namespace in denied:
        name = "".join(permission.names) or None
        target = (permission.kind, namespace or "", name, permission.subresource)
        grouped.setdefault(target, []).extend(permission.verbs)
    for target, verbs in grouped.items():
        yield str(Call(", ".join(verbs), *target))


def _remedy(denied: list[Need]) -> str:
    if not denied:
        return ""
    granting = dump_documents(roles("missing-permissions", denied)).rstrip()
    return f"\nBind this to the account that runs the controllers:\n\n{granting}"
