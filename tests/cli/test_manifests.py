"""`informers manifests`, on modules as people really name and write them."""

import sys

import pytest
import yaml
from click.testing import CliRunner

from informers.cli.manifests import manifests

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
        return CliRunner().invoke(manifests, [f"{module}:setup"], catch_exceptions=False)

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
