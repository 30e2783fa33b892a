"""`informers manifests`, on modules as people really name and write them."""

import sys

import pytest
import yaml
from click.testing import CliRunner

from tests.support import main

SHOP = "tests.manager.shop:setup"
CLUSTER_SCOPED = """
from informers.api.core_v1 import ConfigMap, Node

async def reconcile(node, ctx): ...

def setup(manager):
    print("setting up")
    owns = [manager.informer(ConfigMap, namespace="inventory")]
    manager.controller("inventory", manager.informer(Node), reconcile, owns=owns)
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    def write_and_run(module, source):
        (tmp_path / f"{module}.py").write_text(source)
        return CliRunner().invoke(main, ["manifests", f"{module}:setup"], catch_exceptions=False)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    return write_and_run


def test_a_cluster_scoped_owner_may_write_only_where_its_children_are(run):
    documents = list(yaml.safe_load_all(run("inventory", CLUSTER_SCOPED).stdout))
    granted = [
        (each["kind"], each["metadata"].get("namespace"), "create" in rule["verbs"])
        for each in documents
        for rule in each.get("rules", ())
        if rule["resources"] == ["configmaps"]
    ]
    assert granted == [("Role", "inventory", True)]


@pytest.mark.parametrize(
    ("module", "source", "advice"),
    [
        ("operator", CLUSTER_SCOPED, "a module of its own named operator: rename yours"),
        ("no_arguments", "def setup(): ...", "write `def setup(manager)`"),
    ],
)
def test_a_mistake_is_one_message(run, module, source, advice):
    result = run(module, source)
    assert (result.exit_code, result.stdout) == (1, "")
    assert advice in result.stderr


def test_flags_after_two_dashes_reach_the_deployment():
    flags = ["--log-format", "json", "--grace-period=90"]
    printed = CliRunner().invoke(main, ["manifests", SHOP, "--image=shop:1", "--", *flags]).stdout
    pod = list(yaml.safe_load_all(printed))[-1]["spec"]["template"]["spec"]
    assert pod["containers"][0]["args"] == [
        SHOP,
        "--lease=default/tests-manager-shop",
        *flags,
        "--listen",
        ":8080",
    ]
    assert pod["terminationGracePeriodSeconds"] == 100


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ("-- --qps=5", "give --image too"),
        ("--image=a -- --qsp=5", "No such option"),
        ("--image=a -- --qps=fast", "not a valid float"),
        ("--image=a -- --grace-period=nan", "a number of seconds"),
        ("--image=a -- --shards=4", "--shards: give it before --"),
        ("--image=a -- -n shop", "--namespace: give it before --"),
        ("--image=a -n shop -- -A", "leave out -A"),
        ("--image=a -- --listen=:1", "probes need port 8080"),
        ("--image=a -- --", "only once"),
    ],
)
def test_flags_that_would_break_the_deployment_are_refused(arguments, advice):
    result = CliRunner().invoke(
        main, ["manifests", SHOP, *arguments.split()], catch_exceptions=False
    )
    assert (result.exit_code != 0, result.stdout) == (True, "")
    assert advice in result.stderr
