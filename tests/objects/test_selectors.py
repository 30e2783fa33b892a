import pytest
from hypothesis import given
from hypothesis import strategies as st

from informers import LabelSelector, LabelSelectorRequirement, UsageError
from informers.objects.selectors import field_selector_text, label_selector_text

keys = st.sampled_from(["app", "in", "notin", "example.com/tier", "a.b_c"])
values = st.sampled_from(["", "web", "in", "7", "a-b"])
requirements = st.builds(
    lambda key, operator, chosen: LabelSelectorRequirement(
        key=key, operator=operator, values=chosen if operator.endswith("In") else []
    ),
    keys,
    st.sampled_from(["In", "NotIn", "Exists", "DoesNotExist"]),
    st.lists(values, min_size=1, max_size=3, unique=True),
)


@given(st.lists(requirements, max_size=4), st.dictionaries(keys, values))
def test_printing_and_parsing_keeps_the_meaning(tests, labels):
    selector = LabelSelector(match_expressions=tests)
    parsed = LabelSelector.parse(str(selector))
    assert parsed.matches(labels) == selector.matches(labels)
    assert str(parsed) == str(selector)


@given(st.text("ab=!,() in<>1/", max_size=16))
def test_any_text_parses_to_a_fixed_point_or_is_refused(text):
    try:
        printed = label_selector_text(text)
    except UsageError:
        return
    assert label_selector_text(printed) == printed


@pytest.mark.parametrize(
    ("text", "selected"),
    [
        ("", True),
        ("app == web , size>2", True),
        ("app in (db, web),!canary", True),
        ("tier!=db", True),
        ("tier notin (db)", True),
        ("tier", False),
        ("size<2", False),
        ("app>1", False),
    ],
)
def test_matching(text, selected):
    assert LabelSelector.parse(text).matches({"app": "web", "size": "3"}) is selected


@pytest.mark.parametrize("text", ["a=b,", "=b", "a b", "a in b", "a>b", "a=b c", "a in (b c)"])
def test_bad_selectors_are_refused(text):
    with pytest.raises(UsageError):
        LabelSelector.parse(text)


def test_values_cannot_add_terms():
    with pytest.raises(UsageError, match="not a valid value"):
        label_selector_text({"app": "a,b=c"})
    assert field_selector_text({"metadata.name": "a,b=c"}) == r"metadata.name=a\,b\=c"
