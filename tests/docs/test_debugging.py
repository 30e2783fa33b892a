import re
from typing import get_args

from informers.manager.debug.shapes import Explanation, Overview, Pass, State
from tests.docs.blocks import ROOT

PAGE = (ROOT / "docs/debugging.md").read_text(encoding="utf-8")


def names_under(heading):
    section = PAGE.partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    return set(re.findall(r"`(\w+)`", section))


def test_every_state_and_field_is_documented():
    assert set(get_args(State)) <= names_under("Explain a key")
    for shape in (Explanation, Pass, Overview):
        assert set(shape.__struct_fields__) <= names_under("JSON")
