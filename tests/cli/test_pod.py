"""What `informers manifests` adds to the Pod, and the Helm chart of it all."""

import shutil
import subprocess

import pytest
import yaml
from click.testing import CliRunner

from informers import to_dict
from informers.api.core_v1 import Namespace, Secret
from tests.cli import tenants
from tests.support import Widget, main, manifests

SHOP = ["tests.manager.shop:setup", "--name=shop", "--image=shop:1"]
AWKWARD = '{{ fail "ran" }} {{{ }} <no value> $(HOME) \'é\U0001f600\n---\n# \x85'
EXTRAS = [
    *("--env", f"NOTE={AWKWARD}", "--env=COUNT=1", "--env-from=configmap/shop"),
    *("--requests=cpu=0.5", "--limits=memory=64Mi,cpu=2"),
    *("--volume=/tmp=emptydir", "--volume=/etc/tls=secret/tls", "--volume=/data=pvc/data"),
]


def invoke(*arguments):
    return CliRunner().invoke(main, ["manifests", *map(str, arguments)], catch_exceptions=False)


def reads_secrets_in_a_fixed_namespace(manager):
    manager.crd(Widget)
    manager.informer(Secret, namespace="vault")


async def test_the_server_accepts_the_extras(cluster, namespace):
    deployment = manifests(*SHOP, "-n", namespace, *EXTRAS, "--run-as-user=1000")[-1]
    pod = to_dict(await cluster.create(deployment))["spec"]["template"]["spec"]
    (container,) = pod["containers"]
    assert container["env"] == [
        {"name": "NOTE", "value": AWKWARD.replace("$", "$$")},
        {"name": "COUNT", "value": "1"},
    ]
    assert container["envFrom"] == [{"configMapRef": {"name": "shop"}}]
    assert container["resources"] == {
        "requests": {"cpu": "500m", "memory": "64Mi"},
        "limits": {"cpu": "2", "memory": "64Mi"},
    }
    volumes = {each.pop("name"): each for each in pod["volumes"]}
    assert {each["mountPath"]: volumes[each["name"]] for each in container["volumeMounts"]} == {
        "/tmp": {"emptyDir": {}},
        "/etc/tls": {"secret": {"secretName": "tls", "defaultMode": 0o644}},
        "/data": {"persistentVolumeClaim": {"claimName": "data"}},
    }
    assert pod["securityContext"]["fsGroup"] == pod["securityContext"]["runAsUser"] == 1000


async def test_the_pod_is_restricted_and_leaves_its_ids_to_the_platform(cluster, namespace):
    enforce = {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}
    await cluster.patch(await cluster.get(Namespace, namespace), enforce, if_unchanged=False)
    spec = manifests(*SHOP, "-n", namespace, *EXTRAS)[-1]["spec"]["template"]["spec"]
    metadata = {"name": "shop", "namespace": namespace}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
    stored = (await cluster.create(pod))["spec"]
    assert stored["securityContext"].keys() == {"runAsNonRoot", "seccompProfile"}
    assert "runAsUser" not in stored["containers"][0]["securityContext"]
    assert "--run-as-user" in invoke(*SHOP, "--volume=/data=pvc/data").stderr
    assert invoke(*SHOP, "--run-as-user=0").exit_code == 2


def test_setup_sees_the_pods_variables_but_a_secret_is_refused():
    manifests("tests.cli.tenants:setup", "--image=a", "--env=POOL_SIZE=8")
    assert tenants.received[-1].pool_size == 8
    result = invoke("tests.cli.tenants:setup", "--image=a", "--env=DATABASE_URL=s3cr3t")
    assert (result.exit_code, "s3cr3t" in result.output) == (1, False)
    assert "$DATABASE_URL is secret" in result.stderr


@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        ("--env=NOTE", "write --env NAME=VALUE"),
        ("--env-from=shop", "none of secret/NAME, configmap/NAME"),
        ("--env-from=secret/Shop", "not the name of an object"),
        ("--limits=memory=1GB", "'1GB' is not a quantity"),
        ("--limits=mem=1Gi", "'mem' is no resource"),
        ("--requests=cpu=-1", "below zero"),
        ("--requests=cpu=2 --limits=cpu=1", "above its limit"),
        ("--volume=data=emptydir", "write PATH=SOURCE"),
        ("--volume=/a=emptydir --volume=/a/=emptydir", "names /a twice"),
        ("--volume=/a=hostpath/x", "pvc/NAME, emptydir"),
        ("--image= --env=A=b", "--env is for the Deployment"),
        ("--image= --helm=unwritten", "--helm is for the Deployment"),
        ("-- --reload", "leave out --reload"),
    ],
)
def test_a_bad_flag_is_explained(flags, advice):
    result = invoke(*SHOP, *flags.split())
    assert (result.exit_code, result.stdout) == (1, "")
    assert advice in result.stderr


