"""A patch made from a class's view of an object does what was meant to the whole object."""

import copy
import itertools
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from informers.client.patches import patch_between

HIDDEN = "undeclared"
SCALARS = st.sampled_from([0, 1, True, False, "", "x"])
KEYS = st.sampled_from(["a", "b", "c/d", "~0"])


def records(inner):
    return st.dictionaries(KEYS, inner, max_size=3)


def named(inner):
    names = st.lists(st.sampled_from("pqrs"), unique=True, max_size=4)
    return names.flatmap(
        lambda each: st.tuples(*(records(inner).map(lambda r, n=n: {**r, "name": n}) for n in each))
    ).map(list)


NAMED = records(
    st.recursive(
        SCALARS | st.lists(SCALARS, max_size=3), lambda i: records(i) | named(i), max_leaves=8
    )
)
ANY = records(st.recursive(SCALARS, lambda i: records(i) | st.lists(i, max_size=3), max_leaves=10))


def merged(target, patch):
    """RFC 7386."""
    if not isinstance(patch, dict):
        return patch
    result = dict(target) if isinstance(target, dict) else {}
    for name, value in patch.items():
        result[name] = merged(result.get(name), value)
    return {name: value for name, value in result.items() if value is not None}


def locate(document, pointer):
    for part in pointer.split("/")[1:]:
        parent = document
        key = int(part) if isinstance(parent, list) else part.replace("~1", "/").replace("~0", "~")
        present = key < len(parent) if isinstance(parent, list) else key in parent
        document = parent[key] if present else None
    return parent, key


def patched(target, patch):
    """RFC 6902, for a list."""
    if isinstance(patch, dict):
        return merged(target, patch)
    target = copy.deepcopy(target)
    for step in patch:
        if step["op"] != "add":
            parent, key = locate(target, step.get("from", step["path"]))
            taken = parent.pop(key)
        if step["op"] != "remove":
            parent, key = locate(target, step["path"])
            value = taken if step["op"] == "move" else copy.deepcopy(step["value"])
            if isinstance(parent, list):
                assert key <= len(parent)
                parent.insert(key, value)
            else:
                parent[key] = value
    return target


def stored(value, marks):
    """`value` with an undeclared field of its own in each record."""
    if isinstance(value, dict):
        return {HIDDEN: next(marks), **{name: stored(v, marks) for name, v in value.items()}}
    return [stored(item, marks) for item in value] if isinstance(value, list) else value


def declared(value):
    if isinstance(value, dict):
        return {name: declared(inner) for name, inner in value.items() if name != HIDDEN}
    return [declared(item) for item in value] if isinstance(value, list) else value


def hidden_fields(value, path=()):
    """By a path of field names and record names."""
    if isinstance(value, dict):
        yield path, value.get(HIDDEN)
        for name, inner in value.items():
            yield from hidden_fields(inner, (*path, name))
    elif isinstance(value, list):
        for item in value:
            if isinstance(item, dict):
                yield from hidden_fields(item, (*path, ("record", item["name"])))


def same(one, other):
    return json.dumps(one, sort_keys=True) == json.dumps(other, sort_keys=True)


def edited(value, random):
    """Mostly `value`: some scalars changed, and some fields and items moved or gone."""
    if isinstance(value, dict):
        kept = {name: v for name, v in value.items() if name == "name" or random.random() < 0.9}
        return {name: v if name == "name" else edited(v, random) for name, v in kept.items()}
    if isinstance(value, list):
        items = [edited(item, random) for item in value if random.random() < 0.8]
        if random.random() < 0.3:
            items.append({"name": "new"})
        return random.sample(items, len(items))
    return random.choice([value, value, 1, True, "y"])


RANDOM = st.randoms(use_true_random=True)  # seeded by the test's own seed


@given(ANY, ANY, RANDOM)
def test_the_declared_fields_end_up_as_intended(old, unrelated, random):
    for new in (unrelated, edited(old, random)):
        patch = patch_between(old, new)
        assert same(declared(patched(stored(old, itertools.count()), patch)), new)
        assert bool(patch) != same(old, new)


@settings(max_examples=60)
@given(NAMED, RANDOM)
def test_each_record_that_stays_keeps_its_own_undeclared_fields(old, random):
    whole, new = stored(old, itertools.count()), edited(old, random)
    before, after = (
        dict(hidden_fields(v)) for v in (whole, patched(whole, patch_between(old, new)))
    )
    assert after == {path: before.get(path) for path in after}


@pytest.mark.parametrize("wrap", [lambda item: item, lambda item: [item]])
@given(st.lists(st.integers(0, 1), min_size=1, max_size=4), st.integers(0, 3), st.integers(0, 2))
def test_editing_one_of_several_lookalikes_moves_no_undeclared_field(wrap, ports, at, port):
    old = {"ports": [wrap({"port": each}) for each in ports]}
    ports = [port if position == at else each for position, each in enumerate(ports)]
    new = {"ports": [wrap({"port": each}) for each in ports]}
    result = patched(stored(old, itertools.count()), patch_between(old, new))
    assert result == stored(new, itertools.count())


def test_true_is_not_one():
    assert same(patch_between({"a": {"b": 1}}, {"a": {"b": True}}), {"a": {"b": True}})
