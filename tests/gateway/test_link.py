"""An agent and the server over real TLS. Only the API server's TokenReview is stood in for."""

import asyncio
import socket

import pytest

from informers import Key
from informers.api.authentication_v1 import UserInfo
from informers_examples.gateway.agent import link as agent_side
from informers_examples.gateway.certificates import self_signed
from informers_examples.gateway.control import hub as hub_module
from informers_examples.gateway.control import server
from informers_examples.gateway.protocol import SERVER_NAME
from informers_examples.gateway.sandbox.waiting import eventually
from tests.gateway.objects import gateway, http, plan_for, route, rule, service

EDGE = Key("shop", "edge")
AGENT = UserInfo(username="system:serviceaccount:shop:edge-nginx")


class Pair:
    def __init__(self, rig, directory):
        self.rig, self.ca_file, self.token_file = rig, directory / "ca", directory / "token"
        self.certificate = self_signed([SERVER_NAME])
        self.ca_file.write_text(self.certificate.chain)
        self.token_file.write_text("first")
        self.valid_token, self.reviewed = "first", []
        self.hub = hub_module.Hub(lambda key: None)
        self.hub.store(plan_for(gateway(http(rig.port)), route("r")))

    async def review(self, cluster, token):
        self.reviewed.append(token)
        return AGENT if token == self.valid_token else None

    async def connect(self):
        port, stack = self.rig.free_port(), self.rig.stack
        listening = server.AgentServer(None, self.hub).listening(
            "127.0.0.1", port, self.certificate
        )
        await stack.enter_async_context(listening)
        urls = [f"https://127.0.0.1:{each}" for each in (self.rig.free_port(), port)]
        link = agent_side.Link(self.rig.plane, EDGE, urls, self.ca_file, self.token_file)
        task = asyncio.create_task(link.run())
        stack.push_async_callback(asyncio.wait, [task])
        stack.callback(task.cancel)

    def reports(self):
        return [(each.generation, bool(each.error)) for each in self.hub.channels[EDGE].replicas]


@pytest.fixture
async def pair(rig, tmp_path, monkeypatch):
    pair = Pair(rig, tmp_path)
    monkeypatch.setattr(server, "review", pair.review)
    return pair


async def test_a_server_with_another_certificate_never_sees_the_token(pair, caplog):
    pair.ca_file.write_text(self_signed([SERVER_NAME]).chain)
    await pair.connect()
    await eventually(lambda: "CERTIFICATE_VERIFY_FAILED" in caplog.text, True)
    assert pair.reviewed == []


async def test_a_revoked_token_disconnects_until_a_new_one_is_mounted(pair, rig, monkeypatch):
    monkeypatch.setattr(server, "REVIEW_SECONDS", 0.05)
    await pair.connect()
    await eventually(pair.reports, [(1, False)])
    pair.valid_token = "second"
    await eventually(pair.reports, [])
    assert await rig.outcome() == 500  # the route without backends is still served
    pair.token_file.write_text("second")
    await eventually(pair.reports, [(1, False)])
    assert rig.count("reloads") == 1


async def test_a_rejected_push_is_retried_and_the_error_withdrawn(pair, monkeypatch):
    monkeypatch.setattr(agent_side, "_FIRST_RETRY", 0.1)
    with socket.create_server(("127.0.0.1", pair.rig.port)):
        await pair.connect()
        await eventually(pair.reports, [(1, True)])
    await eventually(pair.reports, [(1, False)])


@pytest.mark.parametrize("other", [1, 3])
async def test_a_push_of_another_format_is_refused(pair, rig, monkeypatch, caplog, other):
    monkeypatch.setattr(hub_module, "FORMAT", other)
    await pair.connect()
    await eventually(lambda: f"has format {other}, and this version reads" in caplog.text, True)
    assert rig.plane.serving is None


async def test_an_agent_of_format_1_is_sent_nothing_and_named(pair, rig, monkeypatch):
    await rig.serve(route("r", rule(a=1)), service("a", await rig.app("old")))
    monkeypatch.setattr(agent_side, "FORMAT_HEADER", "Unrelated")
    await pair.connect()
    await eventually(pair.reports, [(1, True)])
    [replica] = pair.hub.channels[EDGE].replicas
    assert "until its image is replaced" in replica.error
    assert await rig.outcome() == "old"
