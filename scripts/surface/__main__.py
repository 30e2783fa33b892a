"""Write the reference, and add to the listings. A promised line is never taken out of them."""

from .listing import DIRECTORY, ROOT, listings
from .reference import page

for name, lines in listings().items():
    path = DIRECTORY / name
    promised = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
    path.write_text("".join(f"{line}\n" for line in sorted({*promised, *lines})), encoding="utf-8")
(ROOT / "docs" / "api.md").write_text(page(), encoding="utf-8")
