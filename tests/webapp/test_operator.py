"""The operator on the real control plane, with only the RBAC generated for it."""

import asyncio
import subprocess
import sys

import yaml
from click.testing import CliRunner

from informers import Key, Manager, ObjectMeta, connect, find_condition
from informers.api.apps_v1 import Deployment
from informers.api.core_v1 import Service
from informers_examples.webapp import WebApp, WebAppSpec, setup
from tests.support import config_map, eventually, main

COUNT = 200
CONTAINERS = "/spec/template/spec/containers"


def app(namespace, name, config="settings"):
    # No replicas: 200 simulated Pods would only slow the control plane down.
    spec = WebAppSpec(image="shop:1", config_map=config, replicas=0)
    return WebApp(metadata=ObjectMeta(namespace=namespace, name=name), spec=spec)


def operator(fault_proxy, namespace):
    manager = Manager(connect(fault_proxy.kubeconfig_for(namespace, "shop")), namespace=namespace)
    setup(manager)
    return manager


def reason(obj):
    ready = find_condition(obj.status.conditions, "Ready")
    return ready and ready.reason


async def test_two_hundred_converge_heal_and_restart_quietly(cluster, fault_proxy, namespace):
    arguments = ["manifests", "informers_examples.webapp:setup", "-n", namespace, "--name", "shop"]
    printed = CliRunner().invoke(main, arguments, catch_exceptions=False).stdout
    for manifest in yaml.safe_load_all(printed):
        await cluster.apply(manifest, force=True)
    async with cluster.informer(WebApp, namespace=namespace) as apps:
        await cluster.create(config_map(namespace, "settings", THEME="light"))
        own = await cluster.create(config_map(namespace, "own", THEME="light"))
        await cluster.create(app(namespace, "a-dot.is-no-service-name"))
        await cluster.create(app(namespace, "app-0", config="own"))
        await asyncio.gather(*(cluster.create(app(namespace, f"app-{n}")) for n in range(1, COUNT)))

        async with operator(fault_proxy, namespace) as manager:
            await eventually(
                lambda: sum(reason(each) == "Reconciled" for each in apps) == COUNT, 150
            )
            invalid = apps.get("a-dot.is-no-service-name")
            assert "a DNS-1035 label" in invalid.status.conditions[0].message
            await cluster.delete(invalid)

            before, drifted = [
                await cluster.get(Deployment, Key(namespace, f"app-{n}")) for n in (0, 1)
            ]
            edits = [
                {"op": "replace", "path": f"{CONTAINERS}/0/image", "value": "drift"},
                {"op": "add", "path": f"{CONTAINERS}/-", "value": {"name": "side", "image": "car"}},
            ]
            await cluster.patch(drifted, edits, if_unchanged=False)
            await cluster.delete(await cluster.get(Service, Key(namespace, "app-2")))
            await cluster.patch(own, {"data": {"THEME": "dark"}})
            await manager.settle(timeout=90)
        assert len(apps) == len(await cluster.list(Service, namespace=namespace)) == COUNT

    rolled, healed = [await cluster.get(Deployment, each.key) for each in (before, drifted)]
    assert rolled.spec.template.metadata.annotations != before.spec.template.metadata.annotations
    assert [each.image for each in healed.spec.template.spec.containers] == ["shop:1", "car"]

    fault_proxy.requests.clear()
    async with operator(fault_proxy, namespace) as manager:
        await manager.settle(timeout=90)
        labels = {"controller": "webapp", "result": "success"}
        assert (
            manager.registry.get_sample_value("controller_runtime_reconcile_total", labels) >= COUNT
        )
    assert {each.verb for each in fault_proxy.requests if each.namespace} == {"list", "watch"}


def test_the_tour_passes_its_own_checks():
    command = [sys.executable, "-c", "from informers_examples.main import main; main()"]
    tour = subprocess.run([*command, "demo", "webapp"], capture_output=True, text=True)
    assert (tour.returncode, "checks passed" in tour.stdout) == (0, True), tour.stdout + tour.stderr
