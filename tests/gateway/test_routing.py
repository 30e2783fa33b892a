"""From Gateway API objects to what a real nginx does with a request."""

import asyncio

import aiohttp
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from informers import Key
from informers_examples.gateway.certificates import self_signed
from informers_examples.gateway.sandbox.client import Client
from tests.gateway.objects import http, https, modify, redirect, route, rule, secret, service


async def apps(rig, *names):
    return [each for name in names for each in service(name, await rig.app(name))]


async def test_precedence(rig):
    header, query = {"name": "X_Tier", "value": "gold"}, {"name": "q", "value": "a b"}
    await rig.serve(
        await apps(rig, "a", "b", "c", "d", "e"),
        route("any-host", rule("/x/y/z", e=1), rule("/other", e=1), rule("/caf%C3%A9+", e=1)),
        route("wild", rule("/x/y", d=1), hostnames=["*.shop.test"]),
        route("young", rule("/x", e=1), hostnames=["a.shop.test"], meta={"creationTimestamp": "2"}),
        route(
            "zz-old",
            rule("/x/", a=1),
            rule("/x", match={"queryParams": [query]}, b=1),
            rule("/x", match={"headers": [header]}, c=1),
            rule("/x", match={"method": "POST"}, d=1),
            hostnames=["a.shop.test"],
            meta={"creationTimestamp": "1"},
        ),
    )
    exact, gold = {"host": "A.shop.test:8080"}, {"headers": {"x_tier": "gold"}}
    assert await rig.outcome("/x/y/z", **exact) == "a"
    assert await rig.outcome("/x?q=a%20b&q=c", **exact) == "b"
    assert await rig.outcome("/x?q=a%20b", **exact, **gold) == "c"
    assert await rig.outcome("/x", **exact, headers={"x-tier": "gold"}) == "a"
    assert await rig.outcome("/x?q=a%20b", **exact, **gold, method="POST") == "d"
    assert await rig.outcome("/other", **exact) == "e"
    assert await rig.outcome("/x/y/z", host="deep.b.shop.test") == "d"
    assert await rig.outcome("/x/y/z", host="shop.test") == "e"
    assert await rig.outcome("/caf%c3%a9+/menu") == "e"
    assert await rig.outcome("/xy", **exact) == 404


async def test_a_request_arrives_intact(rig):
    await rig.serve(await apps(rig, "a"), route("r", rule(a=1)))
    sent = {"X-Forwarded-Proto": "https", "X-Forwarded-For": "192.0.2.1"}
    answer = await rig.client.fetch(
        "/a%20b?c=%2F", host="Shop.test:81", headers=sent, method="PUT", body=bytes(3_000_000)
    )
    echo = answer.echo
    assert (echo["path"], echo["host"], echo["bodyBytes"]) == ("/a%20b?c=%2F", "Shop.test:81", 3e6)
    assert echo["headers"]["x-forwarded-proto"] == "http"
    assert echo["headers"]["x-forwarded-for"] == "192.0.2.1,127.0.0.1"


async def test_the_host_that_chose_the_route_is_the_one_forwarded(rig):
    await rig.serve(await apps(rig, "a"), route("r", rule(a=1), hostnames=["open.test"]))
    reader, writer = await asyncio.open_connection("127.0.0.1", rig.port)
    writer.write(b"GET http://open.test/ HTTP/1.0\r\nHost: private.test\r\n\r\n")
    response = await reader.read()
    writer.close()
    assert b'"host": "open.test"' in response


async def test_websockets_pass(rig):
    async def greet(request):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        await socket.send_str((await socket.receive_str()).upper())
        return socket

    async with RawTestServer(greet) as server, aiohttp.ClientSession() as session:
        await rig.serve(service("a", (server.host, server.port)), route("r", rule(a=1)))
        async with session.ws_connect(f"http://127.0.0.1:{rig.port}/") as socket:
            await socket.send_str("hello")
            assert await socket.receive_str() == "HELLO"


async def test_redirects(rig):
    prefix = {"type": "ReplacePrefixMatch", "replacePrefixMatch": "/new/"}
    whole = {"type": "ReplaceFullPath", "replaceFullPath": "/there"}
    await rig.serve(
        route(
            "r",
            rule("/tls", filters=[redirect(scheme="https", statusCode=308)]),
            rule("/old", filters=[redirect(path=prefix, port=80)]),
            rule("/whole", filters=[redirect(path=whole, hostname="b.test")]),
        )
    )
    for path, expected in {
        "/tls/a?b=%20": (308, "https://a.test/tls/a?b=%20"),
        "/old/a%0d%0aX:%20y?b": (302, "http://a.test/new/a%0d%0aX:%20y?b"),
        "/old": (302, "http://a.test/new"),
        "/whole/a": (302, f"http://b.test:{rig.port}/there"),
    }.items():
        answer = await rig.client.fetch(path, host="a.test")
        assert (answer.status, answer.location) == expected


