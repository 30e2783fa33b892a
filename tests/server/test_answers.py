"""Answers that only newer servers, aggregated APIs or webhooks give."""

import asyncio
import gzip
import sys
from collections.abc import Mapping
from importlib.metadata import version

import pytest
from aiohttp import web
from kubernetes_asyncio.client import CoreV1Api

from informers import ApiError, Key, NotFound, NotSynced, Resource, Unstructured, resource_type
from informers.api.core_v1 import ConfigMap, Secret
from tests.faults.scripted import line
from tests.server.support import answered_by, listing, manifest
from tests.support import eventually, total


class PodMetrics(Resource, api="metrics.k8s.io/v1beta1", plural="pods"):
    usage: Mapping[str, str] = {}


async def test_a_streaming_list_of_several_gzip_members_is_followed(tmp_path):
    def event(type, name, number, **metadata):
        metadata |= {"name": name, "namespace": "a", "resourceVersion": str(number)}
        return line(type, {"metadata": metadata, "data": {"filler": "x" * 5000}})

    async def stream(request):
        response = web.StreamResponse(headers={"Content-Encoding": "gzip"})
        await response.prepare(request)
        initial = b"".join(event("ADDED", f"old-{n}", 1) for n in range(200))
        end = event("BOOKMARK", "", 2, annotations={"k8s.io/initial-events-end": "true"})
        await response.write(gzip.compress(initial + end))
        while (number := await to_send.get()) is not None:  # the server ends a member at each flush
            await response.write(gzip.compress(event("ADDED", f"new-{number}", number)))
        return response

    to_send = asyncio.Queue()
    async with answered_by(stream, tmp_path) as (cluster, requests):
        try:
            async with cluster.informer(ConfigMap, mode="stream") as maps:
                for number in (3, 4):
                    to_send.put_nowait(number)
                    await maps.wait_for(Key("a", f"new-{number}"), timeout=20)
                assert (len(maps), len(requests)) == (202, 1)
        finally:
            to_send.put_nowait(None)
    assert "gzip" in requests[0].headers["Accept-Encoding"]


@pytest.mark.parametrize(
    "cls", [PodMetrics, Unstructured.of("metrics.k8s.io/v1beta1", "PodMetrics", plural="pods")]
)
async def test_polling_compares_objects_that_have_no_version(tmp_path, cls):
    def pod(name, cpu):
        metadata = {"name": name, "creationTimestamp": f"2026-01-01T00:00:{len(requests):02}Z"}
        return {"metadata": metadata | {"namespace": "a"}, "usage": {"cpu": cpu}}

    async def metrics(request):
        if len(requests) == 1:
            return listing(pod("steady", "1m"), pod("gone", "1m"), pod("busy", "1m"))
        return listing(pod("steady", "1m"), pod("busy", "9m"))

    async with (
        answered_by(metrics, tmp_path) as (cluster, requests),
        cluster.informer(cls, mode="poll", poll_interval=1) as pods,
    ):
        changes = pods.changes()
        seen = [await anext(changes) for _ in range(5)]
    later = [(each.type, each.object.metadata.name) for each in seen[3:]]
    assert later == [("DELETED", "gone"), ("MODIFIED", "busy")]


async def test_watching_such_objects_names_the_mode_that_works(tmp_path):
    async def metrics(request):
        return listing({"metadata": {"name": "web"}})

    async with answered_by(metrics, tmp_path) as (cluster, _):
        with pytest.raises(NotSynced, match='mode="poll"'):
            async with cluster.informer(PodMetrics, sync_timeout=1):
                pass


async def test_warnings_are_logged_once_as_text_and_all_counted(tmp_path, caplog):
    async def warn(request):
        both = '299 - "\\"a\\" is old, very", 299 - "b\tis older"'
        headers = [("Warning", both), ("Warning", '110 cache "stale"'), ("Warning", '299 - "')]
        return listing(headers=headers)

    async with answered_by(warn, tmp_path) as (cluster, _):
        for _ in range(3):
            await cluster.list(ConfigMap)
        assert total(cluster.registry, "rest_client_warnings_total") == 6
    said = [each.partition(": ")[2] for each in caplog.messages]
    assert said == ['"a" is old, very', r"b\tis older"]


async def test_a_warning_shows_no_value_of_a_secret(tmp_path, caplog):
    async def warn(request):
        headers = {"Warning": '299 - "the password correct-horse is weak"'}
        return web.json_response({"metadata": {"name": "login"}}, headers=headers)

    async with answered_by(warn, tmp_path) as (cluster, _):
        await cluster.create(Secret(string_data={"password": "correct-horse"}))
    assert "is weak" in caplog.text
    assert "correct-horse" not in caplog.text


async def test_the_user_agent_names_us_the_platform_and_the_program(tmp_path):
    async def nothing(request):
        return listing()

    async with answered_by(nothing, tmp_path, program="my shop\r\nX: y") as (cluster, requests):
        await cluster.list(ConfigMap)
        await CoreV1Api(await cluster.api_client()).list_namespace()
    (agent,) = {each.headers["User-Agent"] for each in requests}
    assert agent.startswith(f"informers/{version('informers')} ({sys.platform}/")
    assert agent.endswith(") my-shop-X-y")


async def test_discovery_works_where_it_is_not_aggregated(tmp_path):
    documents = {
        "/api/v1": {"resources": []},
        "/apis": {"groups": [{"versions": [{"groupVersion": "a.io/v1"}]}]},
        "/apis/a.io/v1": {"resources": [{"name": "toys", "kind": "Toy", "shortNames": ["t"]}]},
    }

    async def serve(request):
        return web.json_response(documents[request.path])

    async with answered_by(serve, tmp_path) as (cluster, _):
        assert resource_type(await cluster.discover("t")).plural == "toys"
        with pytest.raises(NotFound):
            await cluster.discover("games")


async def test_requests_queue_for_connections_and_reads_pass_stuck_writes(tmp_path):
    async def serve(request):
        if request.method == "GET":
            return listing()
        await release.wait()
        return web.json_response({"metadata": {"name": "a"}})

    release, body = asyncio.Event(), manifest("v1", "ConfigMap", "a")
    async with answered_by(serve, tmp_path, qps=None) as (cluster, requests):
        writes = asyncio.gather(*(cluster.create(body) for _ in range(200)))
        try:
            await eventually(lambda: len(requests) >= 25)
            assert await cluster.list(ConfigMap) == []
        finally:
            release.set()
        await writes
    assert len(requests) == 201
    assert len({each.protocol for each in requests}) <= 51


async def test_a_write_refused_with_429_and_no_time_is_sent_once(tmp_path):
    async def refuse(request):
        return web.json_response({"message": "the policy says no"}, status=429)

    async with answered_by(refuse, tmp_path) as (cluster, requests):
        with pytest.raises(ApiError, match="the policy says no"):
            await cluster.create(manifest("v1", "ConfigMap", "a"))
    assert len(requests) == 1
