"""Weights, stopped apps and balancers, on a real nginx."""

import shutil

from pytest import approx

from informers_examples.gateway.agent import installation, nginx
from informers_examples.gateway.sandbox.waiting import eventually
from tests.gateway.objects import route, rule, service

STRICT = {"annotations": {"gateway.informers/empty-backends": "strict"}}


def balanced_by(name):
    return {"annotations": {"gateway.informers/balancer": name}}


async def test_an_empty_backends_weight_moves_in_proportion_and_returns(rig):
    a, b, c, idle = [await rig.app(name) for name in ("a", "b", "c", "idle")]
    weighted = rule(a=1, b=3, c=4, missing=2, idle=0)
    rest = [*service("idle", idle), route("r", weighted)]

    await rig.serve(rest, service("a", a), service("b", b), service("c"))
    assert await rig.client.tally(200) == approx({"a": 40, "b": 120, 500: 40}, abs=8)
    await rig.serve(rest, service("a", a), service("b", b), service("c", c))
    assert await rig.client.tally(200) == approx({"a": 20, "b": 60, "c": 80, 500: 40}, abs=8)
    await rig.serve(rest, service("a"), service("b"), service("c", c, ready=False))
    assert await rig.client.tally(100) == approx({503: 80, 500: 20}, abs=6)
    assert rig.count("reloads") == 1


async def test_the_strict_annotation_keeps_the_share_as_503(rig):
    app = await rig.app("a")
    await rig.serve(service("a", app), service("b"), route("r", rule(a=3, b=1), meta=STRICT))
    assert await rig.client.tally(100) == approx({"a": 75, 503: 25}, abs=6)


async def test_weights_that_are_all_zero_give_500(rig):
    await rig.serve(service("a", await rig.app("a")), route("r", rule(a=0)))
    assert await rig.outcome() == 500


async def test_ewma_sends_a_slow_endpoint_less_than_round_robin_does(rig):
    endpoints = [await rig.app("fast"), await rig.app("slow", delay=0.25)]
    await rig.serve(service("a", *endpoints), route("r", rule(a=1)))
    assert await rig.client.tally(20) == approx({"fast": 10, "slow": 10}, abs=1)
    await rig.serve(service("a", *endpoints, meta=balanced_by("ewma")), route("r", rule(a=1)))
    outcomes = await rig.client.tally(200, at_once=4)
    assert outcomes["fast"] + outcomes["slow"] == 200
    assert 0 < outcomes["slow"] < 50
    assert rig.count("reloads") == 1


async def test_a_crashed_endpoint_is_passed_over_before_its_slice_changes(rig, caplog):
    endpoints = [await rig.app("alive"), ("127.0.0.1", rig.free_port())]
    for name in sorted(installation.balancers()):
        await rig.serve(service("a", *endpoints, meta=balanced_by(name)), route("r", rule(a=1)))
        assert await rig.client.tally(20, "/?token=PRIVATE") == {"alive": 20}
    await eventually(lambda: "Connection refused" in caplog.text, True)
    assert "PRIVATE" not in caplog.text


async def test_another_balancer_is_one_new_file(rig, tmp_path, monkeypatch):
    lua = shutil.copytree(installation.LUA, tmp_path / "lua")
    source = "return { pick = function(_, endpoints) return endpoints[#endpoints] end }"
    (lua / "balancers/last.lua").write_text(source)
    monkeypatch.setattr(installation, "LUA", lua)
    monkeypatch.setattr(nginx, "LUA", lua)
    await rig.start()
    names = {await rig.app(name): name for name in ("one", "two")}
    await rig.serve(service("a", *names, meta=balanced_by("last")), route("r", rule(a=1)))
    assert await rig.client.tally(10) == {names[max(names)]: 10}
