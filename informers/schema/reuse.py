"""Recognises the library's own classes in a CRD, into which Go's tools copy their schemas."""

import importlib
from collections import abc
from collections.abc import Iterator, Mapping
from functools import cache
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin

from informers.objects import Condition, LabelSelector, ObjectMeta, Struct
from informers.objects.struct import FieldInfo, fields_of
from informers.schema.declared import as_declared, json_types
from informers.schema.keywords import EMBEDDED, PRESERVE

# What CRDs commonly embed. A smaller class, such as a name and a key, would match by accident.
_CANDIDATES = {
    "apps_v1": "DaemonSetSpec DeploymentSpec DeploymentStrategy StatefulSetSpec",
    "batch_v1": "JobSpec JobTemplateSpec",
    "core_v1": """
        Affinity Container ContainerPort EnvFromSource EnvVar EphemeralContainer Lifecycle
        NodeAffinity PersistentVolumeClaimSpec PersistentVolumeClaimTemplate PodAffinity
        PodDNSConfig PodSecurityContext PodSpec PodTemplateSpec Probe ResourceRequirements
        SecurityContext ServicePort ServiceSpec Toleration TopologySpreadConstraint Volume
        VolumeMount
    """,
}
API_MODULES = tuple(_CANDIDATES)
_JSON_TYPES = {
    str: {"string"},
    bool: {"boolean"},
    int: {"integer"},
    float: {"integer", "number"},
}


def library_class_for(schema: Mapping[str, Any]) -> str | None:
    """The name, as source, of a class that reads and writes back all that `schema` can hold.

    The schema may come from an older Kubernetes, so it may lack some of the class's fields.
    """
    matches = [cls for cls in _candidates() if _resembles(schema, cls) and _holds(cls, schema)]
    if not matches:
        return None
    cls = min(matches, key=lambda each: len(fields_of(each)))
    package, _, module = cls.__module__.rpartition(".")
    return f"{module}.{cls.__name__}" if package == "informers.api" else cls.__name__


@cache
def _candidates() -> list[type[Struct]]:
    classes: list[type[Struct]] = [Condition, LabelSelector]
    for name, members in _CANDIDATES.items():
        module = importlib.import_module(f"informers.api.{name}")
        classes += (getattr(module, member) for member in members.split())
    return classes


def _resembles(schema: Mapping[str, Any], cls: type[Struct]) -> bool:
    """Whether the schema has two thirds of the class's fields, and its `spec` does too."""
    properties = schema.get("properties", {})
    fields = {field.wire_name: field.type for field in fields_of(cls)}
    if 3 * len(fields.keys() & properties.keys()) < 2 * len(fields):
        return False
    return "spec" not in fields or _resembles(properties["spec"], next(_members(fields["spec"])))


def _holds(annotation: Any, schema: Any, *, is_quantity: bool = False) -> bool:
    """Whether a value of this type loses nothing that `schema` keeps."""
    if annotation is Any:
        return True
    if not isinstance(schema, Mapping):
        return False
    types, members = json_types(as_declared(schema)), list(_members(annotation))
    if all(member in _JSON_TYPES for member in members):
        members += [float] * is_quantity
        return types <= {name for member in members for name in _JSON_TYPES[member]}
    origin, arguments = get_origin(members[0]), get_args(members[0])
    if origin is abc.Mapping and arguments[1] is Any:
        return types == {"object"}
    if schema.get(PRESERVE) or schema.get(EMBEDDED):
        return False
    if origin is abc.Sequence:
        return types == {"array"} and _holds_member(arguments[0], schema.get("items"), is_quantity)
    if origin is abc.Mapping:
        values = schema.get("additionalProperties")
        return types == {"object"} and _holds_member(arguments[1], values, is_quantity)
    return types == {"object"} and _holds_struct(members[0], schema)


def _holds_member(annotation: Any, schema: Any, is_quantity: bool) -> bool:
    return _holds(annotation, schema, is_quantity=is_quantity) and (
        annotation is Any or not schema.get("nullable")
    )


def _holds_struct(cls: type[Struct], schema: Mapping[str, Any]) -> bool:
    fields = {field.wire_name: field for field in fields_of(cls)}
    properties, required = schema.get("properties", {}), schema.get("required") or ()
    return (
        not schema.get("additionalProperties")
        and all(name in required for name, field in fields.items() if field.required)
        and all(
            name in fields and _holds_field(fields[name], child, name in required)
            for name, child in properties.items()
        )
    )


def _holds_field(field: FieldInfo, schema: Mapping[str, Any], required: bool) -> bool:
    """The library's classes drop a null, which is right only if absence means the same."""
    if schema.get("nullable") and (required or "default" in schema or field.type is ObjectMeta):
        return False
    return _holds(field.type, schema, is_quantity=field.is_quantity)


def _members(annotation: Any) -> Iterator[Any]:
    is_union = get_origin(annotation) in (Union, UnionType)
    members = get_args(annotation) if is_union else (annotation,)
    return (member for member in members if member is not NoneType)
