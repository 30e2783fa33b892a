import re

import pytest

from informers import Key, from_dict
from informers.api.core_v1 import ConfigMap
from tests.docs.blocks import ROOT, python_blocks

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md"]
PAGES += sorted(ROOT.glob("docs/**/*.md"))


async def test_the_first_controller_greets(manager, namespace):
    names = {}
    exec(*python_blocks("README.md"), names)
    names["setup"](manager)
    body = {"metadata": {"name": "hi", "namespace": namespace}, "spec": {"name": "world"}}
    async with manager:
        await manager.cluster.create(from_dict(names["Greeting"], body))
        await manager.settle()
        child = await manager.cluster.get(ConfigMap, Key(namespace, "hi"))
    assert child.data == {"message": "Hello, world!"}


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link
