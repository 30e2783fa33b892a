"""Between objects and the plain dicts that JSON holds, and how two such dicts differ."""

import contextlib
import re
from collections.abc import Mapping
from typing import Any, TypeVar

import msgspec

from informers.errors import InformersError
from informers.objects.durations import Duration
from informers.objects.finite import require_finite
from informers.objects.metadata import ObjectMeta
from informers.objects.quantities import Quantity
from informers.objects.resource import holds_secrets, resource_type
from informers.objects.secrets import noted
from informers.objects.struct import per_class, replace
from informers.objects.unstructured import Unstructured

T = TypeVar("T")


class InvalidObject(InformersError):
    """An object does not fit its class. The message names the field."""


def to_dict(obj: Any) -> dict[str, Any]:
    """The JSON form of a `Struct`, without unset fields, in dicts and lists that are yours.

    A `Resource` gets its `apiVersion` and `kind`. Also takes a kubernetes_asyncio model, or
    a mapping with `Struct`s or models inside, which get no `apiVersion` or `kind`.
    Raises `UsageError` for NaN and infinity, which JSON cannot hold.
    """
    plain: dict[str, Any] = to_plain(obj)
    if isinstance(obj, Unstructured):
        plain |= plain.pop("content", {})
    if hasattr(obj, "__resource_type__") or ("metadata" in plain and _is_whole_model(obj)):
        kind = resource_type(type(obj))
        return {"apiVersion": kind.api, "kind": kind.kind, **plain}
    return plain


def _is_whole_model(obj: Any) -> bool:
    return "api_version" in getattr(obj, "openapi_types", ())


def to_plain(value: Any, *, exact: bool = True) -> Any:
    """As JSON holds it. Sets are sorted, as their own order differs from process to process.

    Unless `exact` is false, NaN and infinity raise `UsageError`.
    """
    plain = msgspec.json.decode(data := encode_exactly(value) if exact else encode(value))
    with contextlib.suppress(TypeError):  # the members of a set have no order
        if (ordered := _encode_sorted(value)) == data or msgspec.json.decode(ordered) == plain:
            return plain  # as nearly always, and far quicker to learn than by a walk in Python
    return msgspec.json.decode(encode(_with_sorted_sets(value)))


def _with_sorted_sets(value: Any) -> Any:
    if isinstance(value, set | frozenset):
        try:
            return msgspec.json.decode(_encode_sorted(value))
        except TypeError:
            return sorted(map(_with_sorted_sets, value), key=encode)
    if isinstance(value, msgspec.Struct):
        values = msgspec.structs.asdict(value).items()
        changes = {name: _with_sorted_sets(item) for name, item in values if item is not None}
        return msgspec.structs.replace(value, **changes)
    if isinstance(value, Mapping):
        return {name: _with_sorted_sets(item) for name, item in value.items()}
    return list(map(_with_sorted_sets, value)) if isinstance(value, list | tuple) else value


def decode_other(cls: Any, value: Any) -> Any:
    """The `dec_hook` of every decoder that reads a user's class."""
    if cls is Quantity:
        return value if isinstance(value, Quantity) else Quantity.from_json(value)
    if cls is Duration:
        if not isinstance(value, str | Duration):
            raise ValueError("a duration is text with a unit, such as 90s")
        return Duration(value)
    raise NotImplementedError


def _encode_other(value: Any) -> Any:
    if isinstance(value, Quantity | Duration):
        return value.to_json()
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "openapi_types"):
        fields = ((wire, getattr(value, name)) for name, wire in value.attribute_map.items())
        return {wire: item for wire, item in fields if item is not None}
    raise TypeError(f"cannot send a {type(value).__name__} as JSON")


encode = msgspec.json.Encoder(enc_hook=_encode_other).encode
_encode_sorted = msgspec.json.Encoder(enc_hook=_encode_other, order="deterministic").encode


def encode_exactly(value: Any) -> bytes:
    """As `encode`, but NaN and infinity raise `UsageError` where they would become null."""
    if b"null" in (data := encode(value)):
        require_finite(value, _encode_other)
    return data


def from_dict(cls: type[T], data: Mapping[str, Any]) -> T:
    """Build a `Struct` from its JSON form. Raises `InvalidObject` if it does not fit."""
    try:
        if issubclass(cls, Unstructured):
            return build_unstructured(cls, to_plain(data))  # type: ignore[no-any-return]
        return noted(_decoder(cls).decode(encode_exactly(data)))  # type: ignore[no-any-return]
    except msgspec.ValidationError as error:
        raise InvalidObject(f"not a valid {cls.__name__}: {explain_misfit(cls, error)}") from None


@per_class
def _decoder(cls: type) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(cls, dec_hook=decode_other)


def build_unstructured(cls: Any, content: dict[str, Any]) -> Any:
    metadata = msgspec.convert(content.pop("metadata", None) or {}, ObjectMeta)
    content.pop("apiVersion", None)
    content.pop("kind", None)
    if len(cls.__struct_fields__) == len(Unstructured.__struct_fields__):  # type: ignore[attr-defined]
        return cls(metadata=metadata, content=content)
    # A subclass declares some fields, and `content` holds the rest.
    declared = {*cls.__struct_encode_fields__} - {"content"}
    typed = {name: content.pop(name) for name in declared & content.keys()}
    return replace(_decoder(cls).decode(encode(typed)), metadata=metadata, content=content)


def explain_misfit(cls: type, error: Exception) -> str:
    """Say which field is wrong. The decoder quotes values, which a Secret must not show."""
    problem, _, path = str(error).rpartition(" - at ")
    problem, path = (problem, path) if problem else (path, "")
    kind = getattr(cls, "__resource_type__", None)
    if kind and holds_secrets(kind) and not problem.startswith(("Expected", "Object missing")):
        problem = "Invalid value"
    path = re.sub(r"^`\$(\.object\b)?\.?|`$", "", path)
    return f"{path}: {problem[:300]}" if path else problem[:300]


def differing_paths(old: Any, new: Any, path: str = "") -> list[str]:
    """Paths such as `status.conditions[0].reason`, given JSON forms."""
    if old == new:
        return []
    if isinstance(old, dict) and isinstance(new, dict):
        parts = [(old.get(name), new.get(name), f"{path}.{name}") for name in {**old, **new}]
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        parts = [(item, new[index], f"{path}[{index}]") for index, item in enumerate(old)]
    else:
        return [path.removeprefix(".")]
    return [found for part in parts for found in differing_paths(*part)]


def includes(stored: Any, wanted: Any) -> bool:
    """Equal, but for fields that the server may have added as defaults."""
    if isinstance(stored, dict) and isinstance(wanted, dict):
        return all(includes(stored.get(name), value) for name, value in wanted.items())
    if isinstance(stored, list) and isinstance(wanted, list):
        return len(stored) == len(wanted) and all(map(includes, stored, wanted))
    return wanted is None or bool(stored == wanted)
