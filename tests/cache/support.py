import asyncio
import tempfile
from contextlib import AsyncExitStack
from pathlib import Path

import looptime
import msgspec

from informers import Key, connect
from informers.api.core_v1 import Pod
from tests.faults.scripted import ScriptedServer, hangs, line, status


class Watch:
    """An informer whose server sends just the bytes that a test gives it, on a loop of its own."""

    def __init__(self, cls=Pod, **options):
        self._cls, self._options = cls, options
        self._version, self._items, self._stack = 0, [], AsyncExitStack()
        self._runner = asyncio.Runner(loop_factory=looptime.new_event_loop)
        self.run = self._runner.run

    def __enter__(self):
        self.run(self._start())
        return self

    def __exit__(self, *exception):
        with self._runner:
            self.run(self._stack.aclose())

    def send(self, manifest, type="MODIFIED"):
        self.send_line(msgspec.json.encode({"type": type, "object": self._next_version(manifest)}))
        return self._cached(manifest)

    def send_line(self, data):
        self.run(self._server.requests[-1].send(data + b"\n"))
        self.run(asyncio.sleep(0.001))

    def list(self, *manifests):
        self._items = [*map(self._next_version, manifests)]
        self.send_line(line("ERROR", status(410)))
        self.run(self._server.next_request("watch"))
        return [*map(self._cached, manifests)]

    async def _start(self):
        stack = self._stack
        server = self._server = ScriptedServer(
            Path(stack.enter_context(tempfile.TemporaryDirectory()))
        )
        server.always |= {"list": self._answer_list, "watch": self._answer_watch}
        await server.start()
        stack.push_async_callback(server.stop)
        cluster = await stack.enter_async_context(connect(server.kubeconfig))
        self.informer = await stack.enter_async_context(
            cluster.informer(self._cls, **self._options)
        )

    async def _answer_list(self, request):
        page = {"metadata": {"resourceVersion": str(self._version)}, "items": self._items}
        await request.answer(200, msgspec.json.encode(page))

    async def _answer_watch(self, request):
        request.begin()
        await hangs(request)

    def _cached(self, manifest):
        return self.informer.get(Key("shop", manifest["metadata"]["name"]))

    def _next_version(self, manifest):
        self._version += 1
        manifest["metadata"]["resourceVersion"] = str(self._version)
        return manifest


def pod(name, node="", images=("web:1", "proxy:1"), phase="Pending", labels=None, replica=True):
    metadata = {"name": name, "namespace": "shop", "uid": name, "labels": labels or {"app": "web"}}
    return {
        "metadata": metadata | ({"generateName": "web-"} if replica else {}),
        "spec": {"containers": [{"name": "c", "image": image} for image in images]}
        | ({"nodeName": node} if node else {}),
        "status": {"phase": phase},
    }
