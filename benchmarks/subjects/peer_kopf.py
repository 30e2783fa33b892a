"""kopf with an index, which is its cache. Nothing is posted, scanned or written back."""

import logging
import os
from typing import Any

import kopf
import uvloop

from benchmarks.subjects.tally import Tally

tally = Tally()
os.environ["KUBECONFIG"] = tally.kubeconfig


@kopf.on.startup()
def configure(settings: Any, by_node: Any, **_: object) -> None:
    settings.posting.enabled = False
    settings.scanning.disabled = True
    tally.inspect = lambda: {
        "cached": sum(map(len, by_node.values())),
        "indexed": len(by_node.get(tally.node, ())),
    }


@kopf.on.login()
def login(**arguments: object) -> Any:
    return kopf.login_with_kubeconfig(**arguments)


@kopf.index("v1", "pods")
async def by_node(body: Any, **_: object) -> dict[str, Any]:
    return {body["spec"]["nodeName"]: body}


@kopf.on.event("v1", "pods")
async def on_event(type: str | None, body: Any, **_: object) -> None:
    if type != "DELETED":
        tally.saw(body["metadata"]["resourceVersion"], body["status"]["phase"])


logging.disable(logging.INFO)
uvloop.run(kopf.operator(clusterwide=True, standalone=True))
