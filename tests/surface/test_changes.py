"""Which edits to a signature, or to JSON, break a promise, and which only add one."""

import itertools
from typing import Literal

import pytest
from msgspec import defstruct

from scripts.surface import debug_json, python_api
from scripts.surface.listing import broken

BEFORE = """
from dataclasses import dataclass
from typing import Literal

__all__ = ["Column", "get"]
Mode = Literal["watch", "poll"]
LIMIT = 5

@dataclass
class Column:
    name: str
    path: str

def get(name: str, kind: str, *, mode: Mode = "watch", limit: int = LIMIT) -> "Column": ...
"""
_numbers = itertools.count()


@pytest.fixture
def broken_by(tmp_path, monkeypatch):
    def lines(text):
        name = f"surface_sample_{next(_numbers)}"
        (tmp_path / f"{name}.py").write_text(text)
        monkeypatch.syspath_prepend(tmp_path)
        entries = [each for top in python_api.entries(name) for each in (top, *top.members)]
        return [f"{each.name}: {promise}" for each in entries for promise in each.promises]

    def broken_by(old, new):
        assert old in BEFORE
        return broken(lines(BEFORE), lines(BEFORE.replace(old, new)))

    return broken_by


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("*,", "*, more: int = 0,"),
        ("kind: str,", "kind: str = '',"),
        ("kind: str,", "kind: str | type,"),
        ('"poll"]', '"stream", "poll"]'),
        ("path: str", "path: str\n    wide: bool = False"),
        ("Mode", "Style"),
        ('-> "Column"', "-> Column"),
    ],
)
def test_a_harmless_edit_breaks_nothing(broken_by, old, new):
    assert broken_by(old, new) == []


@pytest.mark.parametrize(
    ("old", "new", "promise"),
    [
        ('"Column", "get"', '"get"', "Column: class"),
        ("*,", "*, more: int,", "get: needs only (name, kind)"),
        ("name: str, kind: str", "kind: str, name: str", "get: argument 1 is name"),
        ("limit:", "most:", "get: limit may be int"),
        (', "poll"]', "]", "get: mode may be 'poll'"),
        ("LIMIT = 5", "LIMIT = 6", "get: limit defaults to 5"),
        ("def get", "async def get", "get: function returning Column"),
        ("    path", "    wide: bool\n    path", "Column: argument 2 is path"),
    ],
)
def test_a_breaking_edit_names_the_promise(broken_by, old, new, promise):
    assert promise in broken_by(old, new)


@pytest.mark.parametrize(
    ("fields", "lost"),
    [
        ({"state": Literal["idle", "busy", "new"], "more": int}, []),
        ({"state": Literal["idle"]}, [".keys[].state may be 'busy'"]),
        ({"state": Literal["idle", "busy"] | None}, [".keys[].state is a string"]),
        (
            {"phase": Literal["idle", "busy"]},
            [f".keys[].state {fact}" for fact in ("is a string", "may be 'busy'", "may be 'idle'")],
        ),
    ],
)
def test_a_json_field_keeps_its_name_type_and_values(fields, lost):
    def lines(fields):
        inner = defstruct("Inner", list(fields.items()))
        return list(debug_json.promises(defstruct("Outer", [("keys", list[inner])])))

    assert broken(lines({"state": Literal["idle", "busy"]}), lines(fields)) == lost
