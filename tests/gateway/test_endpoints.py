"""A change of endpoints costs one backend: in the builder, on the wire and in nginx."""

import dataclasses
import os
import signal
from pathlib import Path

from informers import Key
from informers_examples.gateway.agent.data_plane import Change
from informers_examples.gateway.builder.endpoints import refresh_endpoints
from informers_examples.gateway.protocol import Backend
from informers_examples.gateway.sandbox.waiting import eventually
from tests.gateway.objects import gateway, plan_for, route, rule, service, world_of

ONE, TWO = ("10.0.0.1", 8080), ("10.0.0.2", 8080)
A = Key("shop", "a")
REST = [route("r", rule(a=1, b=1)), route("other", rule("/b", b=1)), *service("b", TWO)]


def test_a_refresh_gives_what_a_build_gives_and_reads_no_route():
    plan = plan_for(gateway(), REST, service("a", ONE))
    for endpoints in ([ONE, TWO], [], [TWO]):
        world = dataclasses.replace(
            world_of(REST, service("a", *endpoints)), routes_of_gateway=None
        )
        routing = plan.configuration.routing
        plan, backends, _ = refresh_endpoints(plan, A, world)
        assert plan == plan_for(gateway(), REST, service("a", *endpoints))
        assert plan.configuration.routing is routing
        assert list(backends) == ["shop/a:80"]


def test_endpoints_that_outgrow_the_room_ask_for_a_build():
    full = dataclasses.replace(plan_for(gateway(), REST, service("a", ONE)), room=0)
    assert refresh_endpoints(full, A, world_of(REST, service("a", ONE, TWO))) is None


async def move(rig, *endpoints):
    base, backends = rig.plane.serving, {"shop/a:80": Backend(endpoints, "round_robin")}
    await rig.plane.apply(base.with_backends(backends), Change(base, backends))


async def test_a_backend_is_posted_alone_until_a_whole_configuration_replaces_it(rig, monkeypatch):
    one, two, three = [await rig.app(name) for name in ("one", "two", "three")]
    await rig.serve(route("r", rule(a=1)), service("a", one))
    for whole, alone, name in ((three, two, "three"), (one, three, "one")):
        with monkeypatch.context() as patch:
            patch.setattr(rig.nginx, "post", None)
            await move(rig)
            assert await rig.client.tally(10) == {503: 10}
            await move(rig, alone)
        assert await rig.client.tally(10) == {"two" if alone == two else "three": 10}
        await rig.serve(route("r", rule(a=1)), service("a", whole))
        assert await rig.client.tally(10) == {name: 10}
    assert rig.count("reloads") == 1


async def test_new_workers_and_the_saved_file_have_the_latest_backend(rig):
    await rig.serve(route("r", rule(a=1)), service("a", await rig.app("one")))
    await move(rig, await rig.app("two"))
    master = int((rig.state.scratch / "nginx.pid").read_text())

    def workers():
        return set(Path(f"/proc/{master}/task/{master}/children").read_text().split())

    killed = workers()
    for pid in killed:
        os.kill(int(pid), signal.SIGKILL)
    await eventually(lambda: killed & workers(), set())
    assert await rig.client.tally(10) == {"two": 10}
    await rig.plane.save()
    assert rig.state.read() == rig.plane.serving
