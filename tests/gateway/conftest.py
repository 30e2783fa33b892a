import socket
from contextlib import AsyncExitStack
from ipaddress import ip_address

import pytest
from prometheus_client import CollectorRegistry

from informers_examples.gateway.agent.data_plane import DataPlane
from informers_examples.gateway.agent.installation import NginxError, find_nginx
from informers_examples.gateway.agent.nginx import nginx_in
from informers_examples.gateway.agent.saved import StateDirectory
from informers_examples.gateway.sandbox.apps import echo_app
from informers_examples.gateway.sandbox.client import Client
from tests.gateway.objects import gateway, http, plan_for

LOOPBACK = "127.0.0.1"


@pytest.fixture(scope="session")
def installed_nginx():
    try:
        return find_nginx()
    except NginxError as error:
        pytest.skip(str(error))


class Rig:
    """A real nginx on loopback, given its configurations by hand."""

    def __init__(self, stack, directory):
        self.stack = stack
        self.state = StateDirectory(directory, "shop/edge")
        self.port = self.free_port()
        self.client = Client(LOOPBACK, self.port)

    def free_port(self):
        """Bound but not listening: nginx can take it, and no other test is offered it."""
        holder = self.stack.enter_context(socket.socket())
        holder.bind((LOOPBACK, 0))
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        return holder.getsockname()[1]

    async def start(self, *, dynamic=True):
        self.nginx = await self.stack.enter_async_context(
            nginx_in(self.state.scratch, addresses=[ip_address(LOOPBACK)], workers=2)
        )
        self.registry = CollectorRegistry()
        self.plane = DataPlane(self.nginx, self.state, dynamic=dynamic)
        self.registry.register(self.plane.metrics)

    async def app(self, name, **options):
        return await self.stack.enter_async_context(echo_app(name, LOOPBACK, **options))

    async def serve(self, *objects, listeners=(), retry=False):
        plan = plan_for(gateway(*listeners or [http(self.port)]), *objects)
        await self.plane.apply(plan.configuration, retry=retry)
        return plan

    def count(self, name, **labels):
        return self.registry.get_sample_value(f"gateway_agent_{name}_total", labels)

    async def counted(self, name, **labels):
        """As `count`, for what nginx's workers count."""
        self.plane.metrics.requests.add(await self.nginx.take_counts())
        return self.count(name, **labels)

    async def outcome(self, path="/", **options):
        return (await self.client.fetch(path, **options)).outcome


@pytest.fixture
async def rig(installed_nginx, tmp_path):
    directory = tmp_path / ('a long; "odd" $name? ' * 6)
    directory.mkdir()
    async with AsyncExitStack() as stack:
        rig = Rig(stack, directory)
        await rig.start()
        yield rig
