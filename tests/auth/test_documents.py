"""YAML and JSON, as people save them and as they go wrong."""

import io
import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from informers import ConfigError
from informers.schema.documents import MAX_BYTES, parse_documents, read_documents

OBJECTS = [{"kind": "A", "name": "zoë"}, {"kind": "B", "text": "one\ntwo\n"}]
YAML = "# note\n---\nkind: A\nname: zoë\n---\n---\nkind: B\ntext: |\n  one\n  two\n...\n"
LIST = {"kind": "List", "items": [OBJECTS[0], {"kind": "List", "items": OBJECTS[1:]}]}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        YAML,
        YAML.replace("\n", "\r\n"),
        json.dumps(LIST, indent="\t"),
        "\n".join(map(json.dumps, OBJECTS)),
        "\n---\n".join(map(json.dumps, OBJECTS)),
    ],
    ids=["YAML", "CRLF", "List", "JSON lines", "JSON in YAML"],
)
def test_every_way_of_saving_reads_the_same(text, encoding):
    assert parse_documents(text.encode(encoding), "file") == OBJECTS


def test_big_endian_utf_16_is_read():
    assert parse_documents(f"\ufeff{YAML}".encode("utf-16-be"), "file") == OBJECTS


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32", "utf-32-be"])
@pytest.mark.parametrize("text", [YAML, "kind: A", json.dumps(LIST)])
def test_other_encodings_are_refused_with_the_fix(text, encoding):
    with pytest.raises(ConfigError, match=r"^file, line \d+: .*; save it as UTF-8$"):
        parse_documents(text.encode(encoding), "file")


def test_json_may_hold_characters_that_yaml_may_not():
    assert parse_documents('{"a": "\x7f\x9f"}'.encode(), "file") == [{"a": "\x7f\x9f"}]


def test_scalars_and_keys():
    text = "on: [2024-01-02, =, 12:30, '1', !!str 2, 0644, 0x1f, 1e3, 1.2.3, yes, ~, .inf]\n80: x"
    values = ["2024-01-02", "=", "12:30", "1", "2", 420, 31, 1000.0, "1.2.3", True, None, ".inf"]
    assert parse_documents(text, "file") == [{"on": values, "80": "x"}]


def test_aliases_are_copies_and_merges_yield():
    [document] = parse_documents("a: &a {x: [1], z: 1}\nb: {z: 2, <<: *a}", "file")
    document["a"]["x"].append(2)
    assert document["b"] == {"x": [1], "z": 2}


def test_a_servers_list_is_flattened_but_an_object_called_list_is_not():
    pods = {"apiVersion": "v1", "kind": "PodList", "items": [{}]}
    assert parse_documents(json.dumps(pods), "file") == [{"apiVersion": "v1", "kind": "Pod"}]
    allowed = {"kind": "AllowList", "metadata": {"name": "a"}, "items": ["x"]}
    assert parse_documents(json.dumps(allowed), "file") == [allowed]


def test_files_and_standard_input(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(YAML.encode())))
    assert read_documents("-") == OBJECTS
    with pytest.raises(ConfigError, match=f"cannot read {tmp_path}: Is a directory"):
        read_documents(tmp_path)
    with pytest.raises(ConfigError, match="larger than 64 MiB"):
        read_documents("/dev/zero")
    with pytest.raises(ConfigError, match="larger than 64 MiB"):
        parse_documents(bytes(MAX_BYTES + 1), "file")


BOMB = "a0: &a0 s3cr3t\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
TOWER = "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(300))
BAD = {
    "line 2: not valid YAML": "a: 1\nb: s3cr3t: x",
    "line 2: .*spaces, not tabs": "a:\n\tb: s3cr3t",
    "line 2: .*no-break space": "a:\xa0s3cr3t\nb: 1",
    "line 1: .*Markdown fence": "```yaml\na: s3cr3t\n```",
    "remove the // or": '// note\n{\n"a": "s3cr3t"}',
    "line 2: .*control characters": "a: 1\nb: s3cr3t\0",
    "line 2: not valid UTF-8": b"a: 1\nb: s3cr3t\xe9\n",
    "line 2: not valid JSON": '{"a": 1,\n"b": "s3cr3t',
    "line 3: expected a mapping": "a: 1\n---\ns3cr3t",
    "item 1: expected a mapping": "kind: List\nitems: [s3cr3t]",
    "line 1: an alias has no anchor": "a: &s3cr3t [*s3cr3t]",
    "unrendered template": "a: {{ s3cr3t }}",
    "merges mappings only": "<<: s3cr3t",
    "aliases add more than": BOMB,
    "line 201: nested deeper": TOWER,
    "line 1: .*nest": "a: " + "[" * 100_000,
    "nested deeper": '{"a":' * 100_000,
    "deeper than 200": '{"a":' * 201 + "1" + "}" * 201,
    "too many digits": '{"a": ' + "1" * 5000 + "}",
}


@pytest.mark.parametrize(("message", "data"), BAD.items(), ids=BAD)
def test_errors_give_the_place_and_no_content(message, data):
    with pytest.raises(ConfigError, match=f"^file.*{message}") as caught:
        parse_documents(data, "file")
    assert "s3cr3t" not in str(caught.value)


def test_without_libyaml(monkeypatch):
    monkeypatch.setattr(yaml, "__with_libyaml__", False)
    assert parse_documents(YAML, "file") == OBJECTS
    with pytest.raises(ConfigError, match="line 1") as caught:
        parse_documents("a: !s3cr3t!x y", "file")
    assert "s3cr3t" not in str(caught.value)


@given(st.text("ab1 \n\t:-,[]{}&*!|>'\"#%<?.\\u", max_size=30))
def test_any_text_gives_json_values_or_a_config_error(text):
    try:
        documents = parse_documents(text, "file")
    except ConfigError as error:
        assert str(error).startswith("file, line ")
    else:
        assert json.loads(json.dumps(documents)) == documents
