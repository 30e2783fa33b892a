import pytest

from informers import Manager, UsageError
from tests.docs.blocks import ROOT, python_blocks

BUILT_IN, NONE_AS_A_VALUE, PROJECTION = python_blocks("docs/objects.md")


def test_the_built_in_example_runs():
    names = {"__name__": __name__}
    exec(BUILT_IN, names)
    assert names["moved"].metadata.name == "web"


def test_the_example_of_none_as_a_value_runs():
    names = {"__name__": __name__}
    exec(NONE_AS_A_VALUE, names)
    assert names["Quota"](limit=None).limit is None


def test_the_projection_passes_and_fails_as_shown():
    names = {"__name__": __name__}
    exec(PROJECTION, names)
    Manager().informer(names["SlimPod"])
    exec(PROJECTION.replace('name="podIP", ', "").partition("slim =")[0], names)
    with pytest.raises(UsageError) as raised:
        Manager().informer(names["SlimPod"])
    assert str(raised.value) in (ROOT / "docs/objects.md").read_text()
