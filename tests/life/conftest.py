import pytest

from informers import ObjectMeta
from informers.api.core_v1 import Namespace
from tests.writes.conftest import admin, manager  # noqa: F401


@pytest.fixture
async def other(cluster, namespace):
    """The name of a second namespace."""
    await cluster.create(Namespace(metadata=ObjectMeta(name=f"{namespace}-2")))
    return f"{namespace}-2"
