"""The same requests from aiohttp and msgspec alone: the least that Python can spend on them.

It has no guard, retry, metric or type, and heals no drift. It is a floor, not an operator.
"""

import asyncio
import base64
import hashlib
import json
import os
import ssl
from pathlib import Path
from typing import Any

import aiohttp
import msgspec
import uvloop
from aiohttp import web

SCOPE = "namespaces/default"
PATHS = {
    "WebApp": f"/apis/shop.example.com/v1/{SCOPE}/webapps",
    "ConfigMap": f"/api/v1/{SCOPE}/configmaps",
    "Deployment": f"/apis/apps/v1/{SCOPE}/deployments",
    "Service": f"/api/v1/{SCOPE}/services",
}
APPLY = {"Content-Type": "application/apply-patch+yaml"}
MERGE = {"Content-Type": "application/merge-patch+json"}


class Operator:
    def __init__(self, http: aiohttp.ClientSession) -> None:
        self._http = http
        self._cached: dict[str, dict[str, Any]] = {kind: {} for kind in PATHS}
        self._sent: dict[str, bytes] = {}
        self._queue = asyncio.Queue[str]()
        self._queued: set[str] = set()
        self._reconciles = self._writes = 0

    async def run(self) -> None:
        versions = [await self._list(kind) for kind in PATHS]
        workers = (self._work() for _ in range(8))
        await asyncio.gather(*map(self._watch, PATHS, versions), *workers)

    async def metrics(self, request: web.Request) -> web.Response:
        text = f"controller_runtime_reconcile_total {self._reconciles}\n"
        return web.Response(
            text=f'{text}rest_client_requests_total{{method="PATCH"}} {self._writes}'
        )

    async def _list(self, kind: str) -> str:
        async with self._http.get(PATHS[kind]) as response:
            found = msgspec.json.decode(await response.read())
        for each in found["items"]:
            self._saw(kind, each)
        return str(found["metadata"]["resourceVersion"])

    async def _watch(self, kind: str, version: str) -> None:
        query = {"watch": "true", "resourceVersion": version}
        async with self._http.get(PATHS[kind], params=query) as response:
            async for line in response.content:
                self._saw(kind, msgspec.json.decode(line)["object"])

    def _saw(self, kind: str, obj: dict[str, Any]) -> None:
        obj["metadata"].pop("managedFields", None)
        self._cached[kind][name := obj["metadata"]["name"]] = obj
        for key in self._cached["WebApp"] if kind == "ConfigMap" else [name]:
            if key in self._cached["WebApp"] and key not in self._queued:
                self._queued.add(key)
                self._queue.put_nowait(key)

    async def _work(self) -> None:
        while True:
            self._queued.discard(name := await self._queue.get())
            self._reconciles += 1
            app = self._cached["WebApp"][name]
            for child in _children(app, self._cached["ConfigMap"][app["spec"]["configMap"]]):
                path = f"{PATHS[child['kind']]}/{name}?fieldManager=bare&force=true"
                await self._patch(path, child, APPLY)
            seen = {"observedGeneration": app["metadata"]["generation"]}
            ready = {"type": "Ready", "status": "True", "reason": "Reconciled", "message": ""}
            ready |= {"lastTransitionTime": app["metadata"]["creationTimestamp"], **seen}
            status = {"status": {**seen, "conditions": [ready]}}
            await self._patch(f"{PATHS['WebApp']}/{name}/status", status, MERGE)

    async def _patch(self, path: str, body: Any, headers: dict[str, str]) -> None:
        if self._sent.get(path) != (data := msgspec.json.encode(body)):
            self._sent[path], self._writes = data, self._writes + 1
            async with self._http.patch(path, data=data, headers=headers) as response:
                response.raise_for_status()
                msgspec.json.decode(await response.read())


def _children(app: Any, config: Any) -> list[dict[str, Any]]:
    name = app["metadata"]["name"]
    owner = {"apiVersion": "shop.example.com/v1", "kind": "WebApp", "name": name}
    owner |= {"uid": app["metadata"]["uid"], "controller": True, "blockOwnerDeletion": True}
    metadata, labels = {"name": name, "ownerReferences": [owner]}, {"shop.example.com/webapp": name}
    digest = hashlib.sha256(json.dumps(config["data"], sort_keys=True).encode()).hexdigest()
    settings = [{"configMapRef": {"name": app["spec"]["configMap"]}}]
    template = {
        "metadata": {"labels": labels, "annotations": {"shop.example.com/config": digest}},
        "spec": {
            "containers": [{"name": "web", "image": app["spec"]["image"], "envFrom": settings}]
        },
    }
    workload = {"replicas": 0, "selector": {"matchLabels": labels}, "template": template}
    service = {"selector": labels, "ports": [{"port": 80, "targetPort": 8080}]}
    return [
        {"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": service},
        {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": workload},
    ]


async def main(config: Any) -> None:
    cluster, user = config["clusters"][0]["cluster"], config["users"][0]["user"]
    authority = base64.b64decode(cluster["certificate-authority-data"]).decode()
    async with aiohttp.ClientSession(
        cluster["server"],
        headers={"Authorization": f"Bearer {user['token']}"},
        connector=aiohttp.TCPConnector(ssl=ssl.create_default_context(cadata=authority)),
        timeout=aiohttp.ClientTimeout(),
    ) as http:
        operator, app = Operator(http), web.Application()
        app.router.add_get("/metrics", operator.metrics)
        await (runner := web.AppRunner(app)).setup()
        await web.TCPSite(runner, "127.0.0.1", int(os.environ["METRICS_PORT"])).start()
        await operator.run()


if __name__ == "__main__":
    uvloop.run(main(json.loads(Path(os.environ["KUBECONFIG"]).read_bytes())))
