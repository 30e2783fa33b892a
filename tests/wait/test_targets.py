import json

import pytest
from click.testing import CliRunner

from informers import ConfigError
from informers_examples.wait import Target, targets_in
from informers_examples.wait.command import seconds_in, wait

WEB = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web, namespace: shop}\n"


def document(api, kind, name="x"):
    return {"apiVersion": api, "kind": kind, "metadata": {"name": name}}


@pytest.mark.parametrize(
    "name", ["deploy", "Deployment", "deployments", "deployment.apps", "deployments.v1.apps"]
)
def test_kubectls_names_for_a_kind(name):
    assert Target.parse(f"{name}/web.1") == Target("Deployment", "web.1")


def test_only_workloads_are_taken_from_a_manifest(tmp_path):
    items = [
        document("v1", "Service"),
        document("batch.volcano.sh/v1alpha1", "Job"),
        document("batch/v1", "Job"),
        document("v1", "DeploymentConfig"),
        document("extensions/v1beta1", "DaemonSet"),
        document("v1", "Pod"),
    ]
    file = tmp_path / "all.yaml"
    file.write_text(f"{WEB}---\n---\n{json.dumps({'kind': 'List', 'items': items})}", "utf-16")
    others = [Target(kind, "x") for kind in ("job", "dc", "ds", "po")]
    assert targets_in(file) == [Target("deploy", "web", "shop"), *others]


def test_a_directory_is_read_as_kubectl_reads_it(tmp_path):
    (tmp_path / "deep.yaml").mkdir()
    for name in ("b.yml", "a.json", "notes.txt", "deep.yaml/c.yaml"):
        (tmp_path / name).write_text(json.dumps(document("v1", "Pod", (tmp_path / name).stem)))
    assert [target.name for target in targets_in(tmp_path)] == ["a", "b"]
    assert [target.name for target in targets_in(tmp_path, recursive=True)] == ["a", "b", "c"]
    (tmp_path / "empty").mkdir()
    with pytest.raises(ConfigError, match="holds no"):
        targets_in(tmp_path / "empty")


@pytest.mark.parametrize(
    ("text", "seconds"), [("30", 30), ("0.5", 0.5), ("90s", 90), ("1h5m2s", 3902), ("0s", None)]
)
def test_timeouts(text, seconds):
    assert seconds_in(text) == seconds


@pytest.mark.parametrize(
    ("arguments", "stdin", "cause"),
    [
        ("", "", "say what to wait for"),
        ("web", "", "expected KIND/NAME"),
        ("svc/web", "", "the kinds are Deployment"),
        ("deploy/Web", "", "cannot be the name of a Deployment"),
        ("deploy/", "", "cannot be the name"),
        ("deploy/web -n a/b", "", "name of a namespace"),
        ("deploy/web --timeout -1", "", "such as 90s"),
        ("deploy/web --timeout nan", "", "such as 90s"),
        ("-f no-such.yaml", "", "cannot read no-such.yaml"),
        ("-f http://127.0.0.1/web.yaml", "", "URLs are not fetched"),
        ("-f -", "", "nothing to wait for"),
        ("-f -", "a: [", "standard input, line"),
        ("-f -", "replicas: 2", "object 1: it has no kind"),
        ("-f -", WEB.replace("name: web", "generateName: w-"), "no metadata.name"),
        ("-f -", WEB.replace("web", "123"), "put it in quotes"),
        ("-f -", WEB.replace("Deployment", "'Deployment '"), "kind 'Deployment '"),
        ("-f - -n other", WEB, "in shop, but -n says other"),
    ],
)
def test_bad_usage_exits_with_2_and_names_the_cause(arguments, stdin, cause, tmp_path):
    kubeconfig = ["--kubeconfig", str(tmp_path / "no-such-kubeconfig")]
    result = CliRunner().invoke(wait, [*kubeconfig, *arguments.split()], stdin)
    assert (result.exit_code, result.stdout) == (2, "")
    assert cause in result.stderr
