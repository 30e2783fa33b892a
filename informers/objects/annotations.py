"""Read a class body's annotations, and turn them into the types that objects store."""

import sys
from collections import ChainMap, abc
from collections.abc import Mapping
from types import NoneType, UnionType
from typing import Annotated, Any, ClassVar, ForwardRef, Union, get_args, get_origin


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


def with_tuples(annotation: Any) -> Any:
    """Swap each `Sequence[T]` for `tuple[T, ...]`, which is smaller and cannot be changed."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is abc.Sequence and arguments:
        return tuple.__class_getitem__((with_tuples(arguments[0]), ...))
    if origin in (abc.Mapping, dict) and arguments:
        return dict.__class_getitem__((arguments[0], with_tuples(arguments[1])))
    if origin in (Union, UnionType):
        return Union[tuple(map(with_tuples, arguments))]  # noqa: UP007
    if origin is Annotated:
        return Annotated[(with_tuples(arguments[0]), *arguments[1:])]
    return annotation


def or_none(annotation: Any) -> Any:
    return annotation if annotation is Any else Union[annotation, NoneType]  # noqa: UP007
