import importlib
import json
import pkgutil
import subprocess
import sys
from pathlib import Path

import informers.api
from informers import ObjectMeta, Resource, from_dict, resource_type, to_dict
from informers.api import apps_v1, authentication_v1, core_v1, discovery_v1, meta_v1
from informers.objects.builtin_kinds import BUILTIN_KINDS
from informers.objects.struct import fields_of
from informers.schema import curated
from informers.schema.builtin_types import generate
from scripts import generate as script
from tests.schema.server import collection, create, request, without_noise

POD = Path(__file__).parents[2] / "benchmarks/pod.json"
MODULES = [
    importlib.import_module(f"informers.api.{module.name}")
    for module in pkgutil.iter_modules(informers.api.__path__)
]
GENERATED = [
    cls
    for module in MODULES
    for name in module.__all__
    if (cls := getattr(module, name)).__module__ == module.__name__
]
TYPES = {cls: resource_type(cls) for cls in GENERATED if issubclass(cls, Resource)}
KINDS = {(each.api, each.kind): cls for cls, each in TYPES.items()}


def test_every_class_is_built_and_decoded_from_nothing():
    assert len(GENERATED) > 450
    for cls in GENERATED:
        assert from_dict(cls, {}) == cls()
        assert to_dict(cls()).keys() <= {"apiVersion", "kind", "metadata"}


def test_every_served_kind_has_a_class():
    for kind, where in BUILTIN_KINDS.items():
        found = TYPES[KINDS[kind]]
        assert (found.plural, found.namespaced) == where
    assert BUILTIN_KINDS["v1", "Endpoints"] == ("endpoints", True)
    assert BUILTIN_KINDS["v1", "Namespace"] == ("namespaces", False)


def test_curated_entries_name_real_fields():
    real = {(cls.__name__, field.wire_name) for cls in GENERATED for field in fields_of(cls)}
    assert (curated.EMPTY_WHEN_ABSENT | curated.SECRET | curated.RECURSIVE) - real == set()


def test_absent_reads_as_empty_only_where_it_means_nothing():
    pod, deployment = core_v1.Pod(), apps_v1.Deployment()
    assert (pod.status.phase, pod.spec.node_name, pod.spec.containers) == ("", "", ())
    assert deployment.status.ready_replicas == 0
    assert deployment.spec.template.metadata.labels == {}
    assert deployment.spec.replicas is None
    assert core_v1.Container().readiness_probe is None
    assert core_v1.Volume().empty_dir is None
    assert core_v1.SecurityContext().run_as_user is None
    assert discovery_v1.Endpoint().conditions.ready is None


def test_explicit_zeros_and_empty_structs_are_sent():
    volume = core_v1.Volume(name="", empty_dir=core_v1.EmptyDirVolumeSource())
    spec = core_v1.PodSpec(host_ipc=False, volumes=[volume])
    assert to_dict(spec) == {"hostIPC": False, "volumes": [{"name": "", "emptyDir": {}}]}


def test_credentials_stay_out_of_repr():
    auth = authentication_v1
    for holder in (
        core_v1.Secret(data={"a": "hunter2"}, string_data={"b": "hunter2"}),
        auth.TokenReview(spec=auth.TokenReviewSpec(token="hunter2")),
        auth.TokenRequest(status=auth.TokenRequestStatus(token="hunter2")),
    ):
        assert "hunter2" not in repr(holder)
        assert "hunter2" in json.dumps(to_dict(holder))


def test_shared_types_are_the_librarys_own():
    assert meta_v1.ObjectMeta is ObjectMeta


