"""Write the reference, and add to the listings. A promised line is never taken out of them."""

import sys

from . import ROOT
from .listing import DIRECTORY, broken, listings, promised
from .reference import page

lost = []
for name, lines in listings().items():
    before = promised(name)
    lost += broken(before, lines)
    text = "".join(f"{line}\n" for line in sorted({*before, *lines}))
    (DIRECTORY / name).write_text(text, encoding="utf-8")
(ROOT / "docs" / "api.md").write_text(page(), encoding="utf-8")
if lost:
    sys.exit("\n  ".join(["These promises are no longer kept:", *lost]))