async def test_the_most_specific_listener_and_certificate_win(rig):
    names = {"wild": "*.shop.test", "api": "api.shop.test", "pay": "pay.shop.test"}
    made = {name: self_signed([hostname]) for name, hostname in names.items()}
    await rig.serve(
        await apps(rig, "a", "b"),
        [secret(name, certificate) for name, certificate in made.items()],
        route("a", rule(a=1), parent={"sectionName": "wild"}),
        route("b", rule("/b", b=1), parent={"sectionName": "pay"}),
        listeners=[
            https(rig.port, "wild", ["wild", "api"], hostname="*.shop.test"),
            https(rig.port, "pay", ["pay"], hostname="pay.shop.test"),
        ],
    )
    client = Client("127.0.0.1", rig.port, "".join(each.chain for each in made.values()))
    assert await client.certificate("very.deep.shop.test") == made["wild"].chain
    assert await client.certificate("API.shop.test") == made["api"].chain
    assert await client.certificate("pay.shop.test") == made["pay"].chain
    assert await client.certificate("shop.test") is None
    assert (await client.fetch("/b", host="pay.shop.test")).outcome == "b"
    assert (await client.fetch("/", host="pay.shop.test")).outcome == 404
    crossed = await client.fetch("/b", host="api.shop.test", headers={"Host": "pay.shop.test"})
    assert crossed.status == 421


TEXTS = [
    '"; return 200 "changed"; #',
    "} server { listen 1; } #",
    '") ngx.exit(418) --',
    "]] ngx.exit(418) --[[",
    "$request_uri ${host} \\ %s {0} é",
]


async def test_users_text_stays_text_and_a_bad_route_harms_no_other(rig):
    odd_path, odd_name = "/a;b$host'(c)*", "x-$host'#`"
    good = [
        route(
            f"good-{index}",
            rule(
                odd_path,
                match={"headers": [{"name": odd_name, "value": text}]},
                filters=[modify(set=[{"name": "X-Copy", "value": text}])],
                a=1,
            ),
        )
        for index, text in enumerate(TEXTS)
    ]
    bad = [route("line-break", rule(filters=[modify(add=[{"name": "A", "value": "b\r\nC: d"}])]))]
    for index, text in enumerate(TEXTS):
        annotated = {"annotations": {"gateway.informers/empty-backends": text}}
        bad += [
            route(f"host-{index}", rule(a=1), hostnames=[text]),
            route(f"path-{index}", rule("/" + text, a=1)),
            route(f"name-{index}", rule(filters=[modify(remove=[text])], a=1)),
            route(f"redirect-{index}", rule(filters=[redirect(hostname=text)])),
            route(f"annotation-{index}", rule(a=1), meta=annotated),
        ]
    balancer = {"annotations": {"gateway.informers/balancer": TEXTS[2]}}
    plan = await rig.serve(
        service("a", await rig.app("a"), meta=balancer),
        good,
        bad,
        listeners=[http(rig.port), http(rig.port, "odd", hostname=TEXTS[1])],
    )
    for text in TEXTS:
        answer = await rig.client.fetch(odd_path, headers={odd_name: text})
        assert answer.echo["headers"]["x-copy"] == text
    assert await rig.outcome("/") == 404
    for each in bad:
        [(_, (accepted, _))] = plan.routes[each.key].parents
        assert (accepted.holds, accepted.reason) == (False, "UnsupportedValue")
    assert plan.misnamed_balancers == {Key("shop", "a")}
    conf = (rig.state.scratch / "nginx.conf").read_text()
    assert not [text for text in [*TEXTS, odd_path, odd_name] if text in conf]


async def test_a_rule_with_an_unknown_filter_is_not_bypassed(rig):
    guarded = rule("/admin", filters=[{"type": "ExtensionRef"}], a=1)
    await rig.serve(await apps(rig, "a"), route("r", guarded, rule(a=1)))
    assert (await rig.outcome("/admin"), await rig.outcome("/")) == (500, "a")
