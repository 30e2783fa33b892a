import logging

import pytest
from hypothesis import HealthCheck, settings

from informers import connect

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture
async def cluster(control_plane):
    """The administrator's direct connection."""
    async with connect(control_plane.kubeconfig) as cluster:
        yield cluster


@pytest.fixture
async def proxied(fault_proxy):
    """The administrator's connection through `fault_proxy`."""
    async with connect(fault_proxy.kubeconfig) as cluster:
        yield cluster


@pytest.fixture
def restored_logging(monkeypatch):
    """For a test that runs a command in this process, as commands replace the log handlers."""
    level = logging.root.level
    monkeypatch.setattr(logging.root, "handlers", [])
    yield
    logging.root.setLevel(level)
