"""Untyped JSON is frozen at every depth."""

import copy
import json
from collections.abc import Mapping, Sequence
from typing import Any, NewType

import pytest
import yaml

from informers import Struct, Unstructured, from_dict, replace_at, to_dict
from informers.api.core_v1 import Container

Thing = Unstructured.of("tests.example.com/v1", "Thing")
TREE = {"a": [{"b": [1]}, []], "c": {}}


def containers_in(value):
    if isinstance(value, dict | list):
        yield value
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from containers_in(item)


@pytest.mark.parametrize(
    ("annotation", "given"),
    [
        *((each, TREE) for each in (Any, dict, Mapping[str, Any], NewType("Json", dict))),
        *((each, [TREE]) for each in (Any, tuple, Sequence, Sequence[Any], list[Any] | None)),
        (Mapping[str, Sequence[Any]], {"list": [TREE]}),
    ],
)
def test_no_part_of_a_field_can_be_changed(annotation, given):
    class Holder(Struct):
        value: annotation

    holder = from_dict(Holder, {"value": given})
    parts = list(containers_in(holder.value))
    assert len(parts) >= 6
    for part in parts:
        with pytest.raises(TypeError, match="frozen"):
            part.clear()
    assert to_dict(holder) == {"value": given}


def test_unstructured_is_frozen_and_its_copies_are_not():
    thing = from_dict(Thing, {"spec": TREE, "status": TREE, "data": TREE})
    for tree in (thing["spec"], thing.get("status"), thing.content["data"], thing.content["spec"]):
        with pytest.raises(TypeError, match="frozen"):
            tree["a"][0]["b"].append(2)
    for own in (copy.deepcopy(thing)["spec"], copy.deepcopy(thing["spec"]), to_dict(thing)["spec"]):
        own["a"][0]["b"].append(2)
    changed = replace_at(thing, lambda it: it["spec"]["a"][0]["b"][0], 2)
    assert changed["spec"]["a"][0]["b"] == [2]
    spec = thing["spec"]
    assert spec == json.loads(json.dumps(spec)) == yaml.safe_load(yaml.safe_dump(spec)) == TREE


def test_a_frozen_list_becomes_a_tuple_like_any_other():
    arguments = from_dict(Thing, {"args": ["a"]})["args"]
    assert Container(args=arguments) == from_dict(Container, {"args": ["a"]})


def test_what_an_object_was_built_from_is_left_alone():
    given = copy.deepcopy(TREE)
    thing = Thing(content={"spec": given})
    assert thing["spec"] == TREE
    given["a"].clear()
    assert thing["spec"] == TREE


def test_any_depth_can_be_read_but_not_a_loop():
    deep, loop = [], []
    for _ in range(5000):
        deep = [deep]
    assert len(Thing(content={"spec": deep})["spec"]) == 1
    loop += [loop, loop]
    with pytest.raises(RecursionError):
        Thing(content={"spec": loop})["spec"]