def test_a_module_loads_only_what_it_refers_to():
    code = (
        "import sys, informers.api.rbac_v1;"
        "print(*(name for name in sys.modules if name.startswith('informers.api.')))"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "informers.api.rbac_v1" in loaded
    assert "informers.api.core_v1" not in loaded


def test_a_recorded_pod_survives_a_round_trip():
    recorded = json.loads(POD.read_bytes())
    pod = from_dict(core_v1.Pod, recorded)
    assert pod.status.pod_ip == recorded["status"]["podIP"]
    assert to_dict(pod) == without_noise(recorded)


def test_everything_on_a_real_server_survives_a_round_trip(control_plane, namespace):
    port = core_v1.ServicePort(port=80, target_port="http")
    spec = core_v1.ServiceSpec(ports=[port])
    create(control_plane, namespace, core_v1.Service(metadata=ObjectMeta(name="web"), spec=spec))
    kinds_seen = set()
    for (api, kind), (plural, _) in BUILTIN_KINDS.items():
        if kind.endswith("Review") or kind in ("Binding", "ComponentStatus"):
            continue  # these are not stored
        path = f"/apis/{api}/{plural}" if "/" in api else f"/api/{api}/{plural}"
        if not control_plane._admin.answers(f"{path}?limit=1"):
            continue  # newer than the server under test
        for item in request(control_plane, "GET", f"{path}?limit=100")["items"]:
            item |= {"apiVersion": api, "kind": kind}
            again = to_dict(from_dict(KINDS[api, kind], item))
            assert without_noise(again) == without_noise(item)
            kinds_seen.add(kind)
    assert kinds_seen >= {"APIService", "ClusterRole", "FlowSchema", "Lease", "Service"}


def test_the_server_accepts_a_partial_object(control_plane, namespace):
    limits = core_v1.ResourceRequirements(limits={"cpu": "0.5"})
    container = core_v1.Container(name="web", image="web", resources=limits)
    template = core_v1.PodTemplateSpec(
        metadata=ObjectMeta(labels={"app": "web"}), spec=core_v1.PodSpec(containers=[container])
    )
    selector = meta_v1.LabelSelector(match_labels={"app": "web"})
    sent = apps_v1.Deployment(
        metadata=ObjectMeta(name="web"),
        spec=apps_v1.DeploymentSpec(replicas=0, selector=selector, template=template),
    )
    path = f"{collection(apps_v1.Deployment, namespace)}?fieldValidation=Strict"
    stored = from_dict(apps_v1.Deployment, request(control_plane, "POST", path, to_dict(sent)))
    assert stored.spec.replicas == 0
    assert stored.spec.strategy.rolling_update.max_surge == "25%"
    assert stored.spec.template.spec.containers[0].resources.limits == {"cpu": "500m"}


def test_the_types_have_every_field_that_the_server_describes(control_plane):
    paths = request(control_plane, "GET", "/openapi/v3")["paths"]
    ours = {f"apis/{api}" if "/" in api else f"api/{api}" for api, _ in BUILTIN_KINDS}
    documents = [request(control_plane, "GET", f"/openapi/v3/{p}") for p in paths.keys() & ours]
    served = json.loads(generate(documents)["schema/builtin_fields.json"])
    known = json.loads((script.PACKAGE / "schema/builtin_fields.json").read_bytes())
    assert len(served) > 300
    if request(control_plane, "GET", "/version")["minor"] < "34":  # some alpha fields have gone
        served = {cls: served[cls] for cls in served if cls.startswith(("apps", "rbac", "batch"))}
    assert [(c, name) for c in served for name in served[c].keys() - known.get(c, ())] == []


def test_what_came_after_the_test_server_is_there():
    assert KINDS.keys() >= {
        ("admissionregistration.k8s.io/v1", "MutatingAdmissionPolicy"),
        ("admissionregistration.k8s.io/v1", "MutatingAdmissionPolicyBinding"),
        ("certificates.k8s.io/v1", "ClusterTrustBundle"),
        ("certificates.k8s.io/v1", "PodCertificateRequest"),
        ("resource.k8s.io/v1", "DeviceTaintRule"),
        ("storagemigration.k8s.io/v1", "StorageVersionMigration"),
    }
    node = from_dict(core_v1.Node, {"status": {"declaredFeatures": ["a"]}})
    assert node.status.declared_features == ("a",)
