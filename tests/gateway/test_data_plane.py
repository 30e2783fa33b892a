"""When the agent reloads, posts and saves, with a real nginx."""

import asyncio
import json
import os
import signal
import socket

import pytest

from informers import ConfigError
from informers_examples.gateway.agent.installation import NginxError
from informers_examples.gateway.agent.saved import StateDirectory
from informers_examples.gateway.certificates import self_signed
from informers_examples.gateway.protocol import MAX_MESSAGE_BYTES, FormatError
from informers_examples.gateway.sandbox.client import Client
from informers_examples.gateway.sandbox.waiting import eventually
from tests.gateway.objects import http, https, route, rule, secret, service

ROUTE = route("r", rule(a=1))


def changes(rig):
    return rig.count("reloads"), rig.count("dynamic_updates")


async def test_no_change_does_nothing(rig):
    app = await rig.app("one")
    await rig.serve(ROUTE, service("a", app))
    saved = rig.state.file.stat()
    await rig.serve(ROUTE, service("a", app))
    assert changes(rig) == (1, 0)
    assert rig.state.file.stat().st_mtime_ns == saved.st_mtime_ns


async def test_endpoints_weights_and_certificates_need_no_reload_and_are_saved(rig):
    one, two, three = [await rig.app(name) for name in ("one", "two", "three")]
    old, new = self_signed(["a.test"]), self_signed(["a.test"])
    client = Client("127.0.0.1", rig.port, old.chain + new.chain)

    async def serve(endpoint, certificate, **weights):
        objects = service("a", endpoint), service("b", three), secret("tls", certificate)
        return await rig.serve(route("r", rule(**weights)), *objects, listeners=[https(rig.port)])

    await serve(one, old, a=1, b=0)
    await serve(two, old, a=1, b=0)
    assert await client.tally(10, host="a.test") == {"two": 10}
    await serve(two, old, a=0, b=1)
    assert await client.tally(10, host="a.test") == {"three": 10}
    plan = await serve(two, new, a=0, b=1)
    assert await client.certificate("a.test") == new.chain
    assert changes(rig) == (1, 3)
    assert rig.state.read() == plan.configuration
    assert rig.state.file.stat().st_mode & 0o777 == 0o600


async def test_new_routes_need_no_reload_and_lose_no_request(rig):
    app = service("a", await rig.app("one"))
    await rig.serve(ROUTE, app)
    async with rig.client.steady_load() as outcomes:
        for index in range(3):
            await rig.serve(route(f"r{index}", rule(a=1), rule("/new", missing=1)), app)
    assert set(outcomes) == {"one"}
    assert await rig.client.tally(10, "/new") == {500: 10}
    assert changes(rig) == (1, 3)


async def test_no_dynamic_always_reloads(rig):
    await rig.start(dynamic=False)
    await rig.serve(ROUTE, service("a", await rig.app("one")))
    await rig.serve(ROUTE, service("a", await rig.app("two")))
    assert await rig.client.tally(10) == {"two": 10}
    assert changes(rig) == (2, 0)


async def test_a_failed_post_falls_back_to_a_reload(rig, monkeypatch):
    await rig.serve(ROUTE, service("a", await rig.app("one")))
    posts = []

    async def refuse(traffic):
        posts.append(traffic)
        raise NginxError("no memory")

    monkeypatch.setattr(rig.nginx, "post", refuse)
    await rig.serve(ROUTE, service("a", await rig.app("two")))
    assert await rig.client.tally(10) == {"two": 10}
    assert (changes(rig), len(posts), rig.count("failures", step="post")) == ((2, 0), 1, 1)


