"""Serves a History over TLS on loopback, and changes it on commands from standard input.

The first line of input holds the settings, and the answer is the port. Each later line is
`{"churn": arguments}`, `{"expire": arguments}` or `{}`, and the answer is the History's proof.
"""

import base64
import contextlib
import io
import json
import socket
import ssl
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from benchmarks.replay import pods, wire
from benchmarks.replay.history import History
from benchmarks.replay.tls import TlsStream

PODS = {
    "name": "pods", "singularName": "pod", "namespaced": True, "kind": "Pod",
    "verbs": ["get", "list", "watch", "patch"],
}  # fmt: skip
# kopf does not start unless discovery names these, though it never asks for any.
NAMESPACES = PODS | {
    "name": "namespaces", "singularName": "namespace", "namespaced": False, "kind": "Namespace",
}  # fmt: skip
DISCOVERY = {
    "/version": {"major": "1", "minor": "34", "gitVersion": "v1.34.0"},
    "/api": {"kind": "APIVersions", "versions": ["v1"]},
    "/apis": {"kind": "APIGroupList", "apiVersion": "v1", "groups": []},
    "/api/v1": {"kind": "APIResourceList", "groupVersion": "v1", "resources": [PODS, NAMESPACES]},
}
AGGREGATED_DISCOVERY = "v=v2;g=apidiscovery.k8s.io;as=APIGroupDiscoveryList"
NOT_FOUND = wire.EXPIRED | {"message": "only Pods are served", "reason": "NotFound", "code": 404}


class Server(ThreadingHTTPServer):
    def __init__(self, settings: dict[str, Any]) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(settings["certificate"], settings["key"])
        size = settings["pods"]
        self.history = History(size)
        templates = json.loads(Path(settings["templates"]).read_bytes())
        self.json = {only: wire.Json(templates, size, only) for only in (False, True)}
        self.protobuf = {}
        if settings["protobuf"]:
            lines = Path(settings["protobuf"]).read_bytes().split()
            marshalled = [base64.b64decode(line) for line in lines]
            self.protobuf = {only: wire.Protobuf(marshalled, size, only) for only in (False, True)}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: Server

    def setup(self) -> None:
        self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        self._stream = TlsStream(self.request, self.server.tls)
        self.rfile = io.BufferedReader(self._stream)
        self.wfile = self._stream  # type: ignore[assignment]  # unbuffered, which works as well

    def handle(self) -> None:
        with contextlib.suppress(OSError):  # subjects are stopped in mid-watch
            super().handle()

    def log_message(self, format: str, *args: object) -> None:
        pass

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        path, query = url.path.rstrip("/"), dict(parse_qsl(url.query))
        accepted = self.headers.get("Accept", "").split(",")[0]
        encodings = self.server.protobuf if "protobuf" in accepted else self.server.json
        # Clients fall back to plain discovery when the aggregated form is refused.
        if path in DISCOVERY and not self.headers.get("Accept", "").endswith(AGGREGATED_DISCOVERY):
            self._answer(200, "application/json", wire.compact(DISCOVERY[path]))
        elif path != "/api/v1/pods" or not encodings:
            self._answer(404, "application/json", wire.compact(NOT_FOUND))
        elif query.get("watch", "").lower() in ("1", "true"):
            self._watch(encodings["as=PartialObjectMetadata" in accepted], query)
        else:
            self._list(encodings["as=PartialObjectMetadata" in accepted], query)

    def do_POST(self) -> None:
        """Grants every access review, for subjects that check their permissions at the start."""
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path.startswith("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"):
            granted = review | {"status": {"allowed": True}}
            self._answer(201, "application/json", wire.compact(granted))
        else:
            self._answer(404, "application/json", wire.compact(NOT_FOUND))

    def _answer(self, status: int, content_type: str, body: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def _list(self, encoding: wire.Json | wire.Protobuf, query: dict[str, str]) -> None:
        history = self.server.history
        with history.changed:
            version, start = map(int, query.get("continue", f"{history.version}-0").split("-"))
            end = start + (int(query.get("limit", 0)) or len(history.pods))
            states, expired = history.pods[start:end], version != history.version
        if expired:
            self._answer(410, "application/json", wire.compact(wire.EXPIRED))
            return
        token = f"{version}-{end}" if end < len(history.pods) else ""
        page = encoding.page(map(encoding.pod, states), version, token)
        self._answer(200, encoding.list_type, page)

    def _watch(self, encoding: wire.Json | wire.Protobuf, query: dict[str, str]) -> None:
        history = self.server.history
        self.send_response(200)
        self.send_header("Content-Type", encoding.watch_type)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        version = int(query.get("resourceVersion", 0))
        streaming_list = query.get("sendInitialEvents", "").lower() == "true"
        if streaming_list or not version:
            with history.changed:
                version, states = history.version, list(history.pods)
            for start in range(0, len(states), 5000):
                self._send(encoding, [("ADDED", pod) for pod in states[start : start + 5000]])
            if streaming_list:
                self.wfile.write(_chunk(encoding.end_of_initial_events(version)))
        while True:
            with history.changed:
                while version >= history.version:
                    history.changed.wait()
                if version < history.oldest_version:
                    break
                events, version = history.events_after(version), history.version
            self._send(encoding, events, history.events_per_second)
        self.wfile.write(_chunk(encoding.expired()) + _chunk(b""))

    def _send(
        self,
        encoding: wire.Json | wire.Protobuf,
        events: list[tuple[str, pods.PodState]],
        per_second: float = 0,
    ) -> None:
        # All is encrypted beforehand, so that the subject sets the pace and not this server.
        chunks = (_chunk(encoding.event(change, encoding.pod(pod))) for change, pod in events)
        records = [self._stream.encrypt(chunk) for chunk in chunks]
        if not per_second:
            self.request.sendall(b"".join(records))
            return
        for record in records:
            self.request.sendall(record)
            time.sleep(1 / per_second)


def _chunk(data: bytes) -> bytes:
    return b"%x\r\n%s\r\n" % (len(data), data)


def main() -> None:
    server = Server(json.loads(input()))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(json.dumps({"port": server.server_port}), flush=True)
    for line in sys.stdin:
        command = json.loads(line)
        if "churn" in command:
            server.history.churn(*command["churn"])
        if "expire" in command:
            server.history.expire(*command["expire"])
        print(json.dumps(server.history.proof()), flush=True)


if __name__ == "__main__":
    main()
