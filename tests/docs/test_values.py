import pytest

from tests.docs.blocks import python_blocks


@pytest.mark.parametrize("block", python_blocks("docs/values.md"), ids=len)
def test_the_assertions_of_each_example_hold(block):
    assert "assert " in block
    exec(block, {"__name__": __name__})
