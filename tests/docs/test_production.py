from informers import Key
from informers.api.coordination_v1 import Lease
from tests.docs.blocks import python_blocks


async def test_a_program_can_own_its_manager(control_plane, monkeypatch):
    (block,) = python_blocks("docs/production.md")
    names, leases = {}, []
    monkeypatch.setenv("KUBECONFIG", str(control_plane.kubeconfig))
    exec(block.replace('":8080"', '"127.0.0.1:0"'), names)

    def setup(manager):
        async def look_and_stop():
            leases.append(await manager.cluster.get(Lease, Key("default", "shop")))
            manager.stop()

        manager.task("look", look_and_stop)

    await names["main"](setup)
    assert leases[0].spec.holder_identity
