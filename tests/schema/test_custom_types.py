import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import pytest

from informers.api.batch_v1 import JobTemplateSpec
from informers.api.core_v1 import Container, PodSpec, ResourceRequirements
from informers.errors import InformersError
from informers.objects import Condition, Resource, ResourceType, from_dict, resource_type, to_dict
from informers.schema.crd import crd_for
from informers.schema.custom_types import source_for
from informers.schema.documents import read_documents
from informers.schema.names import snake_case
from tests.schema.server import without_noise

ROOT = Path(__file__).parents[2]
GATEWAY = ROOT.parent / "shared/data/gateway-api"
needs_gateway = pytest.mark.skipif(not GATEWAY.exists(), reason=f"{GATEWAY} is missing")
TEXT = {"type": "string"}
AWKWARD_NAMES = [
    *("class", "None", "str", "field", "l", "self", "mro", "__class__", "__init__", "_private"),
    *("fooBar", "foo-bar", "foo_bar", "FooBar", "2fa", "a1b", "x2Y", "", "-", "$ref", "a.b/c"),
    *("größe", "名前", "\u202e", "😀", "it's", "'); exit(1) #", "{exit(1)}", "long" * 40),
]
IMPOSSIBLE_NAMES = ['"""\nexit(1)\n"""', "back\\", "\r# type: ignore", "\ud800"]


def struct(properties, **more):
    return {"type": "object", "properties": properties, **more}


KEEP = {"x-kubernetes-preserve-unknown-fields": True}
NULLABLE = {"nullable": True}
QUANTITIES = {"type": "object", "additionalProperties": {"x-kubernetes-int-or-string": True}}
RESOURCES = struct({"limits": QUANTITIES, "requests": QUANTITIES})
OPEN_SPEC = {
    "plugin": struct({"name": TEXT}, **KEEP),
    "options": struct({"name": TEXT}, additionalProperties=True),
    "steps": {"type": "array", "items": struct({"name": TEXT}), **KEEP},
    "child": struct(
        {"metadata": struct({"name": TEXT})}, **{"x-kubernetes-embedded-resource": True}
    ),
    "resources": RESOURCES,
    "budget": struct(RESOURCES["properties"] | {"currency": TEXT}),
    "verdict": struct(
        dict.fromkeys(("type", "status", "reason", "message", "lastTransitionTime"), TEXT)
        | {"observedGeneration": {"type": "integer"}}
    ),
    "retries": {"type": "integer", "default": 3, **NULLABLE},
    "zones": {"type": "array", "items": TEXT, "default": ["a"], **NULLABLE},
    "owner": struct({"name": TEXT}, **NULLABLE),
    "port": {"x-kubernetes-int-or-string": True, **NULLABLE},
    "token": KEEP | NULLABLE,
}
OPEN = struct({"spec": struct(OPEN_SPEC, required=["owner", "port", "token"])}, **KEEP)


def crd(schema, kind="Thing", group="example.com"):
    versions = [
        {"name": "v1alpha1", "served": True, "schema": {"openAPIV3Schema": struct({})}},
        {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}},
    ]
    names = {"kind": kind, "plural": "things"}
    spec = {"group": group, "names": names, "scope": "Cluster", "versions": versions}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "spec": spec,
    }


def hostile_source():
    nested = {name: struct({name: TEXT}) for name in AWKWARD_NAMES}
    spec = nested | dict.fromkeys(IMPOSSIBLE_NAMES, TEXT)
    spec["quoted"] = TEXT | {"default": '"\'\\\n"""; exit(1)'}
    spec["mistyped"] = {"type": "integer", "default": "exit(1)"}
    root = struct({"spec": struct(spec), "key": TEXT, "api_version": TEXT}, description='"""')
    return source_for([crd(root, kind="odd-kind"), crd(struct({}), kind="Resource")])


