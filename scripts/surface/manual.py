"""What docs/metrics.md lists, which tests/monitoring holds equal to a running manager."""

import re

from . import ROOT


def manager_metrics(*, named_cluster: bool = False) -> dict[str, tuple[str, set[str]]]:
    """Types and labels. A section's first line gives the labels that all its metrics have."""
    found = {}
    for section in _text().split("\n### ")[1:]:
        shared = re.search(r"^Labels: (.*?)\.", section, re.MULTILINE)
        rows = re.findall(r"^\| `(\w+)` \| (gauge|counter|histogram) \|(.*?)\|", section, re.M)
        for name, kind, more in rows:
            found[name] = kind, set(re.findall(r"`(\w+)`", more + (shared[1] if shared else "")))
            if named_cluster and _adds_cluster(section, name):
                found[name][1].add("cluster")
    return found


def _adds_cluster(section: str, metric: str) -> bool:
    """The sentence that says so names only the metrics that are left out."""
    sentence = re.search(r"given a name([^.]*) adds? `cluster`", " ".join(section.split()))
    return sentence is not None and f"`{metric}`" not in sentence[1]


def manager_routes() -> list[str]:
    return re.findall(r"^\| `(/[\w/]*)", _text(), re.MULTILINE)


def _text() -> str:
    return (ROOT / "docs/metrics.md").read_text(encoding="utf-8")
