"""Random field types, each with values for its class to write and JSON for a user to write."""

import enum
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, date, datetime, timedelta, timezone
from random import Random
from typing import Annotated, Any, Literal, NamedTuple, NewType
from uuid import UUID

from msgspec import Meta

from informers import Struct, to_dict
from informers.api.core_v1 import EmptyDirVolumeSource, ResourceRequirements


class Shape(NamedTuple):
    annotation: Any
    value: Callable[[Random], Any]
    """Draws a value that the type allows."""
    json: Callable[[Random], Any]
    """Draws JSON that is right, nearly right, or of another type altogether."""


class Colour(enum.Enum):
    RED = "red"
    DARK_BLUE = "dark blue"


class Point(Struct):
    x: int
    tags: Sequence[str] = ()


ID = UUID("5d1e7c90-3f42-4b8a-a6d1-09c4e7b2f318")
Price = NewType("Price", Annotated[float, Meta(multiple_of=0.01)])
STRAYS = [None, True, 0, -3, 2.5, 1e30, "", "text", [], [1], ["a"], [None], {}, {"x": 1}, {"k": ""}]
BASE64 = [
    "",
    "YQ==",
    "YWI=",
    "YWJj",
    "YWJjZA==",
    "YWJjZGU=",
    "YWJjZGVm",
    "YWJjZGVmZw==",
    "YQ",
    "==",
]
DATES = ["0000-02-03", "2100-02-29", "2024-02-29", "2031-04-31", "2031-4-3", "20310403"]
TIMES = [
    *(f"2031-04-05T06:07:{rest}" for rest in ("08,1Z", "08x1Z", "08+24:00", "08-01:60", "60Z")),
    *(f"2031-04-05t06:07:08{rest}" for rest in ("z", "", "Zt", ".1234567891Z", "+0100")),
    *("0000-04-05T06:07:08Z", "9999-12-31T23:59:59.9999999Z", "0001-01-01T00:00:00+14:00"),
]
IDS = [ID.hex, ID.hex.upper(), ID.urn, f"{ID.hex[:8]}-{ID.hex[8:]}", str(ID)[:-1]]
MOMENTS = [
    datetime(2031, 4, 5, tzinfo=UTC),
    datetime(1999, 12, 31, 23, 59, 59, 250, tzinfo=timezone(timedelta(hours=-9, minutes=-30))),
]


def as_json(value):
    return to_dict({"value": value})["value"]


def leaf(annotation, values, doubtful=()):
    def json(random):
        return random.choice(random.choice([as_json(values), doubtful or STRAYS, STRAYS]))

    return Shape(annotation, lambda random: random.choice(values), json)


