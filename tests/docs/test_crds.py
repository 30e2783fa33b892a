import pytest

from informers import InvalidRequest, Manager, ObjectMeta, connect
from tests.docs.blocks import python_blocks

[PROGRAM] = python_blocks("docs/crds.md")


async def test_the_example_installs_and_is_enforced(control_plane, namespace):
    names = {"__name__": __name__}
    exec(PROGRAM, names)

    def cache(name, **spec):
        metadata = ObjectMeta(name=name, namespace=namespace)
        return names["Cache"](metadata=metadata, spec=names["CacheSpec"](engine="lru", **spec))

    async with connect(control_plane.kubeconfig) as cluster:
        manager = Manager(cluster, install_crds=True)
        names["setup"](manager)
        async with manager:
            assert (await cluster.create(cache("small"))).spec.replicas == 1
            with pytest.raises(InvalidRequest, match="replicas is above maxReplicas"):
                await cluster.create(cache("large", replicas=11))
