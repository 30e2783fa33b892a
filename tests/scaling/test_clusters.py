"""One manager on two real control planes."""

import json
import logging
import sys

import pytest
import yaml

from informers import Key, Manager, NotSynced, connect
from informers.api.core_v1 import ConfigMap
from informers.testing import ControlPlane, FaultProxy
from tests.scaling.support import parent
from tests.support import config_map, eventually, probe

PARENTS = {"role": "parent"}


@pytest.fixture(scope="module")
def second_plane():
    with ControlPlane(controller_manager=False) as plane:
        yield plane


@pytest.fixture
async def far(second_plane, namespace):
    """The administrator's connection to the second cluster, which has the namespace too."""
    async with connect(second_plane.kubeconfig) as far:
        await far.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}})
        yield far


class TwoClusters:
    """Has one controller on each cluster."""

    def __init__(self, home, away, namespace, **options):
        options = {"listen": "127.0.0.1:0", **options}
        manager = self.manager = Manager(connect(home, name="home"), namespace=namespace, **options)
        self.east = manager.attach(connect(away, name="east"))
        self.here = manager.informer(ConfigMap, labels=PARENTS)
        self.there = manager.informer(
            ConfigMap, labels=PARENTS, cluster=self.east, namespaces=[namespace]
        )
        self.done = []
        manager.controller("here", self.here, self.reconcile)
        manager.controller("there", self.there, self.reconcile)

    async def reconcile(self, obj, ctx):
        self.done.append((ctx.cluster.name, obj.metadata.name))

    def reachable(self):
        sample = self.manager.registry.get_sample_value
        return [sample("cluster_reachable", {"cluster": name}) for name in ("home", "east")]


async def test_one_cluster_is_mirrored_into_another(
    control_plane, second_plane, cluster, far, namespace
):
    both = TwoClusters(control_plane.kubeconfig, second_plane.kubeconfig, namespace)
    copies = both.manager.informer(ConfigMap, cluster=both.east)

    async def mirror(obj, ctx):
        copy = config_map(namespace, obj.metadata.name, **obj.data)
        await ctx.apply(copy, owned=False, cluster=both.east)

    both.manager.controller("mirror", both.here, mirror, watches={copies: lambda copy: [copy.key]})
    await cluster.create(parent(namespace, "p", colour="red"))
    async with both.manager:
        await eventually(lambda: far.list(ConfigMap, namespace=namespace))
        first = await far.get(ConfigMap, Key(namespace, "p"))
        await far.delete(first)
        again = await copies.wait_for("p", lambda copy: copy.metadata.uid != first.metadata.uid)
        assert again.data == {"colour": "red"}
        samples = [each for family in both.manager.registry.collect() for each in family.samples]
    for name in (
        "informer_objects",
        "rest_client_requests_total",
        "controller_runtime_active_workers",
    ):
        assert {each.labels["cluster"] for each in samples if each.name == name} == {"home", "east"}


@pytest.mark.parametrize("options", [{}, {"lease": "group"}, {"shards": 2}], ids=str)
async def test_an_unreachable_cluster_stalls_no_other(
    options, control_plane, second_plane, cluster, far, namespace, caplog
):
    caplog.set_level(logging.INFO, "informers.manager")
    await cluster.create(parent(namespace, "early"))
    await far.create(parent(namespace, "early"))
    async with FaultProxy(second_plane) as proxy:
        both = TwoClusters(control_plane.kubeconfig, proxy.kubeconfig, namespace, **options)
        outage = proxy.drop(times=None)
        async with both.manager:
            await eventually(lambda: both.done and both.reachable() == [1, 0])
            assert both.done == [("home", "early")]
            assert await probe(both.manager, "/readyz") == "ok"
            with pytest.raises(NotSynced):
                list(both.there)
            outage.lift()
            await eventually(lambda: ("east", "early") in both.done and both.reachable() == [1, 1])
            if options:
                return

            with proxy.drop(times=None):
                await cluster.create(parent(namespace, "late"))
                await far.create(parent(namespace, "late"))
                await eventually(lambda: "the cluster east is unreachable" in caplog.text)
                await eventually(lambda: ("home", "late") in both.done)
            await eventually(lambda: ("east", "late") in both.done)
            await eventually(lambda: "the cluster east is no longer unreachable" in caplog.text)


@pytest.mark.parametrize("trouble", ["sys.exit(1)", "time.sleep(0.1)"], ids=["fails", "hangs"])
async def test_nor_does_its_credential_plugin(
    trouble, control_plane, second_plane, cluster, far, namespace, tmp_path
):
    config, answer = yaml.safe_load(second_plane.kubeconfig.read_text()), tmp_path / "answer"
    version, token = "client.authentication.k8s.io/v1", config["users"][0]["user"]["token"]
    script = (
        "import os, sys, time\n"
        f"for _ in range(900):\n if not os.path.exists(sys.argv[1]): {trouble}\n"
        "print(open(sys.argv[1]).read())"
    )
    plugin = {"command": sys.executable, "args": ["-c", script, str(answer)]}
    config["users"][0]["user"] = {
        "exec": {"apiVersion": version, "interactiveMode": "Never", **plugin}
    }
    (tmp_path / "config").write_text(yaml.safe_dump(config))
    await cluster.create(parent(namespace, "p"))
    await far.create(parent(namespace, "p"))
    both = TwoClusters(control_plane.kubeconfig, tmp_path / "config", namespace)
    async with both.manager:
        await eventually(lambda: both.reachable() == [1, 0] and both.done == [("home", "p")])
        credential = {"apiVersion": version, "kind": "ExecCredential", "status": {"token": token}}
        (tmp_path / "draft").write_text(json.dumps(credential))
        (tmp_path / "draft").rename(answer)
        await eventually(lambda: ("east", "p") in both.done)