def gateway_source():
    files = sorted(GATEWAY.glob("crds/*.yaml"))
    return source_for(document for file in files for document in read_documents(file))


@pytest.fixture
def load(tmp_path, monkeypatch):
    def load(source):
        path = tmp_path / "generated.py"
        path.write_text(source, encoding="ascii")
        spec = importlib.util.spec_from_file_location("generated", path)
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, "generated", module)
        spec.loader.exec_module(module)
        return module

    return load


def test_acronyms_are_single_words():
    wire = "podIP clusterIPs hostIPC insecureSkipTLSVerify openAPIV3Schema useIPv6 s3URL sha256"
    assert " ".join(map(snake_case, wire.split())) == (
        "pod_ip cluster_ips host_ipc insecure_skip_tls_verify openapi_v3_schema use_ipv6 s3_url "
        "sha256"
    )


def test_defaults_follow_the_schema_and_nothing_is_required(load):
    properties = {
        "image": TEXT,
        "note": TEXT,
        "weight": {"type": "integer", "default": 1},
        "port": {"x-kubernetes-int-or-string": True},
        "probe": struct({"path": TEXT}),
        "holes": {"type": "array", "items": TEXT | {"nullable": True}},
        "free": {"x-kubernetes-preserve-unknown-fields": True},
    }
    thing = load(source_for([crd(struct({"spec": struct(properties, required=["image"])}))])).Thing
    assert resource_type(thing) == ResourceType(
        api="example.com/v1", kind="Thing", plural="things", namespaced=False
    )
    spec = from_dict(thing, {}).spec
    assert (spec.image, spec.note, spec.weight, spec.probe, spec.holes) == ("", None, 1, None, ())
    full = {"port": "http", "probe": {}, "holes": ["a", None], "free": [{"a": 1}], "weight": 0}
    assert to_dict(from_dict(thing, {"spec": full}).spec) == full


def test_a_schemaless_kind_keeps_its_spec(load):
    thing = load(source_for([crd({"x-kubernetes-preserve-unknown-fields": True})])).Thing
    assert from_dict(thing, {"spec": {"a": [1]}}).spec == {"a": [1]}


def test_nothing_that_the_server_keeps_is_lost(load):
    extra = {"name": "a", "more": [1]}
    spec = {"plugin": extra, "options": extra, "steps": [extra], "verdict": {"reason": "None"}}
    spec |= {"child": {"kind": "A", "metadata": {"labels": {"a": "b"}}}}
    spec |= {"resources": {"limits": {"cpu": 2}}, "budget": {"currency": "EUR"}}
    spec |= dict.fromkeys(("retries", "zones", "owner", "port", "token"))
    body = {"metadata": {"name": "a"}, "spec": spec, "content": 1, "history": [extra]}

    thing = from_dict(load(source_for([crd(OPEN)])).Thing, body)

    assert to_dict(thing) == {"apiVersion": "example.com/v1", "kind": "Thing", **body}
    assert (thing.spec.budget.currency, thing["history"]) == ("EUR", [extra])
    assert type(thing.spec.resources) is ResourceRequirements


def test_built_in_classes_are_reused_as_far_as_they_fit(load):
    class Run(Resource, api="example.com/v1"):
        spec: JobTemplateSpec

    def pod_spec_class(definition):
        run = from_dict(load(source_for([definition])).Run, {"spec": {"spec": job}})
        assert type(run.spec.spec.template.spec.containers[0]) is Container
        return type(run.spec.spec.template.spec)

    job, definition = {"template": {"spec": {"containers": [{"name": "a"}]}}}, crd_for(Run)
    pod_spec = definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    for name in ("spec", "spec", "template", "spec"):
        pod_spec = pod_spec["properties"][name]
    assert source_for([definition]).count("\nclass ") == 1

    del pod_spec["properties"]["hostUsers"]  # as in an older Kubernetes
    assert pod_spec_class(definition) is PodSpec
    pod_spec["properties"]["novelty"] = TEXT  # as in a newer one
    assert pod_spec_class(definition)(novelty="a").novelty == "a"


