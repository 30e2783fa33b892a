"""What one tenant of a Gateway does, or loses, must not harm another. With a real nginx."""

import socket
from contextlib import asynccontextmanager

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from msgspec import structs

from informers import Key, replace
from informers_examples.gateway.agent import process
from informers_examples.gateway.agent.installation import NginxError
from informers_examples.gateway.api import GROUP, ReferenceGrant
from informers_examples.gateway.certificates import self_signed
from informers_examples.gateway.control.hub import Release
from informers_examples.gateway.protocol import MAX_MESSAGE_BYTES
from informers_examples.gateway.sandbox.client import Client
from informers_examples.gateway.sandbox.waiting import eventually
from tests.gateway.objects import http, https, made, modify, route, rule, secret, service


@asynccontextmanager
async def open_stream(rig):
    """Yields the objects that serve a WebSocket, and a function that says if it still works."""

    async def echo(request):
        stream = web.WebSocketResponse()
        await stream.prepare(request)
        async for message in stream:
            await stream.send_str(message.data)
        return stream

    async def works():
        try:
            await stream.send_str("hello")
        except ConnectionError:
            return False
        return (await stream.receive()).data == "hello"

    async with RawTestServer(echo) as server, aiohttp.ClientSession() as session:
        objects = [*service("ws", (server.host, server.port)), route("ws", rule("/ws", ws=1))]
        await rig.serve(objects)
        async with session.ws_connect(f"http://127.0.0.1:{rig.port}/ws") as stream:
            yield objects, works


async def test_editing_a_match_or_filter_reloads_nothing(rig):
    app = service("a", await rig.app("a"))
    async with open_stream(rig) as (objects, works):
        for text in ("one", "two"):
            marked = modify(set=[{"name": "x-mark", "value": text}])
            await rig.serve(objects, app, route("r", rule(f"/{text}", filters=[marked], a=1)))
            assert (await rig.client.fetch(f"/{text}")).echo["headers"]["x-mark"] == text
        assert await rig.client.tally(10, "/one") == {404: 10}
        assert await works()
    assert rig.count("reloads") == 1


async def test_streams_outlive_a_new_port_until_too_many_workers_drain(rig, monkeypatch):
    async def add_port(objects):
        await rig.serve(objects, listeners=[http(rig.port), http(rig.free_port(), "new")])

    monkeypatch.setattr(process, "_MOST_DRAINING", 1)
    async with open_stream(rig) as (objects, old_works):
        await add_port(objects)
        assert await old_works()
        assert "worker_shutdown_timeout 3600s" in (rig.state.scratch / "nginx.conf").read_text()
        async with open_stream(rig) as (objects, new_works):
            await add_port(objects)
            await eventually(old_works, False)
            assert await new_works()


@pytest.mark.parametrize("damaged", [False, True])
async def test_a_listener_without_its_certificate_keeps_its_hostnames(rig, damaged):
    wild, pay = self_signed(["*.shop.test"]), self_signed(["pay.shop.test"])
    client = Client("127.0.0.1", rig.port, wild.chain + pay.chain)
    listeners = [
        https(rig.port, "wild", ["wild"], hostname="*.shop.test"),
        https(rig.port, "pay", ["pay"], hostname="pay.shop.test"),
    ]
    objects = [*service("a", await rig.app("a")), route("r", rule(a=1)), secret("wild", wild)]
    await rig.serve(objects, secret("pay", pay), listeners=listeners)
    assert await client.certificate("pay.shop.test") == pay.chain

    left = [secret("pay", structs.replace(pay, key="damaged"))] if damaged else []
    await rig.serve(objects, left, listeners=listeners)
    assert await client.certificate("pay.shop.test") is None
    assert (await client.fetch(host="a.shop.test", headers={"Host": "pay.shop.test"})).status == 421
    assert (await client.fetch(host="a.shop.test")).outcome == "a"
    assert rig.count("reloads") == 1


async def test_a_revoked_grant_holds_while_nginx_rejects_a_port(rig):
    certificate, secure_port = self_signed(["a.test"]), rig.free_port()
    secure = Client("127.0.0.1", secure_port, certificate.chain)
    sources = [{"group": GROUP, "kind": k, "namespace": "shop"} for k in ("Gateway", "HTTPRoute")]
    targets = [{"group": "", "kind": kind} for kind in ("Secret", "Service")]
    grant = made(ReferenceGrant, "g", namespace="bank", spec={"from": sources, "to": targets})
    theirs = secret("tls", certificate)
    objects = [
        *service("a", await rig.app("a"), namespace="bank"),
        replace(theirs, metadata=replace(theirs.metadata, namespace="bank")),
        route("r", {"backendRefs": [{"name": "a", "namespace": "bank", "port": 80}]}),
    ]
    tls = {"certificateRefs": [{"name": "tls", "namespace": "bank"}]}
    listeners = [http(rig.port), {**https(secure_port), "tls": tls}]
    await rig.serve(objects, grant, listeners=listeners)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        listeners[0] = http(taken.getsockname()[1])
        with pytest.raises(NginxError, match="Address already in use"):
            await rig.serve(objects, grant, listeners=listeners)
        assert (await rig.outcome(), await secure.certificate("a.test")) == ("a", certificate.chain)
        with pytest.raises(NginxError, match="Address already in use"):
            await rig.serve(objects, listeners=listeners)
    assert (await rig.outcome(), await secure.certificate("a.test")) == (500, None)
    saved = rig.state.read().traffic
    assert (saved.backends, saved.certificates) == ({}, {})


async def test_the_newest_routes_that_do_not_fit_are_refused_and_the_rest_go_on(rig):
    headers = [{"name": f"h{n}", "value": "x" * 4000} for n in range(16)]
    rules = [rule(f"/{n}", match={"headers": headers}, a=1) for n in range(16)]
    large = [
        route(f"large-{n}", *rules, hostnames=["a.test", "b.test"], meta={"creationTimestamp": age})
        for n, age in enumerate("zyxwvutsrqponmlkji")
    ]
    small = route("small", rule(a=1), meta={"creationTimestamp": "zz"})
    for name in ("one", "two"):
        plan = await rig.serve(large, small, service("a", await rig.app(name)))
        assert await rig.outcome() == name
    reasons = {key: report.parents[0][1][0].reason for key, report in plan.routes.items()}
    assert {key: reason for key, reason in reasons.items() if reason != "Accepted"} == {
        Key("shop", f"large-{n}"): "GatewayFull" for n in (0, 1)
    }
    assert len(Release(1, 1, plan.configuration).message) <= MAX_MESSAGE_BYTES
    assert rig.count("reloads") == 1
