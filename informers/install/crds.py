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
MIGRATED_FROM = "versions.informers/migrated-from"
"""The annotation in which `informers migrate` lists the versions that may now be dropped."""


class CrdError(InformersError):
    """A CRD could not be installed safely."""


async def install_crds(cluster: Cluster, crds: list[dict[str, Any]], *, narrow: bool) -> None:
    """Returns once all are served. If one would narrow what is installed, none is touched."""
    installed = [await _read(cluster, crd) for crd in crds]
    for crd, live in zip(crds, installed, strict=True):
        _refuse_dropping_stored(crd, live)
        if not narrow:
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
                spec = {**crd["spec"], "conversion": _conversion_patch(crd)}
                await cluster.patch(live, {"metadata": metadata, "spec": spec})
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


def _conversion_patch(crd: dict[str, Any]) -> dict[str, Any]:
    """A merge patch has to name what it removes."""
    if (wanted := crd["spec"].get("conversion")) is None:
        return {"strategy": "None", "webhook": None}
    config = {"url": None, "service": None, **wanted["webhook"]["clientConfig"]}
    return {**wanted, "webhook": {**wanted["webhook"], "clientConfig": config}}


def _address(spec: dict[str, Any]) -> dict[str, Any]:
    """Where the conversion webhook is. It is empty if there is none."""
    config = spec.get("conversion", {}).get("webhook", {}).get("clientConfig", {})
    return {name: config[name] for name in ("url", "service") if name in config}


def _refuse_dropping_stored(crd: dict[str, Any], live: Unstructured | None) -> None:
    stored = live.get("status", {}).get("storedVersions", ()) if live else ()
    declared = [version["name"] for version in crd["spec"]["versions"]]
    if dropped := [name for name in stored if name not in declared]:
        raise CrdError(
            f"the CRD {crd['metadata']['name']} may still have objects stored as "
            f"{' and '.join(dropped)}. Keep that with manager.version(), run the operator and "
            "`informers migrate MODULE:setup`, and only then drop it."
        )


def _without_retired(live: Unstructured, crd: dict[str, Any]) -> dict[str, Any]:
    """`live`, as if the versions that were retired on purpose had been so already."""
    installed, wanted = to_dict(live), {each["name"]: each for each in crd["spec"]["versions"]}
    migrated = live.metadata.annotations.get(MIGRATED_FROM, "").split(",")
    spec = installed["spec"]
    spec["versions"] = [
        {**each, "served": each["served"] and wanted.get(each["name"], each)["served"]}
        for each in spec["versions"]
        if each["name"] in wanted or (each["served"] and each["name"] not in migrated)
    ]
    if len(spec["versions"]) == 1 and len(live["spec"]["versions"]) > 1:
        spec.pop("conversion", None)
    return installed


def _refuse_narrowing(crd: dict[str, Any], live: Unstructured | None) -> None:
    if live is None:
        return
    losses = narrowings(_without_retired(live, crd), crd)
    if "service" in _address(live["spec"]) and "url" in _address(crd["spec"]):
        losses.append("conversions would leave the installed operator, and fail once this one ends")
    if losses:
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
        and _address(spec) == _address(wanted)
        and EXACT_TYPES in live.metadata.annotations
    )


def _is_established(live: Unstructured | None) -> bool:
    conditions = live and live.get("status", {}).get("conditions")
    return any(c["type"] == "Established" and c["status"] == "True" for c in conditions or ())
