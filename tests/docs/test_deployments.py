from informers import Manager
from informers.manager.manager import plan_of
from tests.docs.blocks import python_blocks


def test_the_setup_declares_the_reconcilers_that_the_page_lists():
    (source,) = python_blocks("docs/deployments.md")
    page, manager = {}, Manager()
    exec(source, page)
    page["setup"](manager)
    assert [runner.declared.name for runner in plan_of(manager).runners] == [
        "image-change", "config-change", "rollout", "status", "image-stream", "image-import",
    ]  # fmt: skip
