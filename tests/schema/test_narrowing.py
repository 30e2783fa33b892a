import pytest

from informers.schema.narrowing import narrowings

TEXT, INTEGER = {"type": "string"}, {"type": "integer"}
KEEP = {"x-kubernetes-preserve-unknown-fields": True}
EMBEDDED = {"x-kubernetes-embedded-resource": True}


def struct(**properties):
    return {"type": "object", "properties": properties}


def array(items):
    return {"type": "array", "items": items}


def mapping(values):
    return {"type": "object", "additionalProperties": values}


def keyed(*keys):
    return array(struct()) | {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": keys}


def version(name, spec=TEXT, served=True, storage=True):
    schema = {"openAPIV3Schema": struct(spec=spec)}
    return {"name": name, "served": served, "storage": storage, "schema": schema}


def crd(*versions, **spec):
    return {"spec": {"scope": "Namespaced", "names": {"kind": "A"}, "versions": versions} | spec}


@pytest.mark.parametrize(
    ("wide", "narrow", "line"),
    [
        (struct(a=TEXT), struct(), ".spec.a is removed"),
        (array(struct(a=TEXT)), array(struct()), ".spec[].a is removed"),
        (mapping(struct(a=TEXT)), mapping(struct()), ".spec.*.a is removed"),
        (mapping(TEXT), struct(a=TEXT), "no longer keeps unknown fields"),
        (struct() | KEEP, struct(), "no longer keeps unknown fields"),
        (struct() | KEEP, struct(a=TEXT) | KEEP, ".spec.a changes type from any to string"),
        (struct() | KEEP, mapping(TEXT), ".spec.* changes type from any to string"),
        (KEEP, array(TEXT), "from any to array"),
        ({"type": "number"}, INTEGER, "from number to integer"),
        ({"x-kubernetes-int-or-string": True}, TEXT, "from int-or-string to string"),
        (TEXT, TEXT | {"enum": ["a"]}, "is limited to ['a']"),
        (TEXT | {"enum": ["a", "b"]}, TEXT | {"enum": ["a"]}, "no longer accepts ['b']"),
        (struct(a=TEXT), struct(a=TEXT) | {"required": ["a"]}, ".spec.a becomes required"),
        (TEXT | {"nullable": True}, TEXT, "no longer keeps null"),
        (INTEGER, INTEGER | {"minimum": 0}, "tighter minimum: 0 (was none)"),
        (INTEGER | {"maximum": 5}, INTEGER | {"maximum": 5, "exclusiveMaximum": True}, "exclusive"),
        (TEXT | {"maxLength": 5}, TEXT | {"maxLength": 4}, "tighter maxLength: 4 (was 5)"),
        (TEXT, TEXT | {"pattern": "^a"}, "new pattern"),
        (INTEGER | {"format": "int64"}, INTEGER | {"format": "int32"}, "new format"),
        (TEXT, TEXT | {"x-kubernetes-validations": [{"rule": "self != ''"}]}, "new rule"),
        (array(TEXT), array(TEXT) | {"x-kubernetes-list-type": "set"}, "duplicate"),
        (keyed("a", "b"), keyed("a"), "unique by a"),
    ],
)
def test_a_narrowing_is_found_and_its_reverse_is_not(wide, narrow, line):
    [found] = narrowings(crd(version("v1", wide)), crd(version("v1", narrow)))
    assert found.startswith("v1: .spec")
    assert line in found
    assert narrowings(crd(version("v1", narrow)), crd(version("v1", wide))) == []


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (struct(), struct(a=TEXT | {"default": "x"}) | {"required": ["a"]}),
        (struct(), struct(a=struct(b=TEXT) | {"required": ["b"]})),
        (TEXT, TEXT | {"description": "new", "minLength": 0}),
    ],
)
def test_harmless_changes_pass(before, after):
    assert narrowings(crd(version("v1", before)), crd(version("v1", after))) == []


def test_an_embedded_resource_must_keep_its_metadata():
    embedded = crd(version("v1", struct(a=TEXT) | EMBEDDED))
    [found] = narrowings(embedded, crd(version("v1", struct(a=TEXT))))
    assert "metadata would be pruned" in found


def test_changes_to_versions_and_names_are_found():
    webhook = {"strategy": "Webhook"}
    installed = crd(version("v1"), version("v2", storage=False), conversion=webhook)
    wanted = crd(version("v1", served=False), scope="Cluster", names={"kind": "B"})
    assert narrowings(installed, wanted) == [
        "the scope changes from Namespaced to Cluster",
        "the kind changes from A to B",
        "the conversion webhook is removed",
        "v1: the version is no longer served",
        "v2: the version is removed",
    ]


def test_a_narrower_storage_version_prunes_the_others():
    old = struct(a=TEXT)
    wanted = crd(version("v1", old, storage=False), version("v2", struct()))
    [found] = narrowings(crd(version("v1", old)), wanted)
    assert found.startswith("v1 stored as v2: .spec.a is removed")
