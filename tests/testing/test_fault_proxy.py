import asyncio
import time

import aiohttp
import pytest

from informers import ConfigError, UsageError
from informers.testing import FaultProxy
from informers.testing.proxy.record import describe
from tests.testing.raw import eventually, kubectl, next_event, session_for, status_of


class ConfigMaps:
    def __init__(self, session, namespace):
        self.session, self.path = session, f"/api/v1/namespaces/{namespace}/configmaps"

    async def create(self, name):
        return await status_of(self.session.post(self.path, json={"metadata": {"name": name}}))

    async def get(self, name):
        return await status_of(self.session.get(f"{self.path}/{name}"))

    async def watch(self):
        return await self.session.get(self.path, params={"watch": "1", "resourceVersion": "0"})


@pytest.fixture
async def direct(control_plane, namespace):
    async with session_for(control_plane.kubeconfig) as session:
        yield ConfigMaps(session, namespace)


@pytest.fixture
async def proxied(fault_proxy, namespace):
    async with session_for(fault_proxy.kubeconfig) as session:
        yield ConfigMaps(session, namespace)


async def test_relays_and_records(fault_proxy, proxied, namespace):
    watch = await proxied.watch()
    assert await proxied.create("a") == 201
    assert await proxied.get("b") == 404
    assert (await next_event(watch))["object"]["metadata"]["name"] == "a"
    assert [(r.verb, r.resource, r.namespace, r.name, r.status) for r in fault_proxy.requests] == [
        ("watch", "configmaps", namespace, "", 200),
        ("create", "configmaps", namespace, "a", 201),
        ("get", "configmaps", namespace, "b", 404),
    ]
    assert fault_proxy.requests[0].query["resourceVersion"] == "0"
    assert fault_proxy.writes == [fault_proxy.requests[1]]


@pytest.mark.parametrize(
    ("method", "path", "expected"),
    [
        ("GET", "/apis/apps/v1", ("get", "", "", "", "", False)),
        ("GET", "/api/v1/namespaces", ("list", "namespaces", "", "", "", False)),
        ("PUT", "/api/v1/namespaces/a/status", ("update", "namespaces", "", "a", "status", True)),
        ("PATCH", "/apis/x/v1/namespaces/a/ys/b/scale", ("patch", "ys", "a", "b", "scale", True)),
        ("DELETE", "/api/v1/namespaces/a/pods", ("deletecollection", "pods", "a", "", "", True)),
        ("POST", "/apis/authorization.k8s.io/v1/reviews", ("create", "reviews", "", "", "", False)),
    ],
)  # fmt: skip
def test_describes_requests(method, path, expected):
    r = describe(method, path, {}, b"")
    assert (r.verb, r.resource, r.namespace, r.name, r.subresource, r.is_write) == expected


async def test_grants_nothing_to_a_client_without_credentials(fault_proxy):
    async with session_for(fault_proxy.kubeconfig, anonymous=True) as session:
        assert await status_of(session.get("/api/v1/secrets")) == 403


async def test_carries_the_rights_of_the_given_kubeconfig(control_plane, fault_proxy, namespace):
    async with FaultProxy(control_plane, control_plane.kubeconfig_for(namespace, "app")) as proxy:
        for kubeconfig in (proxy.kubeconfig, fault_proxy.kubeconfig_for(namespace, "app")):
            async with session_for(kubeconfig) as session, session.get("/api/v1/pods") as response:
                assert f"system:serviceaccount:{namespace}:app" in await response.text()
    assert [r.status for r in proxy.requests + fault_proxy.requests] == [403, 403]


def test_serves_kubectl_and_runs_hooks_without_a_loop(control_plane, fault_proxy, namespace):
    seen = []
    fault_proxy.at_write(1, lambda: seen.append(fault_proxy.writes[0].status))
    arguments = ["-n", namespace, "create", "configmap", "a"]
    assert kubectl(control_plane, *arguments, kubeconfig=fault_proxy.kubeconfig).returncode == 0
    assert seen == [201]


async def test_drop_cuts_only_what_is_open(fault_proxy, proxied):
    watch = await proxied.watch()
    assert fault_proxy.drop(resource="pods").hits == 0
    assert fault_proxy.drop().hits == 1
    with pytest.raises(aiohttp.ClientError):
        await watch.read()
    assert await proxied.create("a") == 201


async def test_drop_keeps_a_write_from_the_server(fault_proxy, proxied, direct):
    fault_proxy.drop(verb="write", times=1)
    with pytest.raises(aiohttp.ClientError):
        await proxied.create("a")
    assert await direct.get("a") == 404


async def test_clean_drop_closes_watches_at_once(fault_proxy, proxied):
    watch = await proxied.watch()
    with fault_proxy.drop(clean=True, times=None):
        assert await watch.read() == b""
        assert await proxied.create("a") == 201
        again = await proxied.watch()
        assert (again.status, await again.read()) == (200, b"")
    assert (await next_event(await proxied.watch()))["type"] == "ADDED"


