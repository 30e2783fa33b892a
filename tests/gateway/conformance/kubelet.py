"""Runs each Pod's command in a network namespace on a bridge, and serves its log.

No image is pulled. A Pod that is neither an agent nor an echo server, such as the DNS server of the
UDP tests, runs nothing and is reported ready.
"""

import asyncio
import base64
import math
import os
import sys
import time
from collections import defaultdict
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from datetime import datetime
from pathlib import Path

import aiohttp
import anyio
from aiohttp import web

from informers import Key, NotFound, finish
from informers.api.core_v1 import Secret
from informers.testing import SimulatedNode
from informers_examples.gateway.certificates import self_signed
from informers_examples.gateway.control.agent_objects import CA_ANNOTATION
from informers_examples.gateway.control.identity import server_context
from informers_examples.gateway.names import AGENT_LABEL, AGENT_PROBE_PORT
from informers_examples.gateway.sandbox.waiting import SandboxError
from informers_examples.gateway.serving import serving

from .building import ECHO

_NODE_ADDRESS, _KUBELET_PORT = "198.18.0.1", 10250
_BRIDGE = """
ip addr del 198.18.0.1/15 dev lo && ip addr add 198.18.0.1/16 dev lo
ip link add pods type bridge && ip link set pods address 02:00:00:00:00:01 up
ip addr add 198.19.0.1/16 dev pods
"""
# It says when it has its namespace, and waits to be given its end of the cable.
_ENTER = """
echo && read address
ip link set lo up && ip addr add "$address/16" dev eth0 && ip link set eth0 up
ip route add default via 198.19.0.1 && exec "$@"
"""
_CONNECT = (
    'ip link add "pod$1" type veth peer name eth0 netns "$1"; ip link set "pod$1" master pods up'
)


class Kubelet:
    """`logs` holds each Pod's lines, with their times."""

    def __init__(self, site):
        self.logs = defaultdict(list)
        self._site = site
        self._addresses, self._ready = {}, set()
        self._node = SimulatedNode(
            site.cluster,
            pod_ip=self._address,
            start_delay=lambda pod: 0 if pod.metadata.uid in self._ready else math.inf,
        )

    @asynccontextmanager
    async def running(self):
        await anyio.run_process(["sh", "-ec", _BRIDGE])
        routes = [web.get("/containerLogs/{namespace}/{name}/{container}", self._serve_log)]
        tls = server_context(self_signed(["kubelet"]))
        async with AsyncExitStack() as stack:
            await stack.enter_async_context(serving(routes, _NODE_ADDRESS, _KUBELET_PORT, tls))
            await stack.enter_async_context(self._node)
            yield self

    async def run(self, pod):
        """Until it is cancelled, which is when the Pod has gone."""
        container = pod.spec.containers[0]
        if AGENT_LABEL in pod.metadata.labels:
            command = [str(self.executable(container))]
            command += [*container.command[1:], *container.args]
        elif "/echo-basic:" in container.image:
            command = [str(ECHO)]
        else:
            return self._report_ready(pod)
        mounts = await self._mount(pod)

        def here(text):
            for path, directory in mounts.items():
                text = text.replace(path, str(directory))
            return text

        fields = {"metadata.name": pod.metadata.name, "metadata.namespace": pod.metadata.namespace}
        variables = {
            each.name: fields[each.value_from.field_ref.field_path]
            if each.value_from
            else here(each.value)
            for each in container.env
        }
        process = await asyncio.create_subprocess_exec(
            *("unshare", "--net", "setpriv", "--pdeathsig", "KILL", "sh", "-ec", _ENTER, "sh"),
            *map(here, command),
            env={"PATH": os.environ["PATH"], **variables},
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
            start_new_session=True,
        )
        try:
            await process.stdout.readline()
            await anyio.run_process(["sh", "-ec", _CONNECT, "sh", str(process.pid)])
            process.stdin.write(f"{self._address(pod)}\n".encode())
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._probe(pod))
                async for line in process.stdout:
                    self.logs[pod.key].append((time.time(), line))
                print(f"Pod {pod.key} has exited, and is not restarted", file=sys.stderr)
        finally:
            await finish(self.end(pod, process))

    def executable(self, container):
        return Path(sys.executable).with_name(container.command[0])

    async def end(self, pod, process):
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()

    def _address(self, pod):
        number = self._addresses.setdefault(pod.metadata.uid, len(self._addresses))
        return f"198.19.{1 + number // 250}.{1 + number % 250}"

    def _report_ready(self, pod):
        self._ready.add(pod.metadata.uid)
        self._node.refresh()

    async def _probe(self, pod):
        """An agent has a readiness probe. Any other Pod is ready once it has started."""
        url = f"http://{self._address(pod)}:{AGENT_PROBE_PORT}/readyz"
        while AGENT_LABEL in pod.metadata.labels:
            with suppress(aiohttp.ClientError):
                async with aiohttp.request("GET", url, raise_for_status=True):
                    break
            await asyncio.sleep(0.2)
        self._report_ready(pod)

    async def _mount(self, pod):
        """Returns the directory that stands for each mount path."""
        root = self._site.plane.directory / "pods" / pod.metadata.uid
        for volume in pod.spec.volumes:
            (root / volume.name).mkdir(parents=True, exist_ok=True)
            for name, content in (await self._files(pod, volume)).items():
                (root / volume.name / name).write_bytes(content)
        return {each.mount_path: root / each.name for each in pod.spec.containers[0].volume_mounts}

    async def _files(self, pod, volume):
        namespace = pod.metadata.namespace
        while volume.projected:
            with suppress(SandboxError):  # the account is gone if the Pod is about to go
                token = await self._site.token(Key(namespace, pod.spec.service_account_name))
                ca = pod.metadata.annotations[CA_ANNOTATION]
                return {"token": token.encode(), "ca.crt": ca.encode()}
            await asyncio.sleep(1)
        while volume.secret:
            with suppress(NotFound):  # the suite makes its Secrets after their Deployments
                key = Key(namespace, volume.secret.secret_name)
                data = (await self._site.cluster.get(Secret, key)).data
                return {each.path: base64.b64decode(data[each.key]) for each in volume.secret.items}
            await asyncio.sleep(0.2)
        return {}

    async def _serve_log(self, request):
        since = datetime.fromisoformat(request.query.get("sinceTime", "1970-01-01T00:00:00Z"))
        lines = self.logs[Key(request.match_info["namespace"], request.match_info["name"])]
        return web.Response(body=b"".join(line for at, line in lines if at >= since.timestamp()))
