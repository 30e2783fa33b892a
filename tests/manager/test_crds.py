import pytest

from informers import InformersError, Manager, Resource, Struct
from tests.support import install


class OldSpec(Struct):
    colour: str = ""


class NewSpec(OldSpec):
    size: int = 0


class Old(Resource, api="crds.example.com/v1", kind="Gadget"):
    spec: OldSpec


class New(Resource, api="crds.example.com/v1", kind="Gadget"):
    spec: NewSpec


async def test_installing_widens_freely_and_narrows_only_on_request(proxied, fault_proxy):
    await install(proxied, Old)
    await install(proxied, New)
    fault_proxy.writes.clear()
    await install(proxied, New)
    with pytest.raises(InformersError, match=r"could lose stored data:\n.*spec\.size"):
        await install(proxied, Old)
    assert fault_proxy.writes == []

    manager = Manager(proxied, install_crds=True, allow_narrowing=True)
    manager.crd(Old)
    async with manager:
        assert [write.verb for write in fault_proxy.writes] == ["patch"]
