from unittest import mock

from informers import Manager
from tests.docs.blocks import python_blocks


def test_the_setup_declares_the_reconcilers_that_the_page_lists():
    (source,) = python_blocks("docs/deployments.md")
    page, manager = {}, mock.Mock(wraps=Manager(), namespace=None, namespaces=None, shards=None)
    exec(source, page)
    page["setup"](manager)
    calls = manager.method_calls
    assert [given[0] for name, given, _ in calls if name.endswith("controller")] == [
        "image-change", "config-change", "rollout", "status", "image-stream", "image-import",
    ]  # fmt: skip
