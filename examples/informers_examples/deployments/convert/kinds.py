"""Give an object the apiVersion that serves its kind today, and the shape that goes with it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from informers import Resource, Struct, from_dict, resource_type
from informers.api import (
    apps_v1,
    autoscaling_v1,
    autoscaling_v2,
    batch_v1,
    core_v1,
    networking_v1,
    policy_v1,
    rbac_v1,
    scheduling_v1,
    storage_v1,
)

from ..api import DeploymentConfig
from ..image_api import ImageStream
from .notes import NoEquivalent, Object, Say

_MODULES = (
    core_v1, apps_v1, autoscaling_v1, autoscaling_v2, batch_v1, networking_v1, policy_v1, rbac_v1,
    scheduling_v1, storage_v1,
)  # fmt: skip
_BUILT_IN = (getattr(module, name) for module in _MODULES for name in module.__all__)
CLASSES: dict[tuple[str, str], type[Resource]] = {
    (resource_type(cls).api, resource_type(cls).kind): cls
    for cls in (DeploymentConfig, ImageStream, *_BUILT_IN)
    if issubclass(cls, Resource)
}

_RBAC = "rbac.authorization.k8s.io"
_ROLES = ("Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding")
_WORKLOADS = ("DaemonSet", "Deployment", "ReplicaSet", "StatefulSet")
_MOVES: list[tuple[Sequence[str], Sequence[str], str]] = [
    (["DeploymentConfig"], ["v1"], "apps.openshift.io/v1"),
    (["ImageStream"], ["v1"], "image.openshift.io/v1"),
    (["Route"], ["v1"], "route.openshift.io/v1"),
    (_ROLES, ["v1", "authorization.openshift.io/v1", f"{_RBAC}/v1beta1"], f"{_RBAC}/v1"),
    (_WORKLOADS, ["extensions/v1beta1", "apps/v1beta1", "apps/v1beta2"], "apps/v1"),
    (["CronJob"], ["batch/v1beta1", "batch/v2alpha1"], "batch/v1"),
    (["HorizontalPodAutoscaler"], ["autoscaling/v2beta2"], "autoscaling/v2"),
    (["NetworkPolicy"], ["extensions/v1beta1"], "networking.k8s.io/v1"),
    (["PodDisruptionBudget"], ["policy/v1beta1"], "policy/v1"),
]
_MOVED = {(old, kind): new for kinds, olds, new in _MOVES for kind in kinds for old in olds}
_KNOWN_GROUPS = {api.rpartition("/")[0] for api, _ in CLASSES} | {"extensions"}
_NO_BUILDS = "nothing builds images here: build elsewhere, and publish with `deployments tag`"
_REASONS = {
    "Build": _NO_BUILDS,
    "BuildConfig": _NO_BUILDS,
    "ImageStreamTag": "a tag is an entry in its ImageStream: add it with `deployments tag`",
    "Project": "create a Namespace in its place",
    "Template": "Kubernetes stores no Templates: convert it from a file of its own",
}
_ACTED_ON = (
    "alpha.image.policy.openshift.io/",
    "haproxy.router.openshift.io/",
    "image.openshift.io/triggers",
    "router.openshift.io/",
    "service.alpha.openshift.io/serving-cert",
    "service.alpha.openshift.io/inject-cabundle",
    "service.beta.openshift.io/",
    "serviceaccounts.openshift.io/",
)


class _Reference(Struct):
    name: str
    kind: str = ""
    namespace: str = ""


class _Binding(Struct):
    role_ref: _Reference
    subjects: Sequence[_Reference] | None = None
    user_names: Sequence[str] | None = None
    group_names: Sequence[str] | None = None


def current(obj: Object, say: Say) -> Object:
    """Raises `NoEquivalent`. Another project's custom resource stays as it is."""
    kind, written = obj["kind"], obj.get("apiVersion") or "v1"
    api = _MOVED.get((written, kind), written)
    obj = {"apiVersion": api, **obj} | {"apiVersion": api}
    group = api.rpartition("/")[0]
    if (api, kind) not in CLASSES and (api, kind) != ("route.openshift.io/v1", "Route"):
        if group in _KNOWN_GROUPS or group.endswith(".openshift.io"):
            raise NoEquivalent(_REASONS.get(kind, f"Kubernetes serves no {kind} in {written}"))
        return obj
    if api != written and kind in _ROLES and not written.startswith(_RBAC):
        return _binding(obj) if kind.endswith("Binding") else _role(obj)
    if api != written and kind in _WORKLOADS:
        _add_selector(obj)
    target = _at(obj, "spec", "scaleTargetRef")
    if target.get("kind") == "DeploymentConfig":
        target["apiVersion"] = "apps.openshift.io/v1"
    if kind == "DeploymentConfig":
        _fold_tags(obj)
    for remark in _without_effect(obj):
        say(remark)
    return obj


