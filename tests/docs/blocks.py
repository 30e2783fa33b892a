"""Read the code that the manual shows, so that tests run exactly what readers see."""

import re
from pathlib import Path
from types import ModuleType

ROOT = Path(__file__).parents[2]


def blocks(page, language):
    """The text of each such block of `page`, a path from the project's root."""
    text = (ROOT / page).read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```$", text, re.DOTALL | re.MULTILINE)


def python_blocks(page):
    return blocks(page, "python")


def program(page):
    """The module that the page's only Python block makes."""
    (source,), module = python_blocks(page), ModuleType(Path(page).stem)
    exec(compile(source, page, "exec"), vars(module))
    return module