LEAVES = [
    leaf(str, ["", "größe"]),
    leaf(bool, [True, False]),
    leaf(int, [0, -(2**63), 2**63 - 1], [2**63, 3.0, 1e18]),
    leaf(float, [0.0, -1.5, 1e300]),
    leaf(Any, [1, "a", {"a": [None]}]),
    leaf(Annotated[int, Meta(gt=0, multiple_of=3)], [3, 300], [0, 4, -3]),
    leaf(Annotated[float, Meta(ge=0.5, lt=2.5)], [0.5, 1.0, 2, 2.25], [0, 2.5, 3]),
    leaf(Annotated[float, Meta(gt=-2.5, le=-0.5)], [-0.5, -2, -2.25], [0, -2.5, -3]),
    leaf(Price, [19.99, -19.99, 0.07, 20, 1234567.89], [19.995, 0.001]),
    leaf(Annotated[float, Meta(multiple_of=0.1)], [0.3, 0.7, 0.1 * 3, -4.1], [0.35]),
    leaf(Annotated[float, Meta(multiple_of=5)], [5, -10.0], [5.000000001, 7]),
    leaf(
        Annotated[str, Meta(pattern=r"^\S+$", max_length=3)], ["a", "äöü"], ["a\u00a0", "\v", " "]
    ),
    leaf(Annotated[str, Meta(pattern=r"(?i)^[^\w]\D$")], ["-a"], ["éa", "-٣", "a1"]),
    leaf(bytes, [b"", b"\xff\x00"], BASE64),
    *(
        leaf(
            Annotated[bytes, Meta(min_length=n, max_length=n + 1)],
            [b"x" * n, b"y" * (n + 1)],
            BASE64,
        )
        for n in range(5)
    ),
    leaf(date, [date.min, date(2000, 2, 29), date.max], DATES),
    leaf(datetime, MOMENTS, TIMES),
    leaf(Annotated[datetime, Meta(tz=False)], [datetime(2031, 4, 5)], TIMES),
    leaf(UUID, [ID], IDS),
    leaf(Colour, list(Colour), ["RED"]),
    leaf(Literal[1, 2], [1, 2], [3]),
    leaf(Literal["a", 1], ["a", 1], ["b", 2]),
    leaf(Literal["a", None], ["a", None], ["b"]),
    leaf(int | str, [1, "1"]),
    leaf(int | Colour, [7, *Colour], ["blue"]),
    leaf(Literal[1, 2] | str, [2, "a"], [3]),
    leaf(int | date, [7, date.max], DATES),
    leaf(Annotated[int, Meta(ge=1)] | float, [1, -0.5], [0, -1]),
    leaf(bool | int, [True, 4], [4.5]),
    leaf(bool | Colour, [False, Colour.RED], ["blue"]),
    leaf(float | datetime, [0.5, *MOMENTS], TIMES),
    leaf(bool | Annotated[bytes, Meta(max_length=4)], [True, b"abcd"], BASE64),
    leaf(Annotated[str, Meta(min_length=2)] | Sequence[int], ["ab", (1, 2)], ["a", [1.5]]),
    leaf(str | Point, ["a", Point(x=1, tags=["a"])], [{"x": "1"}, {"x": 1, "tags": [2]}]),
    leaf(int | Mapping[str, bool], [1, {"a": True}], [{"a": 1}]),
    leaf(frozenset[Colour], [frozenset(Colour)], [["red", "red"]]),
    leaf(frozenset[str | None], [frozenset({"a", None})]),
    leaf(Mapping[Colour, int], [{Colour.DARK_BLUE: 1}, {}], [{"red": 1, "blue": 2}]),
    leaf(Mapping[Literal["a", "b"], Any], [{"a": [1]}], [{"c": 1}]),
    leaf(Mapping[Annotated[str, Meta(pattern="^a", max_length=2)], int], [{"ab": 1}], [{"abc": 1}]),
    leaf(
        ResourceRequirements,
        [ResourceRequirements(limits={"cpu": "500m"})],
        [{"limits": {"cpu": amount}} for amount in (2, 0.25, True, None, {})],
    ),
    leaf(EmptyDirVolumeSource, [EmptyDirVolumeSource(size_limit="1Gi")], [{"sizeLimit": 1024}]),
]


def struct_class(name, annotations, /, **defaults):
    body = {"__module__": __name__, "__annotations__": annotations, **defaults}
    return type(Struct)(name, (Struct,), body)


def sometimes_stray(json):
    return lambda random: random.choice(STRAYS) if random.random() < 0.1 else json(random)


def optional(inner, _):
    return Shape(
        inner.annotation | None,
        lambda random: random.choice([None, inner.value(random)]),
        lambda random: None if random.random() < 0.2 else inner.json(random),
    )


def listed(inner, random):
    plain = Sequence[inner.annotation]
    return Shape(
        random.choice([plain, Annotated[plain, Meta(max_length=4)]]),
        lambda random: tuple(inner.value(random) for _ in range(random.randrange(3))),
        sometimes_stray(lambda random: [inner.json(random)]),
    )


def mapped(inner, random):
    return Shape(
        Mapping[random.choice([str, Literal["k", "l"]]), inner.annotation],
        lambda random: {"k": inner.value(random)},
        sometimes_stray(lambda random: {random.choice("kkkm"): inner.json(random)}),
    )


def holder(inner, random):
    """A class with one field, which is required or has a default."""
    defaults = random.choice([{}, {"held": inner.value(random)}])
    cls = struct_class("Holder", {"held": inner.annotation}, **defaults)
    return Shape(
        cls,
        lambda random: cls(held=inner.value(random)),
        lambda random: {} if random.random() < 0.1 else {"held": inner.json(random)},
    )


def shapes(seed):
    """Every leaf, inside up to two random wrappers, as the field of a class."""
    random, found = Random(seed), []
    for shape in LEAVES:
        for wrap in random.choices([optional, listed, mapped, holder], k=random.randrange(3)):
            shape = wrap(shape, random)
        found.append(holder(shape, random))
    return found


def spec_class(fields):
    """Field `f3` has the fourth shape. All are optional, so that an object can set just one."""
    annotations = {f"f{index}": shape.annotation | None for index, shape in enumerate(fields)}
    return struct_class("Spec", annotations, **dict.fromkeys(annotations))