async def test_stall_holds_events_until_lifted(fault_proxy, proxied):
    silent = await proxied.watch()
    stall = fault_proxy.stall(times=0)
    await proxied.create("a")
    await next_event(await proxied.watch())
    assert silent.content.read_nowait() == b""
    stall.lift()
    assert (await next_event(silent))["type"] == "ADDED"


async def test_stall_holds_a_request_until_lifted(fault_proxy, proxied, direct):
    stall = fault_proxy.stall(verb="create")
    write = asyncio.create_task(proxied.create("a"))
    await eventually(lambda: stall.hits)
    assert await direct.get("a") == 404
    fault_proxy.lift()
    assert await write == 201


async def test_delay_makes_events_and_responses_late(fault_proxy, proxied, direct):
    watch = await proxied.watch()
    fault_proxy.delay(0.2)
    start = time.monotonic()
    await direct.create("a")
    await next_event(watch)
    assert time.monotonic() - start >= 0.2
    await proxied.get("a")
    assert time.monotonic() - start >= 0.4


async def test_lifting_a_delay_releases_the_response(fault_proxy, proxied):
    with fault_proxy.delay(3600):
        write = asyncio.create_task(proxied.create("a"))
        await eventually(lambda: [w.status for w in fault_proxy.writes] == [201])
        assert not write.done()
    assert await write == 201


async def test_throttle_and_fail_take_turns(fault_proxy, proxied):
    fault_proxy.throttle(7, times=1, verb="list")
    fault_proxy.fail(503, times=2, verb=["list", "watch"], resource="configmaps")
    assert await proxied.create("a") == 201
    async with proxied.session.get(proxied.path) as response:
        assert (response.status, response.headers["Retry-After"]) == (429, "7")
    async with proxied.session.get(proxied.path) as response:
        assert (await response.json())["reason"] == "ServiceUnavailable"
    assert [await status_of(proxied.session.get(proxied.path)) for _ in "ab"] == [503, 200]


@pytest.mark.parametrize("form", ["event", "status"])
async def test_expire_loses_held_events(fault_proxy, proxied, direct, form):
    watch = await proxied.watch()
    fault_proxy.stall(times=0)
    await direct.create("a")
    fault_proxy.expire(form)
    assert await watch.read() == b""
    expired = await proxied.watch()
    body = await expired.json()
    if form == "event":
        assert (expired.status, body["type"], body["object"]["code"]) == (200, "ERROR", 410)
    else:
        assert (expired.status, body["reason"]) == (410, "Expired")
    assert (await next_event(await proxied.watch()))["type"] == "ADDED"


async def test_expire_a_paged_list(fault_proxy, proxied):
    await proxied.create("a")
    await proxied.create("b")
    fault_proxy.expire(verb="list")
    async with proxied.session.get(proxied.path, params={"limit": 1}) as response:
        query = {"limit": 1, "continue": (await response.json())["metadata"]["continue"]}
    statuses = [await status_of(proxied.session.get(proxied.path, params=query)) for _ in "ab"]
    assert statuses == [410, 200]


async def test_a_lost_response_still_lands(fault_proxy, proxied):
    fault_proxy.lose_response()
    assert await proxied.get("a") == 404
    with pytest.raises(aiohttp.ClientError):
        await proxied.create("a")
    assert await proxied.create("a") == 409
    assert [write.status for write in fault_proxy.writes] == [201, 409]


async def test_at_write_can_stop_the_writer(fault_proxy, proxied, direct):
    async def write_three():
        for name in "abc":
            await proxied.create(name)

    writer = asyncio.create_task(write_three())
    fault_proxy.at_write(2, writer.cancel)
    await asyncio.wait([writer])
    assert writer.cancelled()
    assert [await direct.get(name) for name in "abc"] == [200, 200, 404]


async def test_at_write_can_get_in_first(fault_proxy, proxied, direct):
    fault_proxy.at_write(1, lambda: direct.create("a"), before=True)
    assert await proxied.create("a") == 409


async def test_a_failed_hook_fails_the_test(control_plane, namespace):
    with pytest.raises(ZeroDivisionError):
        async with FaultProxy(control_plane) as proxy, session_for(proxy.kubeconfig) as session:
            proxy.at_write(1, lambda: 1 / 0)
            await ConfigMaps(session, namespace).create("a")


@pytest.mark.parametrize(
    "mistake",
    [{"verb": "GET"}, {"resource": "Pod"}, {"resource": int}, {"kind": "x"}, {"times": -1}],
)
def test_refuses_a_fault_that_could_never_hit(fault_proxy, mistake):
    with pytest.raises(UsageError):
        fault_proxy.fail(**mistake)


def test_refuses_another_clusters_kubeconfig(control_plane, fault_proxy, tmp_path):
    with pytest.raises(ConfigError, match="only this control plane"):
        FaultProxy(control_plane, fault_proxy.kubeconfig).__enter__()
    (tmp_path / "broken").write_text("token: [hunter2")
    with pytest.raises(ConfigError, match=r"is not a kubeconfig$"):
        FaultProxy(control_plane, tmp_path / "broken").__enter__()