def _at(value: Any, *path: str) -> Object:
    """The mapping at a path, or an empty one. kubectl explains a value of the wrong type."""
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def _each(value: Object, name: str) -> list[Object]:
    found = value.get(name)
    return [each for each in found if isinstance(each, dict)] if isinstance(found, list) else []


def _role(obj: Object) -> Object:
    for rule in _each(obj, "rules"):
        if rule.get("resources") and not rule.get("apiGroups"):
            rule["apiGroups"] = [""]
    return obj


def _binding(obj: Object) -> Object:
    """OpenShift's names, where it has any, take the place of its subjects."""
    binding = from_dict(_Binding, obj)
    subjects = [_user(name) for name in binding.user_names or ()]
    subjects += [_Reference(kind="Group", name=name) for name in binding.group_names or ()]
    role = binding.role_ref
    kind = role.kind or ("Role" if role.namespace else "ClusterRole")
    return {k: v for k, v in obj.items() if k not in ("userNames", "groupNames")} | {
        "roleRef": {"apiGroup": _RBAC, "kind": kind, "name": role.name},
        "subjects": [_subject(each) for each in subjects or binding.subjects or ()],
    }


def _user(name: str) -> _Reference:
    match name.split(":"):
        case ["system", "serviceaccount", namespace, account]:
            return _Reference(kind="ServiceAccount", name=account, namespace=namespace)
    return _Reference(kind="User", name=name)


def _subject(subject: _Reference) -> Mapping[str, str]:
    namespace = {"namespace": subject.namespace} if subject.namespace else {}
    return {"kind": subject.kind.removeprefix("System"), "name": subject.name, **namespace}


def _add_selector(obj: Object) -> None:
    """The beta versions took the template's labels for a selector."""
    spec = _at(obj, "spec")
    if not spec.get("selector"):
        spec["selector"] = {"matchLabels": _at(spec, "template", "metadata", "labels")}


def _fold_tags(obj: Object) -> None:
    """The oldest triggers have the tag in a field of its own."""
    for trigger in _each(_at(obj, "spec"), "triggers"):
        source = _at(trigger, "imageChangeParams", "from")
        untagged = "name" in source and ":" not in str(source["name"])
        if untagged and (tag := trigger["imageChangeParams"].pop("tag", None)):
            source.update(kind="ImageStreamTag", name=f"{source['name']}:{tag}")


def _without_effect(obj: Object) -> Iterator[str]:
    spec, strategy = _at(obj, "spec"), _at(obj, "spec", "strategy")
    if obj["kind"] == "DeploymentConfig":
        if strategy.get("type") == "Custom":
            yield "it will not roll out: the Custom strategy needs deployer Pods"
        if strategy.get("resources"):
            yield "spec.strategy.resources has no effect: there are no deployer Pods"
    if obj["kind"] == "ImageStream":
        if _at(spec, "lookupPolicy").get("local"):
            yield "spec.lookupPolicy has no effect: Pods must name their images in full"
        if spec.get("dockerImageRepository"):
            yield "spec.dockerImageRepository imports no tags: list them in spec.tags"
    for name in _at(obj, "metadata", "annotations"):
        if name.startswith(_ACTED_ON):
            yield f"the annotation {name} has no effect: only OpenShift acts on it"
