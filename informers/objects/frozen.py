"""Maps and lists that refuse to be changed, because many readers share one object."""

import copy
from collections import abc
from typing import Any, NoReturn, get_args, get_origin, is_typeddict

_CONTAINERS = (dict, list, abc.Mapping, abc.MutableMapping, abc.MutableSequence)
_UNTYPED = (Any, object, tuple, abc.Sequence)
_DEEPEST = 20_000
_put_in_dict, _put_in_list = dict.__setitem__, list.__setitem__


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


def holds_containers(stored: Any) -> bool:
    """Whether a value that is decoded as this type may have a map or a list in it."""
    if (get_origin(stored) or stored) in _CONTAINERS or stored in _UNTYPED or is_typeddict(stored):
        return True
    return any(map(holds_containers, get_args(stored)))


def freeze(value: Any) -> Any:
    """A copy whose maps and lists are frozen at every depth, or `value` if that is so already."""
    kind = type(value)
    if kind is tuple:
        for item in value:
            if (inner := type(item)) is dict or inner is list or inner is tuple:
                return tuple(map(freeze, value))
        return value
    if kind is not dict and kind is not list:
        return value
    frozen = FrozenDict(value) if kind is dict else FrozenList(value)
    # A loop, as JSON that could be decoded may be too deep for recursion from where it is read.
    pending: list[tuple[Any, int]] = [(frozen, 0)]
    while pending:
        holder, depth = pending.pop()
        if depth > _DEEPEST:
            raise RecursionError("a map or a list contains itself")
        is_map = type(holder) is FrozenDict
        put: Any = _put_in_dict if is_map else _put_in_list
        for place, item in holder.items() if is_map else enumerate(holder):
            if (kind := type(item)) is str:
                continue
            if kind is dict or kind is list:
                item = FrozenDict(item) if kind is dict else FrozenList(item)
                put(holder, place, item)
                if item:
                    pending.append((item, depth + 1))
            elif kind is tuple:
                put(holder, place, freeze(item))
    return frozen


def editable_copy(value: Any, memo: dict[int, Any]) -> Any:
    """A deep copy of a field's value, whose maps and lists stay open to change."""
    if isinstance(value, dict):
        return _OwnDict({name: editable_copy(item, memo) for name, item in value.items()})
    if isinstance(value, list):
        return _OwnList(editable_copy(item, memo) for item in value)
    if type(value) is tuple:
        return tuple(editable_copy(item, memo) for item in value)
    return copy.deepcopy(value, memo)