async def test_a_rejected_configuration_leaves_the_last_good_routes_with_fresh_endpoints(rig):
    await rig.serve(ROUTE, service("a", await rig.app("one")))
    with socket.create_server(("127.0.0.1", 0)) as taken:
        both = [http(rig.port), http(taken.getsockname()[1], "taken")]
        for name in ("two", "three"):
            app = service("a", await rig.app(name))
            with pytest.raises(NginxError, match="Address already in use"):
                await rig.serve(ROUTE, app, listeners=both)
            assert await rig.outcome() == name
        assert rig.count("failures", step="reload") == 1
        assert len(rig.state.read().routing.ports) == 1
    await rig.serve(ROUTE, app, listeners=both, retry=True)
    assert (await Client("127.0.0.1", both[1]["port"]).fetch()).outcome == "three"


async def test_a_configuration_that_fails_validation_never_reaches_the_running_nginx(rig):
    app = service("a", await rig.app("one"))
    await rig.serve(ROUTE, app)
    conf = (rig.state.scratch / "nginx.conf").read_text()
    (rig.state.scratch / "placeholder.pem").write_text("damaged")
    with pytest.raises(NginxError, match="cannot load certificate"):
        listeners = [http(rig.port), https(rig.free_port())]
        await rig.serve(ROUTE, app, secret("tls", self_signed(["a.test"])), listeners=listeners)
    assert await rig.outcome() == "one"
    assert (rig.state.scratch / "nginx.conf").read_text() == conf


async def test_a_killed_nginx_comes_back_with_the_latest_endpoints(rig):
    await rig.serve(ROUTE, service("a", await rig.app("one")))
    await rig.serve(ROUTE, service("a", await rig.app("two")))
    supervisor = asyncio.create_task(rig.plane.supervise())
    os.kill(int((rig.state.scratch / "nginx.pid").read_text()), signal.SIGKILL)
    await eventually(lambda: rig.count("reloads"), 2)
    supervisor.cancel()
    assert await rig.client.tally(10) == {"two": 10}
    assert rig.count("failures", step="run") == 1


async def test_a_file_of_format_1_is_served_for_good(rig):
    address, port = await rig.app("one")
    listener = {"name": "l", "hostname": "", "hosts": {"": [{"rule": "r", "path": "/"}]}}
    configuration = {
        "routing": {"ports": [{"number": rig.port, "tls": False, "listeners": [listener]}]},
        "traffic": {
            "splits": {"r": {"shares": [{"weight": 1, "backend": "b"}]}},
            "backends": {"b": {"endpoints": [[address, port]], "balancer": "not_yet_written"}},
        },
    }
    saved = {"format": 1, "gateway": "shop/edge", "configuration": configuration, "later": 1}
    rig.state.file.write_text(json.dumps(saved, indent=2), "utf-8-sig", newline="\r\n")
    await rig.plane.restore()
    assert await rig.outcome() == "one"
    await rig.serve(ROUTE, service("a", (address, port)))
    assert json.loads(rig.state.file.read_text())["format"] == 2


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{"format": 3, "configuration": "PRIVATE"}', "has format 3"),
        (b'{"format": 1, "gateway": "PRIVATE', "damaged"),
        (b'{"format": 1, "gateway": "shop/edge", "configuration": "PRIVATE"}', "damaged"),
        (b"", "damaged"),
        (None, "larger than 32 MiB"),
    ],
)
def test_an_unusable_file_is_kept_and_explained(tmp_path, content, cause):
    content = bytes(MAX_MESSAGE_BYTES + 1) if content is None else content
    state = StateDirectory(tmp_path, "shop/edge")
    state.file.write_bytes(content)
    with pytest.raises(FormatError, match=cause) as raised:
        state.read()
    assert "PRIVATE" not in str(raised.value)
    assert (tmp_path / "configuration.unreadable").stat().st_size == len(content)


def test_a_state_directory_serves_one_agent_of_one_gateway(tmp_path):
    state, other = StateDirectory(tmp_path, "shop/edge"), StateDirectory(tmp_path, "shop/other")
    with state.locked(), pytest.raises(ConfigError, match="another agent"), other.locked():
        pass
    state.file.write_text('{"format": 1, "gateway": "shop/edge", "configuration": {}}')
    with pytest.raises(ConfigError, match="belongs to Gateway 'shop/edge'"):
        other.read()
