"""The pytest plugin: fixtures over `informers.testing`.

pytest imports this in every project of an environment. It stands outside the `informers` package
so that nothing else is imported until a test asks for a fixture. The fixtures are synchronous, so
they serve tests on any event loop and under any async plugin.
"""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Generator, Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from informers import Manager
    from informers.testing import ControlPlane, FaultProxy, SimulatedNode


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call() -> Generator[None, None, None]:
    """Fail a test that changes a cached object."""
    __tracebackhide__ = True
    if "informers" not in sys.modules:
        return (yield)
    from informers.testing.mutation import forbid_mutation

    with forbid_mutation():
        return (yield)


@pytest.fixture(scope="session")
def control_plane() -> Iterator[ControlPlane]:
    """A real control plane, shared by all tests of this process."""
    from informers.testing import ControlPlane
    from informers.testing.control_plane.errors import ExtraMissing

    with ExitStack() as stack:
        try:
            plane = stack.enter_context(ControlPlane())
        except ExtraMissing as error:
            pytest.skip(str(error))
        yield plane


@pytest.fixture
def namespace(control_plane: ControlPlane, request: pytest.FixtureRequest) -> str:
    """The name of a new namespace, which lasts as long as the control plane."""
    words = re.sub(r"[^a-z0-9]+", "-", request.node.name.lower().removeprefix("test"))
    name = f"{words[:24].strip('-') or 'test'}-{os.urandom(4).hex()}"
    control_plane.create_namespace(name)
    return name


@pytest.fixture
def fault_proxy(control_plane: ControlPlane) -> Iterator[FaultProxy]:
    """A proxy to the control plane, with no faults yet and an empty record."""
    from informers.testing import FaultProxy

    with FaultProxy(control_plane) as proxy:
        yield proxy


@pytest.fixture
def node(control_plane: ControlPlane, namespace: str) -> Iterator[SimulatedNode]:
    """A simulated node for the test's namespace. It has its own thread and connection."""
    from anyio.from_thread import start_blocking_portal

    from informers import connect
    from informers.testing import SimulatedNode

    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(connect(control_plane.kubeconfig, qps=None)) as cluster,
        portal.wrap_async_context_manager(SimulatedNode(cluster, namespace=namespace)) as node,
    ):
        yield node


@pytest.fixture
def manager(fault_proxy: FaultProxy, namespace: str) -> Manager:
    """A manager to declare on and enter. It installs CRDs and webhooks, in `namespace`."""
    from informers import Manager, connect

    cluster = connect(fault_proxy.kubeconfig)
    return Manager(
        cluster,
        namespace=namespace,
        install_crds=True,
        allow_narrowing=True,
        webhook_listen="127.0.0.1:0",
    )
