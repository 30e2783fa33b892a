"""The shortcuts in decoding save memory and time, and must never change a value."""

import copy
import gc
import json
from functools import partial
from typing import Any

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from kubernetes_asyncio.client import V1Pod

from informers import Resource, Struct, Unstructured, from_dict, replace, to_dict
from informers.api.core_v1 import Pod
from tests.cache.support import Watch, pod


@pytest.mark.parametrize("listed", [True, False])
def test_replicas_share_what_is_equal(watch_of, listed):
    watch, manifests = watch_of(), [pod("a", "node-1"), pod("b", "node-2", ("web:2", "proxy:1"))]
    first, second = watch.list(*manifests) if listed else map(watch.send, manifests)
    assert second.metadata.labels is first.metadata.labels
    assert second.spec.containers[1] is first.spec.containers[1]
    assert (second.spec.node_name, second.spec.containers[0].image) == ("node-2", "web:2")
    assert (first.spec.node_name, first.spec.containers[0].image) == ("node-1", "web:1")


def test_scheduling_a_pod_keeps_its_parts_shared(watch_of):
    watch = watch_of()
    first, _ = watch.list(pod("a"), pod("b"))
    assert watch.send(pod("b", "node-1")).spec.containers is first.spec.containers


def test_a_cached_object_equals_and_copies_like_any_other(watch_of):
    manifest = pod("a")
    cached = watch_of().send(manifest)
    assert cached == from_dict(Pod, manifest) == copy.deepcopy(cached) == replace(cached)
    assert to_dict(cached).keys() == to_dict(from_dict(Pod, manifest)).keys()
    assert "digest" not in repr(cached)


def test_a_spec_that_does_not_fit_is_set_aside_until_it_does(watch_of):
    watch = watch_of()
    good = watch.send(pod("a"))
    assert watch.send(pod("a") | {"spec": {"containers": 7}}) is good
    assert "spec.containers" in watch.informer.set_aside[good.key]
    assert watch.send(pod("a")).spec == good.spec
    assert not watch.informer.set_aside


def test_a_transform_gets_the_spec_as_it_was_sent(watch_of):
    def drop_a_container(pod):
        return replace(pod, spec=replace(pod.spec, containers=pod.spec.containers[1:]))

    watch = watch_of(transform=drop_a_container)
    assert [len(watch.send(pod("a")).spec.containers) for _ in range(2)] == [1, 1]


def test_what_a_transform_keeps_is_shared_if_it_keeps_the_class(watch_of):
    def slim(pod):
        return replace(pod, status=None) if pod.spec.node_name else Resource(metadata=pod.metadata)

    manifests = [pod("a"), pod("b", "node-1"), pod("c", "node-2"), pod("d")]
    a, b, c, d = watch_of(transform=slim).list(*manifests)
    assert c.spec.containers is b.spec.containers
    assert (type(a), type(d)) == (Resource, Resource)


@pytest.mark.parametrize("cls", [Unstructured.of("v1", "Pod"), V1Pod])
def test_other_kinds_of_class_keep_their_values(watch_of, cls):
    first, second = watch_of(cls).list(pod("a"), pod("b", labels={"app": "other"}))
    assert (first.metadata.labels, second.metadata.labels) == ({"app": "web"}, {"app": "other"})


def test_churn_does_not_pile_up_young_objects_for_one_long_collection(watch_of, request):
    watch = watch_of()
    watch.list(*(pod(f"p{number}") for number in range(3000)))
    # In a real watch, frees cancel out allocations, and no threshold is ever reached.
    request.addfinalizer(partial(gc.set_threshold, *gc.get_threshold()))
    gc.set_threshold(10**9)
    gc.collect()
    for number in range(3000):
        watch.send(pod(f"p{number}") | {"status": {"conditions": [{"type": "Ready"}]}})
    assert len(gc.get_objects(generation=0)) < 2000


class LooseSpec(Struct):
    anything: Any = None
    number: float = 1.0
    either: int | bool = 0


class Loose(Resource, api="shop.example.com/v1"):
    spec: LooseSpec


@pytest.mark.parametrize(
    ("name", "first", "second"),
    [("anything", [1], [True]), ("number", 0.0, -0.0), ("either", 1, True)],
)
def test_values_that_are_only_equal_are_not_mistaken_for_each_other(watch_of, name, first, second):
    watch = watch_of(Loose)
    watch.send(pod("a") | {"spec": {name: first}})
    assert repr(getattr(watch.send(pod("a") | {"spec": {name: second}}).spec, name)) == repr(second)


JSON_LIKE = st.lists(st.sampled_from([*'[]{},:"\\', ',"managedFields":[', ']},"spec":'])).map(
    "".join
)
NESTED = st.recursive(
    JSON_LIKE,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(JSON_LIKE, inner, max_size=2),
    max_leaves=4,
)


@given(note=JSON_LIKE, manager=JSON_LIKE, owned=NESTED)
def test_skipping_managed_fields_loses_nothing_whatever_they_hold(note, manager, owned):
    manifest = pod("a")
    manifest["metadata"] |= {
        "annotations": {"note": note},
        "managedFields": [{"manager": manager, "fieldsV1": owned}],
        "finalizers": ["after"],
    }
    with Watch() as watch:
        assert watch.send(manifest) == from_dict(Pod, manifest)


def test_a_field_that_is_only_named_like_managed_fields_is_kept(watch_of):
    embedded = {"name": "inner", "managedFields": [{"manager": "someone"}]}
    assert (
        watch_of(Loose).send(pod("a") | {"spec": {"anything": embedded}}).spec.anything == embedded
    )


def test_an_event_that_breaks_off_in_managed_fields_is_not_joined_to_the_next(watch_of, caplog):
    head = b'{"type":"ADDED","object":{"metadata":{"name":"a","resourceVersion":"1"'
    line = head + b',"managedFields":[{"ma' + head + b',"managedFields":[{}]},"spec":{}}}'
    watch = watch_of()
    watch.send_line(line)
    assert (list(watch.informer), "is not Kubernetes JSON" in caplog.text) == ([], True)


PODS = st.builds(
    pod,
    name=st.sampled_from("abc"),
    node=st.sampled_from(["", "node-1", "node-2"]),
    images=st.lists(st.sampled_from(["web:1", "web:2", None]), max_size=3),
    phase=st.sampled_from(["Pending", "Running", None]),
    labels=st.dictionaries(st.sampled_from("xy"), st.sampled_from("12")),
    replica=st.booleans(),
)
GAPS = st.dictionaries(st.sampled_from(["spec", "status"]), st.sampled_from([None, {}]), max_size=1)


@given(st.lists(st.tuples(PODS, GAPS, st.booleans()), max_size=12))
def test_every_version_is_as_plain_decoding_gives_it_and_stays_so(steps):
    versions = []
    with Watch() as watch:
        for manifest, gaps, listed in steps:
            manifest = manifest | gaps
            cached = watch.list(manifest)[0] if listed else watch.send(manifest)
            versions.append((cached, msgspec.json.decode(json.dumps(manifest), type=Pod)))
    for cached, plain in versions:
        assert msgspec.json.encode(cached, order="sorted") == msgspec.json.encode(
            plain, order="sorted"
        )
