"""BackendTLSPolicy, from the objects to a real nginx and a backend that speaks TLS."""

import ssl

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from informers import Key
from informers_examples.gateway.agent import nginx_conf
from informers_examples.gateway.certificates import self_signed
from tests.gateway.objects import authority, gateway, plan_for, policy, route, rule, service

OWN, OTHER = self_signed(["a.test"]), self_signed(["a.test"])
CA = authority("ca", OWN.chain)
ROUTE = route("r", rule("/a", a=1), rule("/b", b=1))


@pytest.fixture
async def services(rig, tmp_path):
    """Two Services with the same endpoint, which answers with the port that it was called from."""

    async def answer(request):
        caller = request.transport.get_extra_info("peername")[1]
        return web.json_response({"pod": "secure", "caller": caller, "path": request.raw_path})

    (tmp_path / "pem").write_text(OWN.chain + OWN.key)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "pem")
    server = RawTestServer(answer)
    await server.start_server(ssl=context)
    yield [each for name in "ab" for each in service(name, (server.host, server.port))]
    await rig.nginx.stop()
    await server.close()


async def callers(rig, path):
    return {(await rig.client.fetch(path)).echo["caller"] for _ in range(8)}


async def test_the_name_and_the_ca_are_verified_and_only_a_new_ca_reloads(rig, services):
    await rig.serve(ROUTE, services, CA, policy("p", "a"))
    assert (await rig.client.fetch("/a/%2F?b=%20")).echo["path"] == "/a/%2F?b=%20"
    assert await rig.client.tally(10, "/a") == {"secure": 10}
    await rig.serve(ROUTE, services, CA, policy("p", "a", "wrong.test"), policy("q", "b"))
    assert await rig.client.tally(10, "/a") == {502: 10}
    assert (await rig.outcome("/b"), rig.count("reloads")) == ("secure", 1)
    await rig.serve(ROUTE, services, authority("ca", OTHER.chain), policy("p", "a"))
    assert (await rig.outcome("/a"), rig.count("reloads")) == (502, 2)


async def test_each_policy_has_connections_of_its_own(rig, services):
    await rig.serve(ROUTE, services, CA, policy("p", "a"), policy("q", "b"))
    of_a, of_b = await callers(rig, "/a"), await callers(rig, "/b")
    assert len(of_a) < 8 and len(of_b) < 8
    assert not of_a & of_b


async def test_a_policy_for_which_no_pool_is_left_is_still_verified(rig, services, monkeypatch):
    monkeypatch.setattr(nginx_conf, "_TLS_POOLS", 0)
    await rig.serve(ROUTE, services, CA, policy("p", "a"), policy("q", "b", "wrong.test"))
    assert await rig.client.tally(4, "/a") == {"secure": 4}
    assert await rig.client.tally(4, "/b") == {502: 4}


async def test_a_policy_that_is_not_valid_fails_the_requests_and_says_why(rig):
    plain = service("a", await rig.app("plain"))
    for bad, reasons in (
        (policy("p", "a", ca="missing"), ("NoValidCACertificate", "InvalidCACertificateRef")),
        (policy("p", "a", ca="junk"), ("NoValidCACertificate", "InvalidCACertificateRef")),
        (policy("p", "a", 'a"; #'), ("Invalid", "ResolvedRefs")),
        (policy("p", "a", wellKnownCACertificates="System"), ("Invalid", "ResolvedRefs")),
        *(
            (policy("p", "a", subjectAltNames=[name]), ("Invalid", "ResolvedRefs"))
            for name in (
                {"type": "URI", "uri": "a://b"},
                {"type": "Hostname", "hostname": "b.test"},
            )
        ),
    ):
        plan = await rig.serve(ROUTE, plain, CA, authority("junk", "junk"), bad)
        report = plan.policies[bad.key]
        assert (report.accepted.reason, report.resolved.reason) == reasons
        assert await rig.outcome("/a") == 500


def test_the_oldest_policy_wins_and_the_others_say_why_not():
    same_name = [{"type": "Hostname", "hostname": "a.test"}]
    policies = [
        policy("old", "a", subjectAltNames=same_name, meta={"creationTimestamp": "1"}),
        policy("new", "a", meta={"creationTimestamp": "2"}),
        policy("astray", "a", section="none"),
    ]
    plan = plan_for(gateway(), ROUTE, service("a"), CA, policies)
    assert plan.configuration.traffic.backends["shop/a:80"].tls.policy == "shop/old"
    assert {key: report.accepted.reason for key, report in plan.policies.items()} == {
        Key("shop", "old"): "Accepted",
        Key("shop", "new"): "Conflicted",
        Key("shop", "astray"): "TargetNotFound",
    }
