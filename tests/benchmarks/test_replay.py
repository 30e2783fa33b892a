import http.client
import json
import ssl
from contextlib import closing

import pytest

from benchmarks.replay import pods, wire
from benchmarks.replay.history import FIRST_VERSION, History, versions_in

METADATA_LIST = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"


@pytest.fixture(scope="module")
def replay(stage):
    with stage.replay(120) as running:
        yield running


@pytest.fixture
def get(stage, replay):
    address = json.loads(replay.kubeconfig.read_text())["clusters"][0]["cluster"]["server"]
    trust = ssl.create_default_context(cafile=stage.certificate)
    connection = http.client.HTTPSConnection(address[8:], context=trust, timeout=30)

    def request(query, accept="application/json"):
        connection.request("GET", f"/api/v1/pods?{query}", headers={"Accept": accept})
        return connection.getresponse()

    with closing(connection):
        yield request


def test_pods_differ_as_real_ones_do(get):
    body = get("").read()
    items = json.loads(body)["items"]
    assert b"~" not in body
    assert len({pod["metadata"]["generateName"] for pod in items}) == pods.WORKLOADS
    assert len({pod["spec"]["nodeName"] for pod in items}) == 120 // pods.PODS_PER_NODE
    for part, name in [("metadata", "name"), ("metadata", "uid"), ("status", "podIP")]:
        assert len({pod[part][name] for pod in items}) == 120
    assert len({json.dumps(pod["spec"]["volumes"]) for pod in items}) == 120


def test_pages_add_up_to_the_list_and_can_be_metadata_only(get):
    first = json.load(get("limit=100", METADATA_LIST))
    second = json.load(get(f"limit=100&continue={first['metadata']['continue']}", METADATA_LIST))
    assert "continue" not in second["metadata"]
    whole = json.load(get(""))["items"]
    assert first["items"] + second["items"] == [{"metadata": pod["metadata"]} for pod in whole]


def test_a_watch_sends_one_chunk_per_event_until_it_expires(get, replay):
    version = json.load(get("limit=1"))["metadata"]["resourceVersion"]
    before = replay.proof()
    stream = get(f"watch=1&resourceVersion={version}").fp

    def next_event():
        event = json.loads(stream.read(int(stream.readline(), 16)))
        stream.readline()
        return event

    after = replay.churn(20)
    live = [e["object"] for e in (next_event() for _ in range(20)) if e["type"] != "DELETED"]
    assert len(live) == after["seen"] - before["seen"] == versions_in(20)
    versions = sum(int(pod["metadata"]["resourceVersion"]) for pod in live)
    assert versions == after["checksum"] - before["checksum"]
    replay.expire(10)
    assert next_event()["object"]["code"] == 410


def test_a_round_touches_no_pod_twice():
    history = History(1500)
    history.churn(1500)
    assert len({pod.serial for _, pod in history.events}) == 1500
    with pytest.raises(ValueError, match="at most 1500"):
        history.churn(1510)


def test_filling_in_protobuf_keeps_its_lengths():
    uid = pods.TEXT_PLACEHOLDERS["uid"].encode()
    metadata = b"\x0a\x26\x2a\x24" + uid
    encoding = wire.Protobuf([metadata + b"\x12\x00"], 30, metadata_only=True)
    state = pods.PodState(0, 0, FIRST_VERSION)
    assert encoding.pod(state) == metadata[:4] + pods.text_values(state, 30)["uid"].encode()
    frame = encoding.event("ADDED", encoding.pod(state))
    assert int.from_bytes(frame[:4]) == len(frame) - 4
