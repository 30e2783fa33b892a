"""Read a class body's annotations, and turn them into the types that objects store."""

import ast
import re
import sys
from collections import ChainMap, abc
from collections.abc import Mapping
from types import GenericAlias, NoneType, UnionType
from typing import Annotated, Any, ClassVar, ForwardRef, Literal, Union, get_args, get_origin

import msgspec

_CONTAINERS = (abc.Sequence, abc.Mapping, abc.Set, dict, frozenset, list, set, tuple)
_CONSTRAINTS = ("gt", "ge", "lt", "le", "multiple_of", "pattern", "min_length", "max_length", "tz")
_TOKEN = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]", re.DOTALL)  # an escape or a [set]
_FLAGS = re.compile(r"(?:\(\?[ims]+\))*")
_GO_SPACES = r"\t\n\f\r "


class _NotYetDefined(dict[str, Any]):
    def __missing__(self, name: str) -> ForwardRef:
        return ForwardRef(name)


def take_annotations(body: dict[str, Any], scope: Mapping[str, Any]) -> dict[str, Any]:
    """Remove the annotations from a class body, and evaluate those written as text."""
    written = body.pop("__annotations__", {})
    if sys.version_info >= (3, 14):
        import annotationlib

        if annotate := annotationlib.get_annotate_from_class_namespace(body):
            written = annotationlib.call_annotate_function(
                annotate, annotationlib.Format.FORWARDREF
            )
            body.pop("__annotate__", None)
            body.pop("__annotate_func__", None)
    names = ChainMap(scope, _NotYetDefined())  # type: ignore[arg-type]
    return {name: _evaluate(annotation, names) for name, annotation in written.items()}


def _evaluate(annotation: Any, names: Mapping[str, Any]) -> Any:
    while isinstance(annotation, str):
        try:
            annotation = eval(annotation, {}, names)
        except (AttributeError, TypeError):  # uses a later name in a way that must wait for it
            return ForwardRef(annotation)
    return annotation


def is_class_variable(annotation: Any) -> bool:
    return annotation is ClassVar or get_origin(annotation) is ClassVar


def without_alias(annotation: Any) -> Any:
    """The type that a `NewType` or a `type` statement stands for; any other type as it is."""
    target = getattr(annotation, "__supertype__", getattr(annotation, "__value__", None))
    return annotation if target is None else without_alias(target)


def allows_none(annotation: Any) -> bool:
    """Whether the type names None among its values. `Any` does not."""
    if isinstance(annotation, ForwardRef):
        return _text_allows_none(ast.parse(annotation.__forward_arg__, mode="eval").body)
    annotation = _without_alias_if_defined(annotation)
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return allows_none(arguments[0])
    if origin in (Union, UnionType):
        return any(map(allows_none, arguments))
    return annotation is NoneType or (origin is Literal and None in arguments)


def _text_allows_none(node: ast.expr) -> bool:
    match node:
        case ast.BinOp(left, ast.BitOr(), right):
            return _text_allows_none(left) or _text_allows_none(right)
        case ast.Constant(None) | ast.Subscript(ast.Name("Optional")):
            return True
    return False


def _without_alias_if_defined(annotation: Any) -> Any:
    try:
        return without_alias(annotation)
    except NameError:  # a `type` statement may name a class that is defined later
        return annotation


def stored_type(annotation: Any, aliases: tuple[Any, ...] = ()) -> Any:
    """The type that the decoder is given for a field of this annotation.

    Each `Sequence[T]` becomes `tuple[T, ...]`, which is smaller and cannot be changed.
    Constraints are adjusted so that they pass whatever the API server passes.
    """
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is None:
        target = _without_alias_if_defined(annotation)
        if target is annotation or annotation in aliases:  # an alias may contain itself
            return annotation
        return stored_type(target, (*aliases, annotation))
    if origin is Annotated:
        base = stored_type(arguments[0], aliases)
        return Annotated[(base, *(_as_the_server_checks(each, base) for each in arguments[1:]))]
    if origin not in (*_CONTAINERS, Union, UnionType) or not arguments:
        return annotation
    parts = tuple(stored_type(argument, aliases) for argument in arguments)
    if origin in (Union, UnionType):
        return Union[parts]  # noqa: UP007
    if origin in (abc.Mapping, dict):
        return GenericAlias(dict, (_stored_key(parts[0]), *parts[1:]))
    if _is_mixed_union(parts[0]):  # no schema can keep null out of a list of these
        parts = (or_none(parts[0]), *parts[1:])
    if origin is abc.Sequence:
        return GenericAlias(tuple, (*parts, ...))
    return GenericAlias(origin, parts)


def _stored_key(key: Any) -> Any:
    """The server cannot check the text of keys everywhere, so any text has to be readable."""
    return str if get_origin(key) is Annotated and get_args(key)[0] is str else key


def _is_mixed_union(stored: Any) -> bool:
    """Whether a CRD has no `type` for this. It has one for int-or-string and for any number."""
    if get_origin(stored) is Annotated:
        return _is_mixed_union(get_args(stored)[0])
    members = set(get_args(stored)) if get_origin(stored) in (Union, UnionType) else set()
    return not (members <= {int, str} or members <= {int, float})


def has_constraints(meta: msgspec.Meta) -> bool:
    return any(getattr(meta, name) is not None for name in _CONSTRAINTS)


def _as_the_server_checks(meta: object, base: Any) -> object:
    if not isinstance(meta, msgspec.Meta):
        return meta
    given = {name: getattr(meta, name) for name in _CONSTRAINTS}
    checked = dict(given)
    if base is float or float in get_args(base):
        # The decoder divides in binary, where 0.3 is no multiple of 0.1. The CRD checks this.
        checked["multiple_of"] = None
    if meta.pattern is not None:
        checked["pattern"] = also_as_go_reads(meta.pattern)
    return meta if checked == given else msgspec.Meta(**checked)


def with_numbers(stored: Any) -> Any:
    """Let a quantity, or the values of a map of quantities, also be numbers."""
    if get_origin(stored) is dict:
        return dict[str, str | int | float]
    return str | int | float


def or_none(annotation: Any) -> Any:
    return annotation if annotation is Any else Union[annotation, NoneType]  # noqa: UP007


def also_as_go_reads(pattern: str) -> str:
    r"""A pattern that matches what `pattern` matches in either Python or Go.

    In Go, `\s`, `\w` and `\d` cover only ASCII. Their opposites therefore match more than in
    Python: the server passes a no-break space as `\S`.
    """
    if not any(map(_matches_more_in_go, _TOKEN.findall(pattern))):
        return pattern
    body = _FLAGS.sub("", pattern, count=1)
    flags = pattern.removesuffix(body)
    in_go = f"(?a:{_TOKEN.sub(_with_go_spaces, body)})"
    try:
        return re.compile(f"{flags}{body}|{in_go}").pattern
    except re.error:  # the pattern names a group, and a name cannot appear twice
        return flags + in_go


def _matches_more_in_go(token: str) -> bool:
    escapes = set(re.findall(r"\\(.)", token))
    return bool(escapes & set("swd" if token.startswith("[^") else "SWDbB"))


def _with_go_spaces(match: re.Match[str]) -> str:
    """Even among ASCII characters, only Python counts the vertical tab as a space."""
    token = match[0]
    if token.startswith("[^"):
        return re.sub(r"\\.", lambda each: _GO_SPACES if each[0] == r"\s" else each[0], token)
    return f"[^{_GO_SPACES}]" if token == r"\S" else token
