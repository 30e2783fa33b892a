import re

from scripts.surface import debug_json
from tests.docs.blocks import ROOT

PAGE = (ROOT / "docs/debugging.md").read_text(encoding="utf-8")


def names_under(heading):
    section = PAGE.partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    return set(re.findall(r"`(\w+)`", section))


def test_every_state_and_field_is_documented():
    listing = "\n".join(debug_json.answers())
    states = set(re.findall(r"^/debug/explain: \.state may be '(\w+)'", listing, re.M))
    fields = set(re.findall(r"^/debug/\w+: (?:\.running)?\.(\w+) is", listing, re.M))
    assert {"idle"} < states <= names_under("Explain a key")
    assert {"summary", "raised_at", "stalls"} < fields <= names_under("JSON")
