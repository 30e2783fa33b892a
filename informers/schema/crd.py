"""The CustomResourceDefinition of a class."""

import re
from collections.abc import Iterable
from typing import Any

from informers.errors import UsageError
from informers.objects import Resource, Unstructured, resource_type
from informers.objects.builtin_kinds import BUILTIN_KINDS
from informers.schema.keywords import PRESERVE, Schema
from informers.schema.markers import Column, ScaleSubresource
from informers.schema.narrowing import EXACT_TYPES
from informers.schema.structural import schema_of

_AGE = Column("Age", ".metadata.creationTimestamp")
_MOST_SELECTABLE = 8
_STEP = re.compile(r"\.((?:\\.|[^.\[\\])+)|\[[^\]]*\]")


def crd_for(
    cls: type[Resource],
    *,
    short_names: Iterable[str] = (),
    categories: Iterable[str] = (),
    columns: Iterable[Column] = (),
    scale: ScaleSubresource | None = None,
    selectable_fields: Iterable[str] = (),
) -> dict[str, Any]:
    """The CRD that stores exactly the fields of `cls`, as plain data.

    A class with a `status` field gets the status subresource. `columns` are followed by Age
    unless they include it. Raises UsageError for a class, or a path, that cannot work.
    """
    about = resource_type(cls)
    if (about.api, about.kind) in BUILTIN_KINDS:
        raise UsageError(f"{about.kind} is built into Kubernetes and cannot have a CRD")
    if not issubclass(cls, Resource) or issubclass(cls, Unstructured):
        raise UsageError(f"a CRD for {about.kind} needs a Resource class that declares its fields")
    if "." not in about.group:
        raise UsageError(
            f"{cls.__name__}: the group of a custom kind needs a dot, as in api='example.com/v1'"
        )
    schema = schema_of(cls)
    if "status" in schema.get("required", ()):
        raise UsageError(
            f"{cls.__name__}.status needs a default, since a new object has no status: "
            "write status: MyStatus = MyStatus()"
        )
    names: dict[str, Any] = {
        "kind": about.kind,
        "listKind": f"{about.kind}List",
        "plural": about.plural,
        "singular": about.kind.lower(),
    }
    for key, words in (("shortNames", short_names), ("categories", categories)):
        if listed := _listed(words):
            names[key] = listed
    version: dict[str, Any] = {"name": about.version, "served": True, "storage": True}
    if printed := _columns(list(columns), schema):
        version["additionalPrinterColumns"] = printed
    if subresources := _subresources(schema, scale):
        version["subresources"] = subresources
    if selectable := _selectable(_listed(selectable_fields), schema):
        version["selectableFields"] = selectable
    annotations = {EXACT_TYPES: "true"}
    if f".{about.group}".endswith((".k8s.io", ".kubernetes.io")):  # or the server refuses it
        annotations["api-approved.kubernetes.io"] = "unapproved, made from a class"
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{about.plural}.{about.group}", "annotations": annotations},
        "spec": {
            "group": about.group,
            "names": names,
            "scope": "Namespaced" if about.namespaced else "Cluster",
            "versions": [version | {"schema": {"openAPIV3Schema": schema}}],
        },
    }


def _listed(words: Iterable[str]) -> list[str]:
    return [words] if isinstance(words, str) else list(dict.fromkeys(words))


def _selectable(paths: list[str], schema: Schema) -> list[dict[str, str]]:
    if len(paths) > _MOST_SELECTABLE:
        raise UsageError(f"selectable_fields takes at most {_MOST_SELECTABLE} paths")
    for path in paths:
        if path.startswith(".metadata."):
            raise UsageError(
                f"selectable_fields: {path} cannot be listed. Of the metadata, only the name and "
                "the namespace can be selected, and they always can"
            )
        target = _follow(schema, path, "selectable_fields")
        if re.search(r"[\[*]", path) or target.get("type") not in ("string", "integer", "boolean"):
            raise UsageError(
                f"selectable_fields: {path} must lead to one str, int, bool or enum, "
                "and not through a list"
            )
    return [{"jsonPath": path} for path in paths]


def _columns(columns: list[Column], schema: Schema) -> list[dict[str, Any]]:
    if columns and not any(
        each.name.lower() == "age" or each.path == _AGE.path for each in columns
    ):
        columns.append(_AGE)
    printed = []
    for column in columns:
        target = _follow(schema, column.path, f"the column {column.name}")
        entry: dict[str, Any] = {
            "name": column.name,
            "type": column.type or _column_type(column.path, target),
            "jsonPath": column.path,
        }
        if column.description:
            entry["description"] = column.description
        if column.wide:
            entry["priority"] = 1
        printed.append(entry)
    return printed


def _column_type(path: str, schema: Schema) -> str:
    if schema.get("format") == "date-time" or re.fullmatch(r"\.metadata\.\w+Timestamp", path):
        return "date"
    if path == ".metadata.generation":
        return "integer"
    return schema["type"] if schema.get("type") in ("integer", "number", "boolean") else "string"


def _subresources(schema: Schema, scale: ScaleSubresource | None) -> dict[str, Any]:
    subresources: dict[str, Any] = {"status": {}} if "status" in schema["properties"] else {}
    if scale is not None:
        paths = subresources["scale"] = {}
        for key, path, kind in (
            ("specReplicasPath", scale.spec_replicas, "integer"),
            ("statusReplicasPath", scale.status_replicas, "integer"),
            ("labelSelectorPath", scale.selector, "string"),
        ):
            if path is not None:
                if _follow(schema, path, "ScaleSubresource").get("type", kind) != kind:
                    raise UsageError(f"ScaleSubresource needs {path} to be of type {kind}")
                paths[key] = path
    return subresources


def _follow(schema: Schema, path: str, option: str) -> Schema:
    """The schema at a JSONPath, or an empty one where that cannot be known.

    The server accepts a column whose path leads nowhere, so the mistake has to be found here.
    """
    if not path.startswith("."):
        raise UsageError(f"{option}: the path {path!r} must start with a dot, as in .spec.replicas")
    if path.startswith(".metadata.") or ".." in path:
        return {}
    for step in _STEP.finditer(path):
        name, fields = step[1], schema.get("properties", {})
        if name in fields:
            schema = fields[name]
        elif name is None or name == "*" or "additionalProperties" in schema:
            schema = schema.get("items") or schema.get("additionalProperties") or {}
        elif not schema or schema.get(PRESERVE):
            return {}
        else:
            raise UsageError(
                f"{option}: {path} leads nowhere, as there is no field {name!r}. "
                f"Paths use JSON's names; here those are: {', '.join(fields) or 'none'}"
            )
    return schema
