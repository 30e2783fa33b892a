"""A cluster in which the gateway's processes really run. It plays kubelet and load balancer."""

import asyncio
import signal
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from ipaddress import ip_network
from pathlib import Path
from typing import Any

import anyio

from informers import Cluster, Informer, Key, Resource, connect, find_condition, finish, to_dict
from informers.api.apps_v1 import Deployment
from informers.api.core_v1 import Service
from informers.testing import ControlPlane

from ..api import Gateway
from ..control.agent_objects import CA_ANNOTATION, CREDENTIALS, STATE
from ..control.settings import HOME_NAMESPACE
from ..names import AGENT_LABEL, agent_name
from ..protocol import AUDIENCE
from .apps import echo_app
from .manifests import APP_PORT, gateway_class, namespace
from .network import is_isolated, isolated
from .programs import Program
from .waiting import SandboxError, eventually

AGENT_PORT = 8443
_PATIENCE = 120


class Site:
    """Whatever it starts is stopped when it is left."""

    def __init__(
        self,
        plane: ControlPlane,
        cluster: Cluster,
        deployments: Informer[Deployment],
        stack: AsyncExitStack,
    ) -> None:
        self.plane, self.cluster = plane, cluster
        self.programs: list[Program] = []
        self._deployments = deployments
        self._stack = stack
        self._addresses = map(str, ip_network("198.18.1.0/24").hosts())
        self._control_addresses = [next(self._addresses), next(self._addresses)]
        self._urls = [f"https://{address}:{AGENT_PORT}" for address in self._control_addresses]

    async def apply(self, *objects: Mapping[str, Any] | Resource) -> None:
        for each in objects:
            manifest = to_dict(each) if isinstance(each, Resource) else each
            await self.cluster.apply(manifest, field_manager="sandbox", force=True)

    async def kubectl(self, *arguments: str, stdin: str = "") -> str:
        command = [str(self.plane.kubectl), f"--kubeconfig={self.plane.kubeconfig}", *arguments]
        cache = f"--cache-dir={self.plane.directory}/kubectl"
        result = await anyio.run_process([*command, cache], input=stdin.encode(), check=False)
        if result.returncode:
            raise SandboxError(f"kubectl {arguments[0]} failed: {result.stderr.decode()}")
        return result.stdout.decode()

    async def start_app(self, name: str, *, delay: float = 0) -> tuple[str, AsyncExitStack]:
        """Returns its address, and what to close to stop it early."""
        running = await self._stack.enter_async_context(AsyncExitStack())
        app = echo_app(name, next(self._addresses), APP_PORT, delay=delay)
        return (await running.enter_async_context(app))[0], running

    async def start_control_plane(self, *flags: str, kubeconfig: Path | None = None) -> Program:
        """Run `gateway run`. There is room for two."""
        address = self._control_addresses.pop(0)
        arguments = [
            *("run", f"--kubeconfig={kubeconfig or self.plane.kubeconfig}", "--agent-replicas=1"),
            *(f"--agent-listen={address}:{AGENT_PORT}", f"--agent-url={self._urls[0]}", *flags),
        ]
        return await self._start(Program(arguments, address, self._directory(address)))

    async def install(self, *flags: str) -> Program:
        """Run a control plane on CRDs made from our own classes, and give it a GatewayClass."""
        program = await self.start_control_plane("--install-crds", *flags)
        await self.until_leading(program)
        await self.apply(gateway_class())
        return program

    async def until_leading(self, control_plane: Program) -> None:
        def listening() -> bool:
            return "listening for agents" in control_plane.log.read_text()

        await eventually(listening, True, _PATIENCE)

    async def start_agent(self, gateway: Key, *flags: str, address: str | None = None) -> Program:
        """Run what the Gateway's Deployment describes, and make that the Gateway's address."""
        key = Key(gateway.namespace, agent_name(gateway))
        template = (await self._deployments.wait_for(key, timeout=_PATIENCE)).spec.template
        address = address or next(self._addresses)
        directory = self._directory(address)
        (directory / "ca.crt").write_text(template.metadata.annotations[CA_ANNOTATION])
        (directory / "token").write_text(await self.token(key))
        arguments = [
            argument.replace(CREDENTIALS, str(directory)).replace(STATE, f"{directory}/state")
            for argument in template.spec.containers[0].args
        ]
        arguments += [f"--control-plane={self._urls[1]}", f"--address={address}", *flags]
        agent = await self._start(Program(["agent", *arguments], address, directory))
        service = await self.cluster.get(Service, key)
        if not service.status.load_balancer.ingress:
            status = {"status": {"loadBalancer": {"ingress": [{"ip": address}]}}}
            await self.cluster.patch(service, status, subresource="status", if_unchanged=False)
        return agent

    async def token(self, account: Key, audience: str = AUDIENCE) -> str:
        request = "create", "token", account.name, f"--namespace={account.namespace}"
        return await self.kubectl(*request, f"--audience={audience}", "--duration=24h")

    async def until_programmed(self, gateway: Key, reason: str = "Programmed") -> None:
        """Wait for the Gateway's `Programmed` condition to give this reason."""

        async def current() -> str | None:
            found = await self.cluster.get(Gateway, gateway)
            condition = find_condition(found.status.conditions, "Programmed")
            fresh = condition and condition.observed_generation == found.metadata.generation
            return condition.reason if condition and fresh else None

        await eventually(current, reason, _PATIENCE)

    def logs(self, lines: int = 15) -> Sequence[str]:
        """The end of each program's log."""
        return [
            "\n".join([f"--- {each.address}", *each.log.read_text().splitlines()[-lines:]])
            for each in self.programs
        ]

    def _directory(self, address: str) -> Path:
        directory = self.plane.directory / address
        directory.mkdir()
        return directory

    async def _start(self, program: Program) -> Program:
        self.programs.append(program)
        await program.start()
        return program


async def run_isolated(command: Sequence[str]) -> int:
    """Run a command that opens a site, in a namespace of its own. Returns its exit status."""
    wrapped = await asyncio.to_thread(isolated, command)
    async with ControlPlane(controller_manager=False):
        pass  # its first use downloads its programs, which cannot be done in there
    process = await asyncio.create_subprocess_exec(*wrapped, start_new_session=True)
    try:
        return await process.wait()
    except asyncio.CancelledError:  # Ctrl-C: pass it on, and let the command say how it ended
        with suppress(ProcessLookupError):
            process.send_signal(signal.SIGINT)
        return await process.wait()


@asynccontextmanager
async def open_site(*, controller_manager: bool = True) -> AsyncIterator[Site]:
    """Works only inside the namespace of `network.isolated`. Our errors gain the logs' ends."""
    if not is_isolated():
        raise SandboxError("the sandbox must run in a network namespace of its own")
    async with AsyncExitStack() as stack:
        plane = await stack.enter_async_context(ControlPlane(controller_manager=controller_manager))
        cluster = await stack.enter_async_context(connect(plane.kubeconfig, qps=None))
        informer = cluster.informer(Deployment, labels=AGENT_LABEL)
        site = Site(plane, cluster, await stack.enter_async_context(informer), stack)
        await site.apply(namespace(HOME_NAMESPACE))
        try:
            yield site
        except (SandboxError, TimeoutError) as error:
            raise SandboxError("\n".join([str(error), *site.logs()])) from error
        finally:
            await finish(asyncio.gather(*(program.stop() for program in site.programs)))
