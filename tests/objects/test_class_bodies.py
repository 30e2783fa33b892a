"""Classes as people write them, with annotations that are only text."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

import msgspec
import pytest

from informers import Resource, Struct, UsageError, field, from_dict


class Sized(Struct):
    size: int = 1


def test_a_local_class_can_hold_itself():
    class Tree(Struct):
        branches: Sequence[Tree] = ()

    assert from_dict(Tree, {"branches": [{}]}) == Tree(branches=[Tree()])


def test_a_field_can_have_a_nested_class():
    class Box(Resource, api="tests.example.com/v1"):
        class Spec(Struct):
            size: int = 1

        spec: Spec = Spec()

    assert from_dict(Box, {"spec": {"size": 2}}).spec.size == 2


def test_a_field_without_a_type_would_hide_the_stored_value():
    with pytest.raises(UsageError, match=r"Large\.size is a field, so it needs a type"):

        class Large(Sized):
            size = 3

    with pytest.raises(UsageError, match="needs a type"):

        class Addressed(Struct):
            ip = field(name="IP", default="")


@pytest.mark.parametrize("foreign", [dataclasses.field, msgspec.field])
def test_another_librarys_field_is_refused(foreign):
    with pytest.raises(UsageError, match=r"use informers\.field"):

        class Bag(Struct):
            items: Sequence[int] = foreign(default_factory=list)
