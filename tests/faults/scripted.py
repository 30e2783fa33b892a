"""A plain-HTTP server of ConfigMaps that says whatever a test scripts, and is honest otherwise.

It runs on the test's own loop, so it works on a virtual clock.
"""

import asyncio
import contextlib
import itertools
import json
from collections import defaultdict
from dataclasses import dataclass
from urllib.parse import parse_qsl, urlsplit

from tests.workqueue.support import now


def line(type, obj):
    return b'{"type":"%s","object":%s}\n' % (type.encode(), as_bytes(obj))


def as_bytes(obj):
    return obj if isinstance(obj, bytes) else json.dumps(obj).encode()


def status(code, message="scripted", **details):
    return {"kind": "Status", "code": code, "message": message, "details": details}


@dataclass
class Request:
    verb: str
    query: dict
    time: float
    writer: asyncio.StreamWriter

    async def answer(self, code, body, **headers):
        body = as_bytes(body)
        self._head(code, content_length=len(body), **headers)
        self.writer.write(body)

    def begin(self):
        self._head(200, transfer_encoding="chunked")

    async def send(self, data):
        self.writer.write(b"%x\r\n%s\r\n" % (len(data), data))
        await self.writer.drain()

    async def end(self):
        await self.send(b"")

    def _head(self, code, **headers):
        fields = "".join(f"{k.replace('_', '-')}: {v}\r\n" for k, v in headers.items())
        self.writer.write(f"HTTP/1.1 {code} X\r\nConnection: close\r\n{fields}\r\n".encode())


def answers(code, body=b"", **headers):
    return lambda request: request.answer(code, body, **headers)


def streams(*chunks, then="end", after=0):
    """Send `chunks` in a 200, wait `after` seconds, and then "end", "cut" or "hang"."""

    async def behave(request):
        request.begin()
        for chunk in chunks:
            await request.send(chunk)
        await asyncio.sleep(after)
        if then == "end":
            await request.end()
        elif then == "hang":
            await hangs(request)

    return behave


async def hangs(request):
    await asyncio.Event().wait()


async def hangs_up(request):
    pass


class ScriptedServer:
    def __init__(self, directory):
        self.kubeconfig = directory / "kubeconfig"
        self.objects, self.history, self.version = {}, [], 100
        self.requests = []
        self.next = defaultdict(list)
        """By verb, what the coming requests get."""
        self.always = {}
        """By verb, what requests get once `next` is used up."""
        self.open = {}
        self._arrived = defaultdict(asyncio.Event)
        self._changed, self._uids, self._port = asyncio.Event(), itertools.count(), 0

    async def start(self):
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", self._port)
        self._port = self._server.sockets[0].getsockname()[1]
        cluster = {"server": f"http://127.0.0.1:{self._port}"}
        config = {
            "clusters": [{"name": "c", "cluster": cluster}],
            "contexts": [{"name": "c", "context": {"cluster": "c"}}],
            "current-context": "c",
        }
        self.kubeconfig.write_text(json.dumps(config))

    async def stop(self):
        self._server.close()
        await self.cut()

    async def cut(self):
        tasks = list(self.open)
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def put(self, name, raw=None, **data):
        """Returns the event. `raw` is further JSON members, as bytes that need not be valid."""
        old, self.version = self.objects.get(name), self.version + 1
        uid = old[0]["uid"] if old else f"uid-{next(self._uids)}"
        metadata = {"name": name, "namespace": "default", "uid": uid}
        metadata["resourceVersion"] = str(self.version)
        body = as_bytes({"kind": "ConfigMap", "metadata": metadata, "data": data})
        self.objects[name] = metadata, body[:-1] + b"," + raw + b"}" if raw else body
        return self._record("MODIFIED" if old else "ADDED", self.objects[name][1])

    def delete(self, name):
        self.version += 1
        metadata = {**self.objects.pop(name)[0], "resourceVersion": str(self.version)}
        return self._record("DELETED", {"metadata": metadata})

    async def expire(self):
        """End the open watch, or the next one, with a 410. Returns when the relist is asked for."""
        self.version += 1
        self._record("ERROR", status(410))
        await self.next_request("list")

    async def next_request(self, verb):
        """Returns once a further request of `verb` has arrived."""
        self._arrived[verb].clear()
        await self._arrived[verb].wait()

    def state(self):
        return {name: (m["uid"], m["resourceVersion"]) for name, (m, _) in self.objects.items()}

    def times(self, verb=None, since=0):
        return [r.time for r in self.requests if verb in (None, r.verb) and r.time >= since]

    def full_lists(self):
        return sum(r.verb == "list" and r.query.get("limit") != "1" for r in self.requests)

    async def list(self, request):
        start = int(request.query.get("continue", 0))
        end = start + int(request.query.get("limit", len(self.objects)))
        items = b",".join(body for _, body in [*self.objects.values()][start:end])
        metadata = {"resourceVersion": str(self.version)}
        metadata["continue"] = str(end) if end < len(self.objects) else ""
        await request.answer(200, b'{"items":[%s],"metadata":%s}' % (items, as_bytes(metadata)))

    async def watch(self, request):
        request.begin()
        sent = int(request.query.get("resourceVersion", self.version))
        if "sendInitialEvents" in request.query:
            marks = {"k8s.io/initial-events-end": "true"}
            end = {"metadata": {"resourceVersion": str(sent), "annotations": marks}}
            initial = [line("ADDED", body) for _, body in self.objects.values()]
            await request.send(b"".join([*initial, line("BOOKMARK", end)]))
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(int(request.query["timeoutSeconds"])):
                while True:
                    changed, unsent = self._changed, [e for e in self.history if e[0] > sent]
                    if unsent:
                        sent = unsent[-1][0]
                        await request.send(b"".join(event for _, event in unsent))
                    await changed.wait()
        await request.end()

    async def write(self, request):
        self.put(name := request.query["name"] or f"generated-{self.version}")
        await request.answer(200, self.objects[name][1])

    async def review(self, request):
        await request.answer(201, {"status": {"allowed": True}})

    def _record(self, type, obj):
        self.history.append((self.version, line(type, obj)))
        self._changed.set()
        self._changed = asyncio.Event()
        return self.history[-1][1]

    async def _serve(self, reader, writer):
        task = asyncio.current_task()
        self.open[task] = writer
        try:
            request = await self._read(reader, writer)
            self.requests.append(request)
            self._arrived[request.verb].set()
            honest, scripted = getattr(self, request.verb), self.next[request.verb]
            behave = scripted.pop(0) if scripted else self.always.get(request.verb, honest)
            if behave is not hangs_up:
                left = asyncio.ensure_future(reader.read())
                left.add_done_callback(
                    lambda _: left.cancelled() or (left.exception(), task.cancel())
                )
                try:
                    await behave(request)
                finally:
                    left.cancel()
        except (OSError, asyncio.IncompleteReadError, asyncio.CancelledError):
            pass
        finally:
            del self.open[task]
            writer.close()

    async def _read(self, reader, writer):
        first, *fields = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
        method, target, _ = first.split()
        query = dict(parse_qsl(urlsplit(target).query))
        if method == "GET":
            return Request("watch" if "watch" in query else "list", query, now(), writer)
        size = next(int(f[15:]) for f in fields if f.lower().startswith("content-length:"))
        body = json.loads(await reader.readexactly(size))
        if "reviews" in target:
            return Request("review", query, now(), writer)
        named = urlsplit(target).path.partition("configmaps/")[2]
        query["name"] = named or body["metadata"].get("name", "")
        return Request("write", query, now(), writer)
