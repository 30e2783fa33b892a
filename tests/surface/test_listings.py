"""The source against the listings beside this file, and against docs/api.md."""

import re

import pytest

from scripts.surface import ROOT, python_api
from scripts.surface.listing import DIRECTORY, STORED_NAMES, broken, listings, promised
from scripts.surface.reference import page


@pytest.fixture(scope="module")
def today():
    return listings()


def test_documented_names_still_work(today):
    names = {*today, *(path.name for path in DIRECTORY.glob("*.txt"))} - {STORED_NAMES}
    lost = [line for name in sorted(names) for line in broken(promised(name), today.get(name, ()))]
    advice = (
        "If users gain, put the upgrade step in CHANGELOG.md and delete these from the listing:"
    )
    assert not lost, "\n".join([advice, *lost])


def test_no_stored_name_is_gone(today):
    assert broken(promised(STORED_NAMES), today[STORED_NAMES]) == []


def test_every_stored_name_is_listed(today):
    assert {*today[STORED_NAMES]} - {*promised(STORED_NAMES)} == set(), "run `make surface`"


def test_no_private_name_is_promised(today):
    assert [line for line in today["python.txt"] if re.search(r"\b_[A-Za-z]", line)] == []


def test_the_reference_is_current():
    written = (ROOT / "docs/api.md").read_text(encoding="utf-8")
    assert written.splitlines() == page().splitlines(), "run `make surface`"


def test_every_public_name_has_a_docstring():
    """Its class's docstring may speak for an attribute or a special method."""
    missing = []
    for module in python_api.MODULES:
        for entry in python_api.entries(module):
            methods = [m for m in entry.members if not (m.is_attribute or m.name.endswith("__"))]
            missing += [] if entry.doc else [f"{module}.{entry.name}"]
            missing += [f"{module}.{entry.name}.{each.name}" for each in methods if not each.doc]
    assert missing == []
