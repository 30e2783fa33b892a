import json

import pytest
import yaml
from click.testing import CliRunner

from informers import Resource, Struct
from informers.cli.main import main
from informers.schema.crd import crd_for
from tests.schema.server import install


class KettleSpec(Struct):
    litres: int = 2


class Kettle(Resource, api="types-test.example.com/v1"):
    spec: KettleSpec


CRD = crd_for(Kettle)


@pytest.fixture
def types(tmp_path):
    def run(*arguments, kubeconfig=tmp_path / "no-kubeconfig", stdin=None):
        words = ["types", "--kubeconfig", *map(str, (kubeconfig, *arguments))]
        return CliRunner().invoke(main, words, input=stdin, catch_exceptions=False)

    return run


def test_files_folders_and_standard_input_give_the_same_classes(types, tmp_path):
    (tmp_path / "bundle.yaml").write_text(yaml.safe_dump_all([{"kind": "Namespace"}, CRD]))
    (tmp_path / "copy.json").write_text(json.dumps(CRD), encoding="utf-16")
    (tmp_path / "README.md").write_text("not: [yaml")
    source = types(tmp_path / "bundle.yaml").stdout
    assert "class KettleSpec(Struct):\n    litres: int = 2\n" in source
    assert types(tmp_path).stdout == source
    assert types("-", "--api-version", "v1", stdin=json.dumps(CRD)).stdout == source


def test_mistakes_get_one_message_and_no_output(types, tmp_path):
    for result, message in (
        (types("missing.yaml"), "cannot read missing.yaml"),
        (types(tmp_path), "holds no CustomResourceDefinition"),
        (types("-", "--api-version", "v2", stdin=json.dumps(CRD)), "has no version 'v2'"),
    ):
        assert (result.exit_code, result.stdout) == (1, "")
        assert message in result.stderr


def test_a_resource_is_read_from_the_cluster(types, control_plane):
    install(control_plane, CRD)
    kubeconfig = control_plane.kubeconfig
    from_file = types("-", stdin=json.dumps(CRD)).stdout
    assert types("kettles", kubeconfig=kubeconfig).stdout == from_file != ""
    built_in = types("deploy", kubeconfig=kubeconfig)
    assert "from informers.api.apps_v1 import Deployment" in built_in.stderr
    assert types("teapots", kubeconfig=kubeconfig).exit_code == 1