def test_the_order_of_properties_does_not_matter():
    one, other = (
        crd(struct(dict.fromkeys(names, TEXT))) for names in (["a-b", "aB"], ["aB", "a-b"])
    )
    assert source_for([one]) == source_for([other])


def test_another_version_can_be_chosen(load):
    module = load(source_for([crd(struct({}))], "v1alpha1"))
    assert resource_type(module.Thing).version == "v1alpha1"


def test_hostile_names_stay_text(load):
    source = hostile_source()
    thing = load(source).OddKind
    body = {"spec": {name: {name: name} for name in AWKWARD_NAMES}, "key": "a", "api_version": "b"}
    decoded = from_dict(thing, body)
    assert to_dict(decoded).items() >= body.items()
    assert to_dict(decoded)["kind"] == "odd-kind"
    assert (decoded.spec.quoted, decoded.spec.mistyped) == ('"\'\\\n"""; exit(1)', None)
    assert source.count("# Left out") == len(IMPOSSIBLE_NAMES)


def nested(depth):
    return struct({"a": nested(depth - 1)}) if depth else TEXT


@pytest.mark.parametrize(
    ("broken", "version", "complaint"),
    [
        ({"kind": "CustomResourceDefinition"}, None, "'spec' is missing"),
        (crd(struct(["a"])), None, "not a valid CustomResourceDefinition"),
        (crd(TEXT) | {"apiVersion": "apiextensions.k8s.io/v1beta1"}, None, "must be converted"),
        (crd(TEXT), "v2", r"no version 'v2'; it has \['v1alpha1', 'v1'\]"),
        (crd(TEXT, group="example.com."), None, "not a valid group"),
        (crd(TEXT, kind='A"):\n exit(1) #'), None, "not a valid kind"),
        (crd(nested(70)), None, "too large"),
    ],
)
def test_a_bad_crd_is_explained(broken, version, complaint):
    with pytest.raises(InformersError, match=complaint):
        source_for([broken], version)


@needs_gateway
def test_gateway_classes_decode_the_conformance_manifests(load):
    module = load(gateway_source())
    assert module.Condition is Condition
    seen = set()
    for file in GATEWAY.glob("conformance/**/*.yaml"):
        for manifest in read_documents(file):
            if manifest["apiVersion"].startswith("gateway.networking.k8s.io/"):
                decoded = from_dict(getattr(module, manifest["kind"]), manifest)
                assert to_dict(decoded)["spec"] == without_noise(manifest["spec"])
                seen.add(manifest["kind"])
    assert seen >= {"Gateway", "HTTPRoute", "ReferenceGrant"}


@needs_gateway
def test_the_output_passes_the_linters(tmp_path):
    files = [tmp_path / "gateway.py", tmp_path / "hostile.py", tmp_path / "open.py"]
    sources = (gateway_source(), hostile_source(), source_for([crd(OPEN)]))
    for file, source in zip(files, sources, strict=True):
        file.write_text(source)
    # Only the object model is followed: checking the whole library again would take much longer.
    (tmp_path / "mypy.ini").write_text(
        f"[mypy]\nfollow_imports = skip\ncache_dir = {os.devnull}\n"
        "[mypy-informers,informers.objects.*,informers.api.*]\nfollow_imports = silent\n"
    )
    config = ["--config", ROOT / "pyproject.toml"]
    for command in (
        ["ruff", "check", *config],
        ["ruff", "format", "--diff", *config],
        ["ruff", "check", "--isolated"],
        ["ruff", "format", "--diff", "--isolated"],
        ["mypy", "--strict", "--config-file", tmp_path / "mypy.ini"],
    ):
        run = [sys.executable, "-m", *command, *files]
        result = subprocess.run(run, cwd=ROOT, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
