"""Rewrite docs/api.md, record new stored names, and report the promises that are broken."""

import sys

from . import ROOT
from .listing import DIRECTORY, STORED_NAMES, broken, listings, promised
from .reference import page

today = listings()
names = sorted({*promised(STORED_NAMES), *today[STORED_NAMES]})
(DIRECTORY / STORED_NAMES).write_text("".join(f"{name}\n" for name in names), encoding="utf-8")
(ROOT / "docs" / "api.md").write_text(page(), encoding="utf-8")
if lost := [line for name, lines in today.items() for line in broken(promised(name), lines)]:
    sys.exit("\n  ".join(["These promises are no longer kept; see CONTRIBUTING.md:", *lost]))
