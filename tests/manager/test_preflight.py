import pytest
import yaml

from informers import InformersError, Manager, ObjectMeta, Resource, connect
from informers.api.core_v1 import ServiceAccount
from tests.manager import shop
from tests.support import Widget, install


class Absent(Resource, api="absent.example.com/v1"):
    pass


def binding(role, account, namespace):
    return {
        "apiVersion": role["apiVersion"],
        "kind": f"{role['kind']}Binding",
        "metadata": role["metadata"],
        "roleRef": {"kind": role["kind"], "name": role["metadata"]["name"]},
        "subjects": [{"kind": "ServiceAccount", "name": account, "namespace": namespace}],
    }


async def start(kubeconfig, namespace, *extra_kinds):
    manager = Manager(connect(kubeconfig), namespace=namespace)
    shop.setup(manager)
    for cls in extra_kinds:
        manager.informer(cls)
    async with manager:
        pass


async def test_one_error_lists_everything_and_its_role_is_enough(cluster, fault_proxy, namespace):
    await install(cluster, Widget)
    await cluster.create(ServiceAccount(metadata=ObjectMeta(name="shop", namespace=namespace)))
    kubeconfig = fault_proxy.kubeconfig_for(namespace, "shop")
    with pytest.raises(InformersError) as raised:
        await start(kubeconfig, namespace, Absent)
    problems, _, role = str(raised.value).partition("\n\n")
    assert "the CRD absents.absent.example.com does not serve Absent v1" in problems
    assert f"list, watch widgets.tests.example.com in namespace '{namespace}'" in problems
    assert "create pods/eviction" in problems
    asked = {each.resource for each in fault_proxy.requests}
    assert asked == {"", "selfsubjectrulesreviews", "selfsubjectaccessreviews"}

    await cluster.create(yaml.safe_load(role))
    await cluster.create(binding(yaml.safe_load(role), "shop", namespace))
    await start(kubeconfig, namespace)
    assert {each.namespace for each in fault_proxy.requests if each.verb == "list"} == {namespace}


async def test_a_wrong_plural_is_named(cluster):
    class Misspelt(Resource, api="tests.example.com/v1", kind="Widget", plural="widgetz"):
        pass

    await install(cluster, Widget)
    manager = Manager(cluster)
    manager.informer(Misspelt)
    with pytest.raises(InformersError, match="needs plural='widgets'"):
        await manager.run()
