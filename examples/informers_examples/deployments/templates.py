"""Read and change a Pod template, which is kept as plain JSON."""

from collections.abc import Mapping, Sequence
from typing import Any

from informers import Struct, from_dict

from .api import Json

_LISTS = ("initContainers", "containers")
_POD_DEFAULTS = {
    "dnsPolicy": "ClusterFirst",
    "restartPolicy": "Always",
    "schedulerName": "default-scheduler",
    "securityContext": {},
    "terminationGracePeriodSeconds": 30,
}
_CONTAINER_DEFAULTS = {
    "capabilities": {},  # long obsolete, and still in exported manifests
    "resources": {},
    "terminationMessagePath": "/dev/termination-log",
    "terminationMessagePolicy": "File",
}


class _Named(Struct):
    name: str


class _Container(_Named):
    image: str = ""
    env: Sequence[_Named] = ()
    ports: Sequence[Json] = ()
    volume_mounts: Sequence[_Named] = ()


class _PodSpec(Struct):
    containers: Sequence[_Container] = ()
    init_containers: Sequence[_Container] = ()
    volumes: Sequence[_Named] = ()


class _Metadata(Struct):
    labels: Mapping[str, str] = {}
    annotations: Mapping[str, str] = {}


class PodTemplate(Struct):
    """The parts of a template that the reconcilers rely on."""

    metadata: _Metadata = _Metadata()
    spec: _PodSpec = _PodSpec()


def outline(template: Json) -> PodTemplate:
    """Raises `InvalidObject`. The other functions here take only templates that pass this."""
    return from_dict(PodTemplate, template)


def images_of(template: Json) -> dict[str, str]:
    """Each container's image by its name, init containers included. A blank one is empty."""
    spec = outline(template).spec
    return {each.name: each.image.strip() for each in (*spec.init_containers, *spec.containers)}


def container_named(template: Json, name: str) -> Json:
    """A container or init container that the template is known to have."""
    containers: list[Json] = [each for at in _LISTS for each in template["spec"].get(at) or ()]
    return next(each for each in containers if each["name"] == name)


def with_images(template: Json, images: Mapping[str, str]) -> Json:
    """The template with these images, by container name."""
    spec = dict(template["spec"])
    for field in filter(spec.get, _LISTS):
        spec[field] = [
            {**each, "image": images[each["name"]]} if each["name"] in images else each
            for each in spec[field]
        ]
    return {**template, "spec": spec}


def same_template(one: Json, other: Json) -> bool:
    """Ignores the usual defaults, which OpenShift spells out in what it stores and we do not."""
    return _canonical(one) == _canonical(other)


def _canonical(template: Json) -> Json:
    template = _without_nulls(template)
    spec = _without(template.get("spec", {}), _POD_DEFAULTS)
    for field in filter(spec.get, _LISTS):
        spec[field] = [_canonical_container(each) for each in spec[field]]
    metadata = _without(template.get("metadata", {}), {"labels": {}, "annotations": {}})
    return {"metadata": metadata, "spec": spec}


def _canonical_container(container: Json) -> Json:
    last_part = container.get("image", "").rpartition("/")[2]
    floating = ":" not in last_part or last_part.partition("@")[0].endswith(":latest")
    policy = {"imagePullPolicy": "Always" if floating else "IfNotPresent"}
    ports = [_without(port, {"protocol": "TCP"}) for port in container.get("ports", ())]
    return _without(container, _CONTAINER_DEFAULTS | policy) | {"ports": ports}


def _without(fields: Json, defaults: Json) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if defaults.get(name) != value}


def _without_nulls(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {k: _without_nulls(v) for k, v in value.items() if v not in (None, [])}
    return [_without_nulls(each) for each in value] if isinstance(value, list) else value
