"""Rewrites, response headers, timeouts, mirrors and CORS, on a real nginx."""

import asyncio

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from pytest import approx

from informers import Key
from informers_examples.gateway.sandbox.waiting import eventually
from tests.gateway.objects import modify, redirect, route, rule, service


def rewrite(**parts):
    return {"type": "URLRewrite", "urlRewrite": parts}


def respond(**changes):
    return {"type": "ResponseHeaderModifier", "responseHeaderModifier": changes}


def mirror(name, **amount):
    wanted = {"backendRef": {"name": name, "port": 80}, **amount}
    return {"type": "RequestMirror", "requestMirror": wanted}


def header(name, value):
    return [{"name": name, "value": value}]


async def listening(rig, handler):
    server = await rig.stack.enter_async_context(RawTestServer(handler))
    return server.host, server.port


async def test_rewrites(rig):
    def prefix(path):
        return {"type": "ReplacePrefixMatch", "replacePrefixMatch": path}

    whole = {"type": "ReplaceFullPath", "replaceFullPath": "/$host"}
    await rig.serve(
        service("a", await rig.app("a")),
        route(
            "r",
            rule("/old", filters=[rewrite(path=prefix("/new/"))], a=1),
            rule("/strip/", filters=[rewrite(path=prefix("/"))], a=1),
            rule("/whole", filters=[rewrite(path=whole, hostname="b.test")], a=1),
        ),
    )
    for path, expected in {
        "/old": "a.test/new",
        "/old/a%2Fb//c%0d%0a?d=%20": "a.test/new/a%2Fb//c%0d%0a?d=%20",
        "/old/%2e%2e/old/a": "a.test/new/a",
        "/%6fld/a%3F": "a.test/new/a%3F",
        "/strip": "a.test/",
        "/strip/a": "a.test/a",
        "/whole/a?b": "b.test/$host?b",
    }.items():
        echo = (await rig.client.fetch(path, host="a.test")).echo
        assert echo["host"] + echo["path"] == expected


async def test_headers_of_responses_and_of_single_backends(rig):
    text = '$host"; }'
    common = respond(
        set=header("X_Text", text), add=header("X-By", "rule"), remove=["Content-Type"]
    )
    own = [modify(set=header("X-For", "b")), respond(add=header("X-By", "b"))]
    backends = [{"name": "a", "port": 80}, {"name": "b", "port": 80, "filters": own}]
    await rig.serve(
        [*service("a", await rig.app("a")), *service("b", await rig.app("b"))],
        route("r", {"filters": [common], "backendRefs": backends}),
        route("away", rule("/away", filters=[common, redirect(hostname="b.test")])),
    )
    answers = [await rig.client.fetch() for _ in range(10)]
    assert {(a.outcome, a.echo["headers"].get("x-for"), a.headers["x-by"]) for a in answers} == {
        ("a", None, "rule"),
        ("b", "b", "rule,b"),
    }
    for answer in (answers[0], await rig.client.fetch("/away")):
        assert (answer.headers["x_text"], answer.headers.get("content-type")) == (text, None)


@pytest.mark.parametrize("limit", ["request", "backendRequest"])
async def test_a_timeout_gives_504_without_a_retry_and_cuts_an_endless_body(rig, limit):
    calls, done = [], asyncio.Event()

    async def stall(request):
        calls.append(request.path)
        response = web.StreamResponse()
        if request.path == "/endless":
            await response.prepare(request)
            for _ in range(3000):
                await response.write(b".")
                await asyncio.sleep(0.02)
        await done.wait()
        return response

    await rig.serve(
        service("slow", await listening(rig, stall), await listening(rig, stall)),
        service("a", await rig.app("a")),
        route(
            "r",
            {**rule(slow=1), "timeouts": {"request": "1h", limit: "700ms"}},
            {**rule("/lifted", a=1), "timeouts": {limit: "0s"}},
            {**rule("/long", a=1), "timeouts": {limit: "99999h1m"}},
        ),
    )
    assert await rig.outcome("/silent") == 504
    with pytest.raises(aiohttp.ClientError):
        async with aiohttp.request("GET", f"http://127.0.0.1:{rig.port}/endless") as response:
            await response.read()
    await eventually(lambda: calls, ["/silent", "/endless"])
    assert (await rig.outcome("/lifted"), await rig.outcome("/long")) == ("a", "a")
    done.set()


async def test_mirrors_get_their_fraction_and_are_never_waited_for(rig):
    copies, done = {"all": [], "some": [], "stuck": []}, asyncio.Event()

    def recorder(name):
        async def record(request):
            size = len(await request.content.read())
            copies[name].append((request.raw_path, request.headers.get("X-Mark"), size))
            if name == "stuck":
                await done.wait()
            return web.Response(status=500)

        return record

    filters = [modify(set=header("X-Mark", "m")), mirror("all"), mirror("missing")]
    objects = [each for n in copies for each in service(n, await listening(rig, recorder(n)))]
    plan = await rig.serve(
        objects,
        service("a", await rig.app("a")),
        route(
            "r",
            rule("/all", filters=[*filters, mirror("stuck")], a=1),
            rule(
                "/some", filters=[mirror("some", fraction={"numerator": 1, "denominator": 4})], a=1
            ),
        ),
    )
    [(_, (accepted, resolved))] = plan.routes[Key("shop", "r")].parents
    assert (accepted.holds, resolved.reason) == (True, "BackendNotFound")
    for size in (2_000_000, 100_000, 5):
        answer = await rig.client.fetch("/all?q", method="POST", body=bytes(size))
        assert answer.echo["bodyBytes"] == size
    for name in ("all", "stuck"):
        await eventually(
            lambda n=name: sorted(copies[n]), [("/all?q", "m", n) for n in (5, 100_000)]
        )
    done.set()
    assert await rig.client.tally(100, "/some") == {"a": 100}
    await eventually(lambda: len(copies["some"]), approx(25, abs=4))
    await eventually(lambda: rig.counted("dropped_mirrors"), 2)


async def test_cors(rig):
    async def permissive(request):
        return web.json_response({"pod": "a"}, headers={"Access-Control-Allow-Origin": "*"})

    cors = {
        "allowOrigins": ["https://*.a.test", "http://b.test:81"],
        "allowMethods": ["*"],
        "allowHeaders": ["x-one", "x-two"],
        "allowCredentials": True,
    }
    backend = service("a", await listening(rig, permissive))
    await rig.serve(backend, route("r", rule(filters=[{"type": "CORS", "cors": cors}], a=1)))
    for origin, allowed in {
        "https://x.y.a.test": True,
        "http://b.test:81": True,
        "http://b.test": False,
        "https://a.test": False,
        "https://x.a.test:444": False,
        "https://x.a.test.c.test": False,
        "null": False,
    }.items():
        got = (await rig.client.fetch(headers={"Origin": origin})).headers
        assert got.get("access-control-allow-origin") == (origin if allowed else None)
        assert got["vary"] == "Origin"
    asked = {"Origin": "http://b.test:81", "Access-Control-Request-Method": "PUT"}
    answer = await rig.client.fetch(method="OPTIONS", headers=asked)
    assert answer.status == 204
    assert {k[15:]: v for k, v in answer.headers.items() if k.startswith("access-control-")} == {
        "allow-origin": "http://b.test:81",
        "allow-credentials": "true",
        "allow-methods": "PUT",
        "allow-headers": "x-one, x-two",
        "max-age": "5",
    }
