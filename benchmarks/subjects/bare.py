"""A watch from aiohttp and msgspec alone, into a dict: the least that Python can spend on one."""

import base64
import ssl
from pathlib import Path

import aiohttp
import msgspec
import uvloop
import yaml

from benchmarks.subjects.tally import Tally
from informers.api.core_v1 import Pod


class Event(msgspec.Struct):
    type: str
    object: Pod


class PodList(msgspec.Struct):
    metadata: dict[str, str]
    items: list[Pod]


async def main(tally: Tally, kubeconfig: bytes) -> None:
    config, pods = yaml.safe_load(kubeconfig), dict[str, Pod]()
    cluster, user = config["clusters"][0]["cluster"], config["users"][0]["user"]
    inline = base64.b64decode(cluster.get("certificate-authority-data", "")).decode()
    tls = ssl.create_default_context(
        cafile=cluster.get("certificate-authority"), cadata=inline or None
    )
    tally.inspect = lambda: {"cached": len(pods)}
    decode, unfinished = msgspec.json.Decoder(Event).decode, b""

    def put(pod: Pod) -> None:
        pods[pod.metadata.uid] = pod
        tally.saw(pod.metadata.resource_version, pod.status.phase)

    async with aiohttp.ClientSession(
        cluster["server"],
        headers={"Authorization": f"Bearer {user['token']}"},
        connector=aiohttp.TCPConnector(ssl=tls),
        timeout=aiohttp.ClientTimeout(),
    ) as http:
        async with http.get("/api/v1/pods") as response:
            listed = msgspec.json.decode(await response.read(), type=PodList)
        while listed.items:
            put(listed.items.pop())
        query = {"watch": "true", "resourceVersion": listed.metadata["resourceVersion"]}
        async with http.get("/api/v1/pods", params=query) as response:
            async for data in response.content.iter_any():
                *lines, unfinished = (unfinished + data).split(b"\n")
                for event in map(decode, lines):
                    if event.type == "DELETED":
                        del pods[event.object.metadata.uid]
                    else:
                        put(event.object)


orders = Tally()
uvloop.run(main(orders, Path(orders.kubeconfig).read_bytes()))
