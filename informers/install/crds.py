"""Install CRDs, and never narrow one unasked: the server would prune stored fields for good."""

import asyncio
import logging
from typing import Any

from informers.client.errors import AlreadyExists, Conflict, NotFound
from informers.cluster import Cluster
from informers.errors import InformersError
from informers.objects import Unstructured, to_dict
from informers.schema.narrowing import EXACT_TYPES, narrowings
from informers.tasks import Backoff

log = logging.getLogger("informers.manager")
_SECONDS_TO_ESTABLISH = 60


class CrdError(InformersError):
    """A CRD could not be installed safely."""


async def install_crds(cluster: Cluster, crds: list[dict[str, Any]], *, narrow: bool) -> None:
    """Returns once all are served. If one would narrow what is installed, none is touched."""
    installed = [await _read(cluster, crd) for crd in crds]
    if not narrow:
        for crd, live in zip(crds, installed, strict=True):
            _refuse_narrowing(crd, live)
    for crd, live in zip(crds, installed, strict=True):
        try:
            async with asyncio.timeout(_SECONDS_TO_ESTABLISH):
                await _install(cluster, crd, live, narrow)
                await _wait_for_discovery(cluster, crd)
        except TimeoutError:
            name = crd["metadata"]["name"]
            raise CrdError(
                f"the CRD {name} is not served: see `kubectl describe crd {name}`"
            ) from None


async def _install(cluster: Cluster, crd: dict[str, Any], live: Any, narrow: bool) -> None:
    backoff, written = Backoff(0.02, cap=1), False
    while not (written and _is_established(live)):
        try:
            if live is None:
                await cluster.create(crd)
                log.info("installed the CRD %s", crd["metadata"]["name"])
            elif not written and not _is_current(live, crd):
                if not narrow:
                    _refuse_narrowing(crd, live)
                metadata = {"annotations": {EXACT_TYPES: "true"}}
                await cluster.patch(live, {"metadata": metadata, "spec": crd["spec"]})
                log.info("updated the CRD %s", crd["metadata"]["name"])
            written = True
        except (AlreadyExists, Conflict):  # another replica is starting too
            pass
        if not (written and _is_established(live)):
            await asyncio.sleep(backoff.next())
            live = await _read(cluster, crd)


async def _wait_for_discovery(cluster: Cluster, crd: dict[str, Any]) -> None:
    """The server lists a kind a moment after it is established, and manifests need that list."""
    spec, backoff = crd["spec"], Backoff(0.02, cap=1)
    waiting = [version["name"] for version in spec["versions"] if version["served"]]
    while waiting:
        try:
            await cluster.discover(f"{spec['names']['plural']}.{waiting[-1]}.{spec['group']}")
            waiting.pop()
        except NotFound:
            await asyncio.sleep(backoff.next())


async def _read(cluster: Cluster, crd: dict[str, Any]) -> Unstructured | None:
    try:
        return await cluster.get(
            Unstructured.of(crd["apiVersion"], crd["kind"]), crd["metadata"]["name"]
        )
    except NotFound:
        return None


def _refuse_narrowing(crd: dict[str, Any], live: Unstructured | None) -> None:
    if live is not None and (losses := narrowings(to_dict(live), crd)):
        shown = "".join(f"\n  - {loss}" for loss in losses[:20])
        more = f"\n  and {len(losses) - 20} more" if len(losses) > 20 else ""
        raise CrdError(
            f"installing the CRD {crd['metadata']['name']} could lose stored data:{shown}{more}\n"
            "Declare what is missing, or if the loss is intended, pass --allow-narrowing."
        )


def _is_current(live: Unstructured, crd: dict[str, Any]) -> bool:
    """The server adds defaults to the rest of the spec, so only these parts can be compared."""
    spec, wanted = live["spec"], crd["spec"]
    return (
        all(spec["names"].get(name) == value for name, value in wanted["names"].items())
        and spec["versions"] == wanted["versions"]
        and EXACT_TYPES in live.metadata.annotations
    )


def _is_established(live: Unstructured | None) -> bool:
    conditions = live and live.get("status", {}).get("conditions")
    return any(c["type"] == "Established" and c["status"] == "True" for c in conditions or ())