def test_a_chart_overwrites_nothing(tmp_path):
    (tmp_path / "values.yaml").write_text("mine")
    result = invoke(*SHOP, "--helm", tmp_path)
    assert (result.exit_code, "is not empty" in result.stderr) == (1, True)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"values.yaml": "mine"}


@pytest.fixture
def helm(tmp_path, control_plane):
    if not (program := shutil.which("helm")):
        pytest.skip("helm is not installed; conda-forge has it as kubernetes-helm")

    def run(*arguments):
        command = [program, "--kubeconfig", control_plane.kubeconfig, *arguments]
        result = subprocess.run(command, env={"HOME": str(tmp_path)}, capture_output=True)
        assert result.returncode == 0, (result.stdout + result.stderr).decode()
        return result.stdout

    return run


def guards_a_built_in_kind(manager):
    async def check(request):
        pass

    manager.validator(Secret, check)


def by_identity(documents):
    found = {}
    for each in documents:
        metadata = each["metadata"]
        found[each["kind"], metadata.get("namespace"), metadata["name"]] = each
    return found


@pytest.mark.parametrize(
    ("arguments", "fixed"),
    [
        ([*SHOP, *EXTRAS, "--shards=4"], False),
        ([*SHOP, "--namespace-selector=team=a", "--install-in=ops"], True),
        (["tests.cli.tenants:setup", "--image={{ a }}", f"--zones={AWKWARD}"], False),
        (["informers_examples.deployments:setup", "--image=a"], False),
        (["informers_examples.gateway:setup", "--image=a"], False),
        (["informers_examples.cronjob:setup", "--image=a"], False),
        (["tests.cli.test_pod:guards_a_built_in_kind", "--image=a"], False),
    ],
    ids=["extras", "fixed", "settings", "deployments", "gateway", "versions", "built-in"],
)
def test_the_chart_passes_lint_and_renders_the_printed_objects(helm, tmp_path, arguments, fixed):
    chart = tmp_path / "chart"
    assert manifests(*arguments, "--helm", str(chart)) == []
    helm("lint", "--strict", chart)
    rendered = by_identity(yaml.safe_load_all(helm("template", chart, "--namespace=123")))
    printed = by_identity(manifests(*arguments, *([] if fixed else ["--install-in=123"])))
    for (kind, _, _), each in printed.items():
        if kind == "CustomResourceDefinition":
            each["metadata"].setdefault("annotations", {})["helm.sh/resource-policy"] = "keep"
    assert rendered == printed


def test_two_roles_never_overwrite_each_other(helm, tmp_path):
    manifests(f"{__name__}:reads_secrets_in_a_fixed_namespace", "--image=a", f"--helm={tmp_path}/c")
    with pytest.raises(AssertionError, match="write the chart with --install-in vault"):
        helm("template", tmp_path / "c", "--namespace=vault")


KIND = """
from informers import Resource
class Charted(Resource, api="charts.example.com/v1"):
    size: int = 0
def setup(manager):
    manager.crd(Charted)
    manager.informer(Charted)
"""


def test_a_release_takes_values_and_leaves_its_crd(
    helm, tmp_path, control_plane, namespace, monkeypatch
):
    def get(what):
        command = [control_plane.kubectl, "--kubeconfig", control_plane.kubeconfig, "get", what]
        return yaml.safe_load(subprocess.check_output([*command, "-n", namespace, "-o", "yaml"]))

    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "charted.py").write_text(KIND)
    manifests("charted:setup", "--image=a:1", f"--helm={tmp_path}/c")
    values = "--set=image=a:2,replicas=0,nodeSelector.disk=ssd,resources.limits.memory=1Gi"
    helm("install", "charted", tmp_path / "c", "--namespace", namespace, values)
    spec = get("deployment/charted")["spec"]
    (container,) = spec["template"]["spec"]["containers"]
    assert (spec["replicas"], spec["template"]["spec"]["nodeSelector"]) == (0, {"disk": "ssd"})
    assert (container["image"], container["resources"]["limits"]) == ("a:2", {"memory": "1Gi"})
    helm("uninstall", "charted", "--namespace", namespace)
    assert "deletionTimestamp" not in get("crd/charteds.charts.example.com")["metadata"]
