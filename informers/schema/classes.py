"""Turns OpenAPI object schemas into descriptions of classes, for built-in and custom kinds."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from informers.objects import Resource, Struct, Unstructured
from informers.schema.keywords import ENVELOPE, INT_OR_STRING, PRESERVE
from informers.schema.names import attribute_name
from informers.schema.reuse import API_MODULES
from informers.schema.source import Attribute, Class, literal

Schema = Mapping[str, Any]
Path = tuple[str, ...]

_SCALARS = {"string": "str", "integer": "int", "number": "float", "boolean": "bool"}
ZEROS = {"str": '""', "int": "0", "float": "0.0", "bool": "False"}
_UNDECODABLE = re.compile(r'["\\\x00-\x1f\ud800-\udfff]')  # msgspec refuses these in a name


@dataclass(frozen=True)
class Type:
    """An annotation. `empty` is the source of its empty value, if it has one."""

    annotation: str
    empty: str | None = None
    is_class: bool = False
    uses: frozenset[str] = field(default_factory=frozenset)
    is_quantity: bool = False

    @classmethod
    def of_class(cls, name: str) -> "Type":
        return cls(name, f"{name}()", is_class=True, uses=frozenset({name}))

    @property
    def is_collection(self) -> bool:
        return self.empty in ("()", "{}")


ANY = Type("Any", uses=frozenset({"Any"}))


class Translator(ABC):
    """The rules that all generated classes share. Subclasses name classes and choose defaults.

    No attribute is required, so that any stored object decodes and any partial one can be built.
    """

    @abstractmethod
    def named_type(self, schema: Schema, path: Path) -> Type | None:
        """The type of a schema that is, or refers to, a class. None for all others."""

    @abstractmethod
    def default(self, owner: Schema, path: Path, type_: Type) -> str | None:
        """What the absent scalar or struct at `path` reads as. None if absence has a meaning."""

    def is_secret(self, path: Path) -> bool:
        return False

    def describe(
        self, name: str, schema: Schema, path: Path, resource: Mapping[str, str] | None = None
    ) -> Class:
        """The class for an object schema; a Resource if `resource` gives its class keywords."""
        base: type = Resource if resource else Struct
        inherited = {*ENVELOPE} if resource else set()
        if resource and keeps_unknown_fields(schema):
            base, inherited = Unstructured, inherited | {"content"}
        taken = {*dir(base), "mro", *API_MODULES} | ({"api_version", "kind"} if resource else set())
        attributes, left_out = [], []
        for wire_name, child in sorted(schema.get("properties", {}).items()):
            if wire_name in inherited:
                continue
            if _UNDECODABLE.search(wire_name):
                left_out.append(wire_name)
                continue
            here = (*path, wire_name)
            type_ = self.type_of(child, here)
            default = type_.empty if type_.is_collection else self.default(schema, here, type_)
            annotation = type_.annotation
            if default is None and _null_is_a_value(schema, wire_name):
                # None is written as null only by a field whose default is something else.
                default = type_.empty or '""'
            if (default is None and type_ != ANY) or _null_is_a_value(schema, wire_name):
                annotation += " | None"
            attribute = Attribute(
                name=attribute_name(wire_name, taken),
                wire_name=wire_name,
                annotation=annotation,
                default=default or "None",
                uses=type_.uses,
                secret=self.is_secret(here),
                is_quantity=type_.is_quantity,
            )
            taken.add(attribute.name)
            attributes.append(attribute)
        return Class(name, base.__name__, resource or {}, attributes, left_out)

    def type_of(self, schema: Schema, path: Path) -> Type:
        if named := self.named_type(schema, path):
            return named
        if schema.get(INT_OR_STRING) or schema.get("format") == "int-or-string":
            return Type("int | str")
        kind = schema.get("type")
        if kind in _SCALARS:
            return Type(_SCALARS[kind], ZEROS[_SCALARS[kind]])
        if kind == "array":
            items = schema.get("items")
            if schema.get(PRESERVE) and isinstance(items, Mapping):  # the server passes it down
                items = {**items, PRESERVE: True}
            item = self._member(items, path)
            return Type(f"Sequence[{item.annotation}]", "()", uses=item.uses | {"Sequence"})
        if kind == "object":
            value = self._member(schema.get("additionalProperties"), path)
            mapping = f"Mapping[str, {value.annotation}]"
            return Type(mapping, "{}", uses=value.uses | {"Mapping"}, is_quantity=value.is_quantity)
        return ANY

    def _member(self, schema: object, path: Path) -> Type:
        if not isinstance(schema, Mapping):
            return ANY
        member = self.type_of(schema, (*path, "*"))
        if schema.get("nullable") and member != ANY:
            return Type(f"{member.annotation} | None", uses=member.uses)
        return member


def keeps_unknown_fields(schema: Schema) -> bool:
    return bool(schema.get(PRESERVE) or schema.get("additionalProperties") is True)


def _null_is_a_value(owner: Schema, name: str) -> bool:
    """Whether leaving out a null would get the field defaulted, or the object refused."""
    schema = owner["properties"][name]
    matters = "default" in schema or name in (owner.get("required") or ())
    return bool(schema.get("nullable")) and matters


def declared_default(schema: Schema, type_: Type) -> str | None:
    """The source of the schema's own default, if that is a scalar of the right type."""
    value = schema.get("default")
    if type_.annotation == "float" and type(value) is int:
        return literal(value)
    if type(value).__name__ in ZEROS and type(value).__name__ in type_.annotation.split(" | "):
        return literal(value)
    return None
