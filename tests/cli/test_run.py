"""`informers manifests` and `informers run`, used together as a user would."""

import asyncio
import json
import signal
import subprocess
import sys

import pytest
import yaml

from informers import find_condition
from tests.docs.blocks import ROOT
from tests.support import Widget, eventually, widget

INFORMERS = [sys.executable, "-m", "informers"]
SHOP = "tests.manager.shop:setup"


def informers(*arguments):
    return subprocess.run([*INFORMERS, *arguments], cwd=ROOT, capture_output=True, text=True)


async def test_the_printed_manifests_are_enough_to_run(cluster, control_plane, namespace):
    printed = informers("manifests", SHOP, "-n", namespace, "--name", "shop", "--image", "shop:1")
    kubectl = [control_plane.kubectl, "--kubeconfig", control_plane.kubeconfig]
    for command in (
        ["label", "namespace", namespace, "pod-security.kubernetes.io/warn=restricted"],
        ["apply", "--server-side", "--force-conflicts", "--warnings-as-errors", "-f", "-"],
    ):
        await asyncio.to_thread(
            subprocess.run, [*kubectl, *command], input=printed.stdout, text=True, check=True
        )
    documents = {each["kind"]: each for each in yaml.safe_load_all(printed.stdout)}
    assert "ClusterRole" not in documents
    arguments = documents["Deployment"]["spec"]["template"]["spec"]["containers"][0]["args"]

    process = await asyncio.create_subprocess_exec(
        *(*INFORMERS, "run", *arguments, "--listen=127.0.0.1:0", "--log-format=json"),
        *("--kubeconfig", control_plane.kubeconfig_for(namespace, "shop")),
        cwd=ROOT,
        stderr=subprocess.PIPE,
    )
    try:
        key = (await cluster.create(widget(namespace, size=3))).key

        async def is_ready():
            ready = find_condition((await cluster.get(Widget, key)).status.conditions, "Ready")
            return ready and ready.status == "True"

        await eventually(is_ready)
    finally:
        process.send_signal(signal.SIGTERM)
        _, log = await process.communicate()
    lines = [json.loads(line) for line in log.splitlines()]
    ours = next(line for line in lines if line["message"].startswith("size is 3"))
    assert (ours["controller"], ours["key"], len(ours["reconcile_id"])) == ("shop", str(key), 8)
    assert (process.returncode, {line["level"] for line in lines}) == (0, {"info"})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "nonesuch:setup", "--kubeconfig", "unread"], "there is no module nonesuch"),
        (["run", SHOP, "--kubeconfig", "nonesuch.yaml"], "nonesuch.yaml"),
        (["manifests", "tests.manager.shop:start"], "has no function start"),
        (["manifests", SHOP, "--name", "My Shop"], "lower-case letters"),
    ],
)
def test_an_expected_failure_is_one_line(arguments, message):
    result = informers(*arguments)
    assert (result.returncode, len(result.stderr.splitlines())) == (1, 1)
    assert message in result.stderr
