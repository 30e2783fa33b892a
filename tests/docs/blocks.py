"""Read the code that the manual shows, so that tests run exactly what readers see."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def python_blocks(page):
    """The source of each Python block of `page`, a path from the project's root."""
    text = (ROOT / page).read_text(encoding="utf-8")
    return re.findall(r"^```python\n(.*?)^```$", text, re.DOTALL | re.MULTILINE)
