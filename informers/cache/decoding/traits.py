"""What the types in a class say about which shortcuts are safe when decoding it."""

from collections import abc
from collections.abc import Iterator
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from informers.objects import Struct
from informers.objects.struct import declared_types, per_class

_EXACT = (str, int, bool, bytes, NoneType, Ellipsis)
_CONTAINERS = (abc.Sequence, abc.Mapping, tuple, dict, Union, UnionType)


def is_struct(annotation: Any) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, Struct)


def equal_means_same(annotation: Any) -> bool:
    """Not so where `1 == 1.0 == True`, say, or where a class brings behaviour of its own."""
    return all(map(_is_exact, _within(annotation)))


def may_hold_array(cls: type, wire_name: str) -> bool:
    """Whether an array under this key, anywhere in an object, could end up in a `cls`."""
    for each in _within(cls):
        if is_struct(each) and wire_name in each.__struct_encode_fields__:
            return True
        is_map = get_origin(each) in (abc.Mapping, dict)
        if not _is_exact(each) or (is_map and get_args(each)[1] not in _EXACT):
            return True
    return False


def _is_exact(annotation: Any) -> bool:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in _CONTAINERS:
        return bool(arguments) and not (int in arguments and bool in arguments)
    if is_struct(annotation):
        return annotation.__eq__ is Struct.__eq__ and not hasattr(annotation, "__post_init__")
    return origin is Literal or annotation in _EXACT


def _within(annotation: Any) -> Iterator[Any]:
    """`annotation` and all that it is made of. A name defined later stays unresolved."""
    if is_struct(annotation):
        yield from _within_class(annotation)
        return
    yield annotation
    if get_origin(annotation) in _CONTAINERS:
        for argument in get_args(annotation):
            yield from _within(argument)


@per_class
def _within_class(cls: type) -> tuple[Any, ...]:
    nested = (each for field in declared_types(cls).values() for each in _within(field))
    return cls, *{id(each): each for each in nested}.values()
