"""An event that changes only the status reuses the cached object, and no other event does."""

import json

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from informers import Resource, Struct
from informers.api.core_v1 import PodStatus
from informers.objects.applied import managed_fields
from tests.cache.support import Watch, pod


def lone_pod(**changes):
    """Nothing is shared with a Pod that is no replica, so a part that is kept was not decoded."""
    return pod("a", replica=False, **changes)


def in_alphabetical_order(manifest):
    """As the server writes a custom resource."""
    manifest["metadata"]["resourceVersion"] = ""
    return json.loads(json.dumps(manifest, sort_keys=True))


@pytest.mark.parametrize("arrange", [dict, in_alphabetical_order])
@pytest.mark.parametrize("listed", [True, False])
def test_the_rest_is_kept_whatever_managed_fields_say(watch_of, listed, arrange):
    watch, first, second = watch_of(), lone_pod(), lone_pod(phase="Running")
    first["metadata"]["managedFields"] = [{"time": "early"}]
    second["metadata"]["managedFields"] = [{"time": "late"}]
    typed = {"kind": "Pod", "apiVersion": "v1"}  # which the items of a list lack
    old = watch.list(arrange(first))[0] if listed else watch.send(arrange(typed | first), "ADDED")
    new = watch.send(arrange(typed | second))
    assert new.spec is old.spec
    assert (old.status.phase, old.metadata.resource_version) == ("Pending", "1")
    assert (new.status.phase, new.metadata.resource_version) == ("Running", "2")
    assert watch.send(arrange(typed | first)).spec is old.spec


def test_a_change_outside_the_status_is_seen(watch_of):
    watch = watch_of()
    watch.send(lone_pod())
    assert watch.send(lone_pod(node="node-1")).spec.node_name == "node-1"
    assert watch.send(lone_pod(node="node-1", labels={"x": "1"})).metadata.labels == {"x": "1"}
    assert watch.send(lone_pod()).spec.node_name == ""


def test_a_deletion_carries_the_last_status(watch_of):
    watch = watch_of()
    old = watch.send(lone_pod())
    changes = watch.informer.changes()
    watch.run(changes.__anext__())
    assert watch.send(lone_pod(phase="Failed"), "DELETED") is None
    gone = watch.run(changes.__anext__())
    assert (gone.type, gone.object.status.phase) == ("DELETED", "Failed")
    assert gone.object.spec is old.spec


def test_losing_an_applied_field_is_seen_although_nothing_else_changed(watch_of):
    def owning(*fields):
        manifest, owned = lone_pod(), {f"f:{name}": {} for name in fields}
        manifest["metadata"]["annotations"] = {"applied.informers/us": "hash"}
        entry = {"manager": "us", "operation": "Apply", "fieldsV1": owned}
        manifest["metadata"]["managedFields"] = [entry]
        return manifest

    watch = watch_of()
    old, new = watch.send(owning("spec")), watch.send(owning())
    assert new.spec is old.spec
    assert [managed_fields(each)[0]["fieldsV1"] for each in (old, new)] == [{"f:spec": {}}, {}]


def test_a_status_that_does_not_fit_is_set_aside_until_it_does(watch_of):
    watch = watch_of()
    good = watch.send(lone_pod())
    assert watch.send(lone_pod(phase=7)) is good
    assert "status.phase" in watch.informer.set_aside[good.key]
    assert watch.send(lone_pod(phase="Running")).status.phase == "Running"
    assert not watch.informer.set_aside


def test_an_update_without_a_version_is_refused(watch_of, caplog):
    watch, manifest = watch_of(), lone_pod()
    watch.send(manifest)
    manifest["metadata"]["resourceVersion"] = ""
    watch.send_line(msgspec.json.encode({"type": "MODIFIED", "object": manifest}))
    assert "no resource version" in caplog.text
    assert watch.informer.get("shop/a").metadata.resource_version == "1"


@pytest.mark.parametrize("name", ["kind", "api_version"])
def test_a_class_that_declares_its_type_reads_it_from_an_event(watch_of, name):
    class Base(Resource, api="shop.example.com/v1"):
        status: PodStatus | None = None

    typed = type(Base)("Typed", (Base,), {"__annotations__": {name: str}, name: ""})
    watch = watch_of(typed)
    watch.list(lone_pod())
    new = watch.send({"kind": "given", "apiVersion": "given"} | lone_pod(phase="Running"))
    assert getattr(new, name) == "given"


class Leaf(Struct):
    text: str = ""
    resource_version: str = ""


class Inner(Struct):
    text: str = ""
    resource_version: str = ""
    metadata: Leaf | None = None
    status: Leaf | None = None


class Lookalike(Resource, api="shop.example.com/v1"):
    """The keys at which an event is cut also occur deeper down."""

    spec: Inner | None = None
    extra: Inner | None = None
    status: Inner | None = None


TEXT = st.sampled_from(["", "1", ',"status":{', ',"resourceVersion":"', '"}'])
LEAF = st.dictionaries(st.sampled_from(["text", "resourceVersion"]), TEXT)
INNER = st.builds(dict.__or__, LEAF, st.dictionaries(st.sampled_from(["metadata", "status"]), LEAF))
METADATA = {"name": "a", "namespace": "shop", "uid": "a", "resourceVersion": ""}
PARTS = st.one_of(
    st.tuples(st.sampled_from(["spec", "extra", "status", "status"]), st.none() | INNER),
    st.tuples(st.just("labels"), LEAF),
    st.tuples(st.just("uid"), st.sampled_from("ab")),
)


@given(
    order=st.permutations(["metadata", "spec", "extra", "status"]) | st.just(None),
    metadata_order=st.permutations([*METADATA, "labels"]),
    steps=st.lists(st.tuples(PARTS, st.booleans()), max_size=12),
)
def test_every_version_is_as_plain_decoding_gives_it(order, metadata_order, steps):
    """Each step changes or removes one part, in any order of keys."""
    parts = METADATA | {"status": {}}
    with Watch(Lookalike) as watch:
        for (name, value), listed in steps:
            parts[name] = value
            parts["metadata"] = {key: parts[key] for key in metadata_order if key in parts}
            keys = order or ["metadata", "spec", "extra", "status"]
            manifest = {key: parts[key] for key in keys if parts.get(key) is not None}
            cached = watch.list(manifest)[0] if listed else watch.send(manifest)
            assert cached == msgspec.json.decode(json.dumps(manifest), type=Lookalike)


@pytest.mark.parametrize("order", [("spec", "metadata", "status"), ("metadata", "status", "spec")])
def test_a_part_outside_the_middle_is_not_kept_once_it_is_gone(watch_of, order):
    parts = {"metadata": dict(METADATA), "spec": {"text": "old"}, "status": {}}
    watch = watch_of(Lookalike)
    watch.send({key: parts[key] for key in order})
    new = watch.send({"metadata": dict(METADATA), "status": {}})
    assert new.spec is None
    assert watch.send({"metadata": dict(METADATA), "status": {}}).status is new.status
