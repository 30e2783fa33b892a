import sys
from types import ModuleType

import pytest

from tests.docs.blocks import python_blocks


@pytest.fixture
def tutorial_tests(monkeypatch):
    *operator, tests = python_blocks("docs/tutorial.md")
    monkeypatch.setitem(sys.modules, "shop", ModuleType("shop"))
    exec("\n".join(operator), vars(sys.modules["shop"]))
    names = {}
    exec(tests, names)
    return names


async def test_the_tutorials_own_tests_pass(tutorial_tests, manager, namespace):
    found = [name for name in tutorial_tests if name.startswith("test_")]
    assert found == ["test_it_waits_for_its_config_map", "test_it_makes_a_deployment"]
    await tutorial_tests[found[0]]()
    await tutorial_tests[found[1]](manager, namespace)
