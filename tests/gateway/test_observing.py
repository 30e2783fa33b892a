"""The access log and the metrics of requests, from a real nginx."""

import asyncio
import json

import pytest

from informers_examples.gateway.agent import process, requests
from informers_examples.gateway.sandbox.waiting import eventually
from tests.gateway.objects import route, rule, service


@pytest.mark.parametrize("direct", [True, False])
async def test_each_request_is_a_line_of_json_without_its_query(rig, capfd, monkeypatch, direct):
    monkeypatch.setattr(process, "_can_reopen_stdout", lambda: direct)
    address, port = await rig.app("a")
    await rig.serve(service("a", (address, port)), route("r", rule("/a", a=1)))
    await rig.client.fetch("/a/b?token=PRIVATE", host="a.test")
    reader, writer = await asyncio.open_connection("127.0.0.1", rig.port)
    writer.write(b'GET /"}\\\xff HTTP/1.0\r\nHost: b"\xfe\r\n\r\n')
    await reader.read()
    writer.close()
    await rig.nginx.stop()
    output = []

    def line_count():
        output.append(capfd.readouterr().out)
        return "".join(output).count("\n")

    await eventually(line_count, 2)
    lines = map(json.loads, "".join(output).splitlines())
    assert {(e["host"], e["path"], e["status"], e["route"], e["endpoint"]) for e in lines} == {
        ("a.test", "/a/b", "200", "shop/r", f"{address}:{port}"),
        ('b"', '/"}\\', "404", "", ""),
    }


async def test_requests_are_counted_by_route_up_to_a_limit(rig, monkeypatch):
    monkeypatch.setattr(requests, "_MOST_ROUTES", 1)
    app, first, second = service("a", await rig.app("a")), rule("/1", a=1), rule("/2")
    await rig.serve(app, route("first", first), route("second", second))
    await rig.client.tally(7, "/1")
    await eventually(lambda: rig.counted("requests", route="shop/first", code="2xx"), 7)
    sample = rig.registry.get_sample_value
    labels = {"route": "shop/first", "le": "60.0"}
    assert sample("gateway_agent_request_duration_seconds_bucket", labels) == 7

    await rig.client.tally(3, "/2")
    await rig.client.tally(2, "/unknown")
    await eventually(lambda: rig.counted("requests", route="other", code="5xx"), 3)
    await eventually(lambda: rig.counted("requests", route="", code="4xx"), 2)
    await rig.serve(app, route("second", second))
    assert rig.count("requests", route="shop/first", code="2xx") is None
