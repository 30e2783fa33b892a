"""The programs, as people run them."""

import asyncio
import logging
import os
import sys
from asyncio.subprocess import PIPE, STDOUT
from contextlib import suppress
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from informers import ConfigError, Manager, NotFound, Resource, connect
from informers.api.apiextensions_v1 import CustomResourceDefinition
from informers.testing import ControlPlane
from informers_examples.deployments import setup
from informers_examples.main import main
from tests.support import eventually, install

from .registries import Registry, needs_registry, pull_secret
from .world import NEVER_READY, controllers, follows, hook, rolling

BIN = Path(sys.executable).parent


async def output_of(*command, **options):
    process = await asyncio.create_subprocess_exec(*command, stdout=PIPE, stderr=STDOUT, **options)
    try:
        text = (await process.communicate())[0].decode()
    finally:
        if process.returncode is None:
            process.kill()
    assert process.returncode == 0, text
    return text


@pytest.fixture
def command(control_plane, namespace):
    async def run(line, status=0):
        where = ["--kubeconfig", str(control_plane.kubeconfig), "-n", namespace]
        arguments = ["deployments", *line.split(), *where]
        result = await asyncio.to_thread(
            CliRunner().invoke, main, arguments, catch_exceptions=False
        )
        assert result.exit_code == status, result.output
        return result.output

    handlers = logging.root.handlers[:]
    yield run
    logging.root.handlers[:] = handlers


async def test_every_command_with_only_the_printed_rbac(idle_world, control_plane, command):
    world, app, namespace = idle_world, idle_world.app("web"), idle_world.namespace
    kubectl = [control_plane.kubectl, "--kubeconfig", control_plane.kubeconfig, "-n", namespace]
    module, where = "informers_examples.deployments:setup", ["-n", namespace, "--name", namespace]
    for obj in yaml.safe_load_all(await output_of(BIN / "informers", "manifests", module, *where)):
        if obj["metadata"].get("namespace") != "openshift":
            await world.cluster.apply(obj, force=True)
    account = control_plane.kubeconfig_for(namespace, namespace)
    promote = {"containerName": "main", "to": {"name": "promoted:live"}}
    strategy = rolling(pre=hook(), post={"failurePolicy": "Abort", "tagImages": [promote]})

    await app.create(" ", triggers=[follows("web:v")], strategy=strategy, revisionHistoryLimit=2)
    assert "no controller answered" in await command("rollback web --to-version 9 --timeout 0.2", 1)
    async with controllers(account, namespace):
        assert "web:v points at app:1" in await command("tag app:1 web:v")
        await app.rolled_out(1)
        assert "started version 2" in await command("latest dc/web")
        await app.rolled_out(2)
        await command(f"tag {NEVER_READY} web:v")
        await app.until(lambda: app.hook_pod(3, "pre"))
        assert "cancelling version 3" in await command("cancel web")
        await app.reaches(3, "Failed")
        assert "retrying version 3" in await command("retry web")
        await app.reaches(3, "Running")
        assert "version 4, a rollback to version 2" in await command("rollback web")
        await app.rolled_out(4)
        await app.until(lambda: list(app.sizes) == [2, 3, 4])
        assert "web: paused" in await command("pause web")
        assert "it is paused" in await command("latest web", 1)
        assert "web: resumed" in await command("resume web")
        await command("tag --alias promoted:live web:copy")
        await world.tag_points_at("web:copy", "app:1")

        await output_of(*kubectl, "scale", "dc/web", "--replicas=2")
        await app.until(lambda: app.config.status.available_replicas == 2)
        heading, row = (await output_of(*kubectl, "get", "dc")).splitlines()
        assert heading.split()[:5] == ["NAME", "REVISION", "DESIRED", "CURRENT", "AVAILABLE"]
        assert row.split()[:5] == ["web", "4", "2", "2", "2"]
    rows = [" ".join(line.split()) for line in (await command("history web")).splitlines()]
    assert rows[2:] == [
        f"3 Failed 0/0 image change {NEVER_READY} a newer version superseded it",
        "4 Complete 2/2 manual change app:1",
    ]
    assert "not found" in await command("history nope", 1)
    assert "NAME is like" in await command("cancel deploy/web", 2)
    assert "No such option" in await command("history web -A", 2)
    assert "IMAGE is like" in await command("tag UPPER web:v", 2)
    assert "HOST or HOST:PORT" in await command("run --allow-registry https://example.com", 1)


@needs_registry
async def test_run_follows_a_registry_over_verified_tls(
    idle_world, control_plane, command, tmp_path
):
    world, app = idle_world, idle_world.app("web")
    async with Registry(tmp_path, tls=True).running() as registry:
        digest = await registry.push("team/web", "v", "1")
        await world.create(pull_secret(registry.host))
        await command(f"tag --scheduled {registry.host}/team/web:v web:v")
        process = await asyncio.create_subprocess_exec(
            *(BIN / "informers-examples", "deployments", "run", "--install-crds"),
            *("--kubeconfig", control_plane.kubeconfig, "-n", world.namespace),
            *("--allow-registry", registry.host, "--allow-registry", registry.token_host),
            *("--listen", "127.0.0.1:0"),
            env={**os.environ, "SSL_CERT_FILE": str(registry.certificate)},
        )
        try:
            await app.start(" ", triggers=[follows("web:v")])
        finally:
            process.terminate()
            status = await process.wait()
    assert (status, app.images) == (0, {"main": f"{registry.host}/team/web@{digest}"})


async def test_it_refuses_to_start_on_openshift():
    async def refused(sign):
        manager = Manager(cluster, install_crds=True)
        setup(manager)
        with pytest.raises(ConfigError, match=f"this cluster is OpenShift.*{sign}"):
            await manager.run()

    class ImageStreamTag(Resource, api="image.openshift.io/v1"):
        pass

    # The Service does not exist, so the API server has nowhere to forward to.
    aggregated = {
        "apiVersion": "apiregistration.k8s.io/v1",
        "kind": "APIService",
        "metadata": {"name": "v1.apps.openshift.io"},
        "spec": {
            "group": "apps.openshift.io",
            "version": "v1",
            "groupPriorityMinimum": 9900,
            "versionPriority": 15,
            "service": {"namespace": "openshift-apiserver", "name": "api"},
        },
    }
    async with (
        ControlPlane(controller_manager=False) as plane,
        connect(plane.kubeconfig) as cluster,
    ):
        await install(cluster, ImageStreamTag)
        await eventually(lambda: _is_served(cluster, "imagestreamtags"))
        await refused("imagestreamtags")
        await cluster.create(aggregated)
        await refused("v1.apps.openshift.io")
        assert len(await cluster.list(CustomResourceDefinition)) == 1


async def _is_served(cluster, name):
    with suppress(NotFound):
        return await cluster.discover(name)
