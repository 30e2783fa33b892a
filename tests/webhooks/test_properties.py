"""The two pure parts that must never lose anything, on many generated inputs."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from informers import InformersError, Manager, Resource, Struct, from_dict, replace, to_dict
from informers.objects.convert import to_plain
from informers.webhooks.conversion import convert
from informers.webhooks.kept import difference, read_kept, restore, write_kept
from informers.webhooks.patches import json_patch

keys = st.sampled_from(["name", "type", "a", "b/~"])
scalars = st.sampled_from([None, True, False, 0, 1, 2.5, "", "x", "y"])
values = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(keys, inner, max_size=3),
    max_leaves=12,
)
many = settings(max_examples=100)


def exact(value):
    """Python takes True for 1, and JSON does not."""
    return json.dumps(value, sort_keys=True)


def patched(document, operations):
    def place(pointer):
        *steps, last = (s.replace("~1", "/").replace("~0", "~") for s in pointer.split("/")[1:])
        parent = document
        for step in steps:
            parent = parent[int(step) if isinstance(parent, list) else step]
        return parent, int(last) if isinstance(parent, list) else last

    for each in to_plain(list(operations)):
        value = each.get("value")
        if each["op"] != "add":
            parent, at = place(each.get("from", each["path"]))
            removed = parent.pop(at)
            value = removed if each["op"] == "move" else value
        if each["op"] != "remove":
            parent, at = place(each["path"])
            parent.insert(at, value) if isinstance(parent, list) else parent.update({at: value})
    return document


@many
@given(values, values)
def test_what_was_kept_restores_any_value(seen, wanted):
    kept = difference(seen, wanted)
    assert exact(restore(read_kept(write_kept(kept)), seen) if kept else seen) == exact(wanted)


@many
@given(values, values)
def test_a_patch_makes_any_change(old, new):
    operations = json_patch({"v": old}, {"v": new})
    assert exact(patched(to_plain({"v": old}), operations)) == exact({"v": new})


class Port(Struct):
    number: int
    label: str = ""


class Ports(Struct):
    ports: Sequence[Port]


@many
@given(st.permutations(range(5)), st.lists(st.sampled_from("ked"), min_size=5, max_size=5))
def test_items_without_names_keep_their_hidden_fields(order, fates):
    """Each item is kept, edited or dropped."""
    raw = {"ports": [{"number": number, "hidden": number} for number in range(5)]}
    old = from_dict(Ports, raw)
    left = [(old.ports[at], fates[at]) for at in order if fates[at] != "d"]
    new = Ports(ports=[replace(port, label="x") if fate == "e" else port for port, fate in left])
    wanted = [to_dict(port) | {"hidden": port.number} for port in new.ports]
    assert patched(raw, json_patch(old, new)) == {"ports": wanted}


class WideSpec(Struct):
    seconds: int = 30
    hosts: Sequence[str] = ()
    extra: Mapping[str, Any] = {}


class Wide(Resource, api="pure.example.com/v2", kind="Probe"):
    spec: WideSpec = WideSpec()


class NarrowSpec(Struct):
    minutes: int = 1
    host: str = ""
    note: Any = None


class Narrow(Resource, api="pure.example.com/v1", kind="Probe"):
    spec: NarrowSpec = NarrowSpec()


def narrow(wide):
    return Narrow(
        spec=NarrowSpec(minutes=wide.spec.seconds // 60, host="".join(wide.spec.hosts[:1]))
    )


def widen(old):
    hosts = [old.spec.host] if old.spec.host else []
    return Wide(metadata=old.metadata, spec=WideSpec(seconds=old.spec.minutes * 60, hosts=hosts))


MANAGER = Manager()
MANAGER.crd(Wide)
MANAGER.version(Narrow, to_storage=widen, from_storage=narrow)
[KIND] = MANAGER.plan.webhooks.kinds
V1, V2 = "pure.example.com/v1", "pure.example.com/v2"
hosts, numbers = st.sampled_from(["", "a", "b", "c"]), st.integers(0, 200)
wide_specs = st.fixed_dictionaries(
    {},
    optional={
        "seconds": numbers,
        "hosts": st.lists(hosts, max_size=3),
        "extra": st.dictionaries(keys, values),
    },
)
narrow_specs = st.fixed_dictionaries(
    {}, optional={"minutes": numbers, "host": hosts, "note": values}
)


def probe(api, spec):
    metadata = {"name": "p", "labels": {"a": "b"}, "annotations": {"c": "d"}}
    return {"apiVersion": api, "kind": "Probe", "metadata": metadata, "spec": spec}


@many
@given(st.tuples(st.just((V2, V1)), wide_specs) | st.tuples(st.just((V1, V2)), narrow_specs))
def test_a_lossy_conversion_comes_back_whole(case):
    (home, away), spec = case
    back = convert(KIND, convert(KIND, probe(home, spec), away), home)
    assert exact(back) == exact(probe(home, spec))


@many
@given(wide_specs, narrow_specs)
def test_an_edit_in_the_other_version_reads_back_as_written(spec, edit):
    edited = convert(KIND, probe(V2, spec), V1)
    edited["spec"] |= edit
    stored = convert(KIND, edited, V2)
    assert exact(convert(KIND, stored, V1)["spec"]) == exact(edited["spec"])
    assert stored["spec"].get("extra", {}) == spec.get("extra", {})
    assert from_dict(Wide, stored).spec.seconds // 60 == edited["spec"]["minutes"]
    assert narrow(from_dict(Wide, stored)).spec.host == edited["spec"].get("host", "")


def test_one_contradiction_among_many_kept_parts_loses_only_that_part():
    extra = {f"key-{number}": number for number in range(2000)}
    edited = convert(KIND, probe(V2, {"hosts": ["", "b"], "extra": extra}), V1)
    edited["spec"]["host"] = "c"  # The hosts that were kept would come before it.
    spec = from_dict(Wide, convert(KIND, edited, V2)).spec
    assert (spec.hosts, spec.extra) == (("c",), extra)


def test_too_much_to_keep_is_refused():
    with pytest.raises(InformersError, match="does not fit in an annotation"):
        convert(KIND, probe(V2, {"extra": {"text": "a" * 2**20}}), V1)
