"""Every Python block of the old manual runs on this commit, or has its step in the changelog."""

import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from pytest import ExitCode

from tests.docs.blocks import ROOT

from .releases import NEW, OLD, OLD_MANUAL, old_blocks

BROKEN = {}
"""For each page with a block that no longer runs, the words of its step in CHANGELOG.md."""

# The old test of this page imports a private name, so a case below runs the block.
DEPLOYMENTS = "docs/deployments.md"
# These check the pages' prose, which describes the old release.
ABOUT_PROSE = "test_links_lead_somewhere or test_every_option_and_verb_is_there"
PAGES = [
    page
    for page in sorted(str(path.relative_to(OLD_MANUAL)) for path in OLD_MANUAL.rglob("*.md"))
    if old_blocks(page)
]


def old_module(page):
    """It takes all of the page's blocks from the page, runs them, and checks what they do."""
    return f"test_{Path(page).stem.lower()}"


@pytest.fixture(scope="module")
def problems(tmp_path_factory):
    """For each module of the old docs tests, what went wrong in each test that ran."""
    report = tmp_path_factory.mktemp("manual") / "report.xml"
    files = [f"tests/docs/{old_module(page)}.py" for page in PAGES if page != DEPLOYMENTS]
    flags = ["-k", f"not ({ABOUT_PROSE})", "--continue-on-collection-errors", "--tb=short"]
    command = [sys.executable, "-m", "pytest", *files, *flags, f"--junitxml={report}"]
    run = subprocess.run(command, cwd=OLD_MANUAL, capture_output=True, text=True, timeout=500)
    assert run.returncode in (ExitCode.OK, ExitCode.TESTS_FAILED), run.stdout + run.stderr
    found = {}
    for case in ElementTree.parse(report).iter("testcase"):
        module = (case.get("classname") or case.get("name")).rpartition(".")[2]
        found.setdefault(module, []).append("".join(f"{each.tag}: {each.text}" for each in case))
    return found


@pytest.mark.parametrize("page", [page for page in PAGES if page != DEPLOYMENTS])
def test_the_blocks_of(page, problems):
    found = "\n".join(filter(None, problems[old_module(page)]))
    if page in BROKEN:
        assert found, "its blocks run, so it needs no exception"
        assert BROKEN[page] in (ROOT / "CHANGELOG.md").read_text(encoding="utf-8")
    else:
        assert not found, found


async def test_the_block_that_embeds_the_deployment_controllers(manager):
    [block], names = old_blocks(DEPLOYMENTS), {}
    exec(block, names)
    names["setup"](manager)
    async with manager:
        await manager.settle()
        samples = [sample for family in manager.registry.collect() for sample in family.samples]
    assert {"rollout", "image-import"} <= {sample.labels.get("controller") for sample in samples}


def test_no_block_is_missed():
    assert sum(len(old_blocks(page)) for page in PAGES) == 21


@pytest.mark.parametrize("release", [OLD, NEW], ids=lambda release: release.name)
async def test_each_release_imports_its_own_package(release):
    printed = await release.run(
        "python", "-c", "import informers as i; print(i.__file__)", cwd=OLD_MANUAL
    )
    assert (printed.strip() == str(ROOT / "informers/__init__.py")) == (release is NEW)
