import yaml

from informers import Manager, ObjectMeta, connect
from informers.api.core_v1 import ConfigMap, Namespace
from informers.testing import ControlPlane
from tests.docs.blocks import python_blocks
from tests.support import config_map, eventually


async def test_the_mirror(control_plane, cluster, namespace, tmp_path, monkeypatch):
    [block], names = python_blocks("docs/scaling.md"), {}
    exec(block, names)
    tenant = {"metadata": {"labels": {"tenant": "yes"}}}
    await cluster.patch(await cluster.get(Namespace, namespace), tenant, if_unchanged=False)
    await cluster.create(config_map(namespace, "colours", {"mirror": "yes"}, sky="blue"))
    async with ControlPlane(controller_manager=False) as plane, connect(plane.kubeconfig) as east:
        await east.create(Namespace(metadata=ObjectMeta(name=namespace)))
        config = yaml.safe_load(plane.kubeconfig.read_text())
        config["contexts"][0]["name"] = config["current-context"] = "east"
        (tmp_path / "config").write_text(yaml.safe_dump(config))
        monkeypatch.setenv("KUBECONFIG", str(tmp_path / "config"))
        manager = Manager(cluster)
        names["setup"](manager)
        async with manager:
            [copy] = await eventually(lambda: east.list(ConfigMap, namespace=namespace))
    assert (copy.metadata.name, copy.data) == ("colours", {"sky": "blue"})
