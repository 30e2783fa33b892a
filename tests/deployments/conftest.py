import asyncio
import logging

import pytest

from informers import Manager, connect
from informers_examples.deployments import setup

from .world import World, controllers, failure_of, run_time_of


@pytest.fixture(scope="session")
def crds(control_plane):
    async def install():
        manager = Manager(connect(control_plane.kubeconfig), namespace="unused", install_crds=True)
        setup(manager)
        async with manager:
            pass

    asyncio.run(install())


@pytest.fixture
async def idle_world(crds, cluster, namespace, node):
    """No controllers run yet."""
    node.fail, node.run_time = failure_of, run_time_of
    async with World(cluster, namespace) as world:
        yield world


@pytest.fixture
async def world(idle_world, control_plane, caplog):
    async with controllers(control_plane.kubeconfig, idle_world.namespace):
        yield idle_world
    errors = [r for r in caplog.get_records("call") if r.levelno >= logging.ERROR]
    assert not [r.getMessage() for r in errors if r.name.startswith("informers.controller")]
