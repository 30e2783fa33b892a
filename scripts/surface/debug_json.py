"""The fields of the debug routes' JSON, from the classes that the server encodes."""

from collections.abc import Iterator

from msgspec import inspect

from informers.debug.shapes import Explanation, Overview, Refusal

_ANSWERS = {"/debug/state": Overview, "/debug/explain": Explanation, "a refusal": Refusal}
_JSON_TYPES: dict[type, str] = {
    inspect.StrType: "a string",
    inspect.LiteralType: "a string",
    inspect.IntType: "an integer",
    inspect.FloatType: "a number",
    inspect.BoolType: "a boolean",
    inspect.NoneType: "null",
    inspect.ListType: "an array",
    inspect.StructType: "an object",
}


def answers() -> Iterator[str]:
    for route, shape in _ANSWERS.items():
        yield from (f"{route}: {line}" for line in promises(shape))


def promises(shape: type) -> Iterator[str]:
    return _within("", inspect.type_info(shape))


def _value(path: str, type: inspect.Type) -> Iterator[str]:
    """All its types share a line, as a reader breaks when a field can newly be null."""
    options = type.types if isinstance(type, inspect.UnionType) else (type,)
    yield f"{path} is {' or '.join(sorted(_JSON_TYPES[each.__class__] for each in options))}"
    for each in options:
        yield from _within(path, each)


def _within(path: str, type: inspect.Type) -> Iterator[str]:
    match type:
        case inspect.StructType():
            for field in type.fields:
                yield from _value(f"{path}.{field.encode_name}", field.type)
        case inspect.ListType():
            yield from _value(f"{path}[]", type.item_type)
        case inspect.LiteralType():
            yield from (f"{path} may be {value!r}" for value in type.values)
