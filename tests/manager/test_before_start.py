import pytest

from informers import Manager, NotFound, Resource
from informers.api.core_v1 import Namespace


class Unwanted(Resource, api="before-start.example.com/v1"):
    pass


async def test_a_failed_check_stops_the_start_before_any_crd_is_installed(cluster):
    async def refuse():
        raise LookupError("the wrong cluster")

    manager = Manager(cluster, install_crds=True)
    manager.crd(Unwanted)
    manager.before_start(refuse)
    with pytest.raises(LookupError, match="the wrong cluster"):
        await manager.run()
    with pytest.raises(NotFound):
        await cluster.list(Unwanted)


async def test_a_check_outlasts_a_brief_outage(proxied, fault_proxy):
    seen = []

    async def look():
        seen.append(await proxied.get(Namespace, "default"))

    manager = Manager(proxied)
    manager.before_start(look)
    fault_proxy.fail(500, times=6, resource="namespaces")
    async with manager:
        assert len(seen) == 1
