"""Maps and lists that refuse to be changed, because many readers share one object."""

import copy
from collections import abc
from collections.abc import Callable
from typing import Any, NoReturn, get_args, get_origin

_CONTAINERS = (dict, list, abc.Mapping, abc.MutableMapping, abc.MutableSequence)


class _LikeItsBase(type):
    """PyYAML and others look up how to write a value by its exact type, and so find the base's."""

    def __hash__(cls) -> int:
        return hash(cls.__base__)

    def __eq__(cls, other: object) -> bool:
        return other is cls or other is cls.__base__


def _refuse(self: object, *arguments: object, **keywords: object) -> NoReturn:
    raise TypeError(
        "this is part of a frozen object, which other readers may share: "
        "change a copy, as in replace(obj.metadata, labels={**obj.metadata.labels, 'a': 'b'})"
    )


class FrozenDict(dict[Any, Any], metaclass=_LikeItsBase):
    __slots__ = ()
    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return dict, (dict(self),)


class FrozenList(list[Any], metaclass=_LikeItsBase):
    __slots__ = ()
    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse
    append = clear = extend = insert = pop = remove = reverse = sort = _refuse

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return list, (list(self),)


class _OwnDict(dict[Any, Any], metaclass=_LikeItsBase):
    """Part of a deep copy, which nobody shares. Only plain dicts and lists are ever frozen."""

    __slots__ = ()


class _OwnList(list[Any], metaclass=_LikeItsBase):
    __slots__ = ()


def freezer_for(annotation: Any) -> Callable[[Any], Any] | None:
    """What freezes a value of this type, or None if such a value cannot be changed anyway.

    Freezing untyped JSON to its full depth would cost about as much as decoding it, so only its
    outermost map or list is frozen. The cache never shares such JSON between two objects.
    """
    parts = _parts_of(annotation)
    if Any in parts:
        return _freeze_outermost
    return _freeze if any(part in _CONTAINERS for part in parts) else None


def _parts_of(annotation: Any) -> list[Any]:
    inner = (part for argument in get_args(annotation) for part in _parts_of(argument))
    return [get_origin(annotation) or annotation, *inner]


def _freeze_outermost(value: Any) -> Any:
    kind = type(value)
    return FrozenDict(value) if kind is dict else FrozenList(value) if kind is list else value


def _freeze(value: Any) -> Any:
    kind = type(value)
    if kind is dict:
        return FrozenDict({name: _freeze(item) for name, item in value.items()})
    if kind is list:
        return FrozenList(map(_freeze, value))
    return tuple(map(_freeze, value)) if kind is tuple else value


def editable_copy(value: Any, memo: dict[int, Any]) -> Any:
    """A deep copy of a field's value, whose maps and lists stay open to change."""
    if isinstance(value, dict):
        return _OwnDict({name: editable_copy(item, memo) for name, item in value.items()})
    if isinstance(value, list):
        return _OwnList(editable_copy(item, memo) for item in value)
    if type(value) is tuple:
        return tuple(editable_copy(item, memo) for item in value)
    return copy.deepcopy(value, memo)
