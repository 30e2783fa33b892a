"""What docs/metrics.md lists, which tests/monitoring holds equal to a running manager."""

import re

from . import ROOT


def manager_metrics() -> dict[str, tuple[str, set[str]]]:
    """Types and labels. A section's first line gives the labels that all its metrics have."""
    found = {}
    for section in _text().split("\n### ")[1:]:
        shared = re.search(r"^Labels: (.*?)\.", section, re.MULTILINE)
        rows = re.findall(r"^\| `(\w+)` \| (gauge|counter|histogram) \|(.*?)\|", section, re.M)
        for name, kind, more in rows:
            found[name] = kind, set(re.findall(r"`(\w+)`", more + (shared[1] if shared else "")))
    return found


def manager_routes() -> list[str]:
    return re.findall(r"^\| `(/[\w/]*)", _text(), re.MULTILINE)


def _text() -> str:
    return (ROOT / "docs/metrics.md").read_text(encoding="utf-8")
