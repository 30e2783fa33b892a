import pytest

from informers import Manager
from tests.support import Widget, install


@pytest.fixture
async def manager(cluster, proxied, namespace):
    """Not yet started. It works in the test's namespace, through the fault proxy."""
    await install(cluster, Widget)
    return Manager(proxied, namespace=namespace)
