"""Take out the fields that kubectl would refuse, and those that belong to another cluster."""

import functools
from collections.abc import Sequence
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

import msgspec

from informers.api.core_v1 import PodTemplateSpec

from ..api import DeploymentConfigSpec
from .kinds import CLASSES
from .notes import Object, Say
from .routes import Route

_SET_BY_THE_SERVER = (
    "uid", "resourceVersion", "selfLink", "generation", "creationTimestamp", "managedFields",
    "deletionTimestamp", "deletionGracePeriodSeconds", "ownerReferences",
)  # fmt: skip


def cleaned(obj: Object, say: Say) -> Object:
    obj = _unexported(obj, say)
    kind = (obj["apiVersion"], obj["kind"])
    if cls := Route if kind == ("route.openshift.io/v1", "Route") else CLASSES.get(kind):
        head = {"apiVersion": obj.pop("apiVersion"), "kind": obj.pop("kind")}
        return head | dict(_known(obj, cls, "", say))
    return obj


def _unexported(obj: Object, say: Say) -> Object:
    """An owner's UID from another cluster would have the object collected as garbage."""
    metadata, spec = obj.get("metadata") or {}, obj.get("spec", {})
    exported = metadata.get("uid") or metadata.get("creationTimestamp")
    gone = [f"metadata.{name}" for name in _SET_BY_THE_SERVER if metadata.pop(name, None)]
    if obj.pop("status", None):
        gone.append("status")
    has_address = isinstance(spec, dict) and spec.get("clusterIP") != "None"
    if exported and obj["kind"] == "Service" and has_address:
        gone += [f"spec.{name}" for name in ("clusterIP", "clusterIPs") if spec.pop(name, None)]
    if gone:
        say(f"left out, since a cluster sets its own: {', '.join(gone)}")
    return obj


def _known(value: Any, expected: Any, path: str, say: Say) -> Any:
    while get_origin(expected) in (Union, UnionType, Annotated):
        expected = get_args(expected)[0]
    if isinstance(value, list) and get_origin(expected) in (Sequence, tuple):
        item = get_args(expected)[0]
        return [_known(each, item, f"{path}[{at}]", say) for at, each in enumerate(value)]
    if not isinstance(value, dict) or not (fields := _fields_of(expected)):
        return value
    kept = {}
    for name, inner in value.items():
        place = f"{path}.{name}".removeprefix(".")
        if name in fields:
            kept[name] = _known(inner, fields[name], place, say)
        else:
            say(f"{place} is left out: there is no such field")
    return kept


@functools.cache
def _fields_of(cls: Any) -> dict[str, Any]:
    if not (isinstance(cls, type) and issubclass(cls, msgspec.Struct)):
        return {}
    fields = {each.encode_name: each.type for each in msgspec.structs.fields(cls)}
    if cls is DeploymentConfigSpec:
        fields["template"] = PodTemplateSpec  # It is stored as it is, and Pods are made from it.
    return fields
