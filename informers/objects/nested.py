"""Change one value deep inside a frozen object."""

from collections.abc import Callable, Mapping, Sequence
from types import NoneType
from typing import Any, NamedTuple, TypeVar, get_args

from informers.errors import UsageError
from informers.objects.struct import Struct, fields_of, no_such_field, replace
from informers.objects.unstructured import Unstructured

S = TypeVar("S", bound=Struct)
_ADVICE = "the path may only name fields, indexes and keys, as in `lambda o: o.spec.ports[0].name`"


class _Step(NamedTuple):
    key: Any
    is_field: bool


class _Path:
    """Stands in for the object, and records the way that the user's function takes through it."""

    def __init__(self, *steps: _Step) -> None:
        self.__steps__ = steps

    def __getattr__(self, name: str) -> "_Path":
        return _Path(*self.__steps__, _Step(name, True))

    def __getitem__(self, key: Any) -> "_Path":
        if not isinstance(key, str | int):
            raise UsageError(_ADVICE)
        return _Path(*self.__steps__, _Step(key, False))

    def _refuse(self, *arguments: Any, **keywords: Any) -> Any:
        raise UsageError(_ADVICE)

    __call__ = __iter__ = __bool__ = __len__ = __eq__ = _refuse


def replace_at(obj: S, path: Callable[[S], object], value: object) -> S:
    """A copy of `obj` with one nested value changed: `replace_at(pod, lambda p: p.spec.x, 1)`.

    `path` only names the place, through fields, indexes and keys, so type checkers check it.
    Absent structs and maps on the way are made. None unsets a field as in `replace`, and removes a
    key from a map.
    """
    found = path(_Path())  # type: ignore[arg-type]
    if not isinstance(found, _Path) or not found.__steps__:
        raise UsageError(_ADVICE)
    return _changed(obj, found.__steps__, value, type(obj).__name__)  # type: ignore[no-any-return]


def _changed(holder: Any, steps: Sequence[_Step], value: Any, place: str) -> Any:
    if not steps:
        return value
    (key, is_field), rest = steps[0], steps[1:]
    if isinstance(holder, Unstructured) and not is_field:
        return _changed(holder, [_Step("content", True), *steps], value, place)
    inner = f"{place}.{key}" if is_field else f"{place}[{key!r}]"
    if is_field and isinstance(holder, Struct):
        field = next((each for each in fields_of(type(holder)) if each.name == key), None)
        if field is None:
            raise TypeError(no_such_field(type(holder), key))
        old = getattr(holder, key)
        if old is None and rest:
            if value is None:
                return holder
            old = _empty(field.type, inner)
        new = _changed(old, rest, value, inner)
        if value is None and rest and new == old:
            return holder  # nothing was there, so an absent parent stays absent
        return replace(holder, **{key: new})
    if not is_field and isinstance(holder, list | tuple) and isinstance(key, int):
        if not -len(holder) <= key < len(holder):
            raise IndexError(f"there is no {inner}: the list has {len(holder)} items")
        items = list(holder)
        items[key] = _changed(items[key], rest, value, inner)
        return tuple(items) if isinstance(holder, tuple) else items
    if not is_field and (isinstance(holder, Mapping) or (holder is None and isinstance(key, str))):
        items_by_key = dict(holder or {})
        if value is None and (not rest or items_by_key.get(key) is None):
            return holder and {name: item for name, item in items_by_key.items() if name != key}
        return items_by_key | {key: _changed(items_by_key.get(key), rest, value, inner)}
    held = "absent" if holder is None else f"a {type(holder).__name__}"
    raise UsageError(f"there is no {inner}: {place} is {held}")


def _empty(annotation: Any, place: str) -> Any:
    """An empty value of the field's Struct. None for other types, which a key turns into a map."""
    members = [each for each in get_args(annotation) or [annotation] if each is not NoneType]
    cls = members[0] if len(members) == 1 else None
    if not (isinstance(cls, type) and issubclass(cls, Struct)):
        return None
    if required := [each.name for each in fields_of(cls) if each.required]:
        raise UsageError(f"{place} is absent, and a {cls.__name__} needs {', '.join(required)}")
    return cls()
