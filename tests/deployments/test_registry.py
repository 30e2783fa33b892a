"""Scheduled tags, and whom they may contact."""

import hashlib
import logging

import pytest
from aiohttp import web

from informers import ConfigError, to_dict
from informers_examples.deployments.registry.client import ImportFailed, fetch_digest
from informers_examples.deployments.registry.importer import backoff
from informers_examples.deployments.registry.pull_secrets import Login
from informers_examples.deployments.registry.references import allow_list, parse_reference

from .registries import LOGIN, PASSWORD, Registry, needs_registry, pull_secret, serving
from .world import controllers, follows, together

DIGEST = "sha256:" + "0" * 64


def answering(status=200, body=b"", **headers):
    async def handle(request):
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        return web.Response(status=status, body=body, headers=named)

    return handle


async def look_up(host, *others, insecure=True):
    async def logins():
        return [Login(LOGIN)]

    image = parse_reference(f"{host}/app:v")
    return await fetch_digest(image, allow_list([host, *others]), logins, insecure=insecure)


@needs_registry
async def test_a_push_causes_a_rollout(idle_world, control_plane, tmp_path, caplog):
    world, scheduled = idle_world, {"scheduled": True, "insecure": True}
    caplog.set_level(logging.DEBUG)

    async def public():
        app, repository = world.app("public"), f"{registry.host}/public/web"
        await world.tag("public:v", f"{repository}:v", **scheduled)
        await app.create(" ", triggers=[follows("public:v")])
        await world.tag_fails("public:v", "NotFound")
        for number in (1, 2):
            digest = await registry.push("public/web", "v", str(number))
            await app.rolled_out(number)
            assert app.images == {"main": f"{repository}@{digest}"}

    async def private():
        digest = await registry.push("team/web", "v", "private")
        await world.create(pull_secret(f"{registry.host}/team", "stale", name="stale"))
        await world.tag("private:v", f"{registry.host}/team/web:v", **scheduled)
        assert "pull secret" in (await world.tag_fails("private:v", "Unauthorized")).message
        await world.event("private", "Unauthorized")
        await world.create(pull_secret(f"http://{registry.host}/v1/"))
        await world.tag_points_at("private:v", f"{registry.host}/team/web@{digest}")
        assert not world.tag_history("private:v").conditions

    async def forbidden():
        await world.tag("forbidden:v", f"{stranger}/web:v", **scheduled)
        assert stranger in (await world.tag_fails("forbidden:v", "RegistryNotAllowed")).message
        await world.tag_points_at("forbidden:v", f"{stranger}/web:v")

    async def throttled():
        await world.tag("throttled:v", f"{busy}/web:v", **scheduled)
        await world.tag_fails("throttled:v", "TooManyRequests")
        await world.tag("throttled:other", "app:1")  # waking the stream does not end the wait

    async with (
        Registry(tmp_path, tls=False).running() as registry,
        serving(answering()) as (stranger, stranger_requests),
        serving(answering(429, Retry_After="600")) as (busy, busy_requests),
        controllers(
            control_plane.kubeconfig,
            world.namespace,
            allow_registries=[registry.host, registry.token_host, busy],
            import_interval=0.3,
        ),
    ):
        await together([public(), private(), forbidden(), throttled()])
    assert (len(stranger_requests), len(busy_requests)) == (0, 1)
    assert '"HEAD /v2/public/web/manifests/v' in registry.log.read_text()
    assert '"GET /v2/' not in registry.log.read_text()
    shown = caplog.text + str([to_dict(each) for each in (*world.streams, *world.events)])
    assert PASSWORD not in shown
    assert LOGIN.split()[1] not in shown


async def test_an_old_answer_does_not_undo_what_another_replica_wrote(idle_world, control_plane):
    world, newer = idle_world, "sha256:" + "1" * 64
    async with (
        serving(answering(Docker_Content_Digest=DIGEST)) as (host, _),
        controllers(control_plane.kubeconfig, world.namespace, allow_registries=[host]) as manager,
    ):
        await world.tag("web:v", f"{host}/app:v", scheduled=True, insecure=True)
        await world.tag_points_at("web:v", f"{host}/app@{DIGEST}")
        item = {"dockerImageReference": f"{host}/app@{newer}", "image": newer}
        tags = [{"tag": "v", "items": [{**item, "source": f"{host}/app:v"}]}]
        stream = world.streams.get("web")
        await world.cluster.patch(stream, {"status": {"tags": tags}}, subresource="status")
        await manager.settle()
        stream = await world.cluster.get(type(stream), stream.key)
    assert stream.status.tags[0].items[0].image == newer


@needs_registry
async def test_an_unknown_certificate_needs_insecure(tmp_path):
    async with Registry(tmp_path, tls=True).running() as registry:
        digest = await registry.push("app", "v", "")
        with pytest.raises(ImportFailed, match=r"importPolicy\.insecure"):
            await look_up(registry.host, registry.token_host, insecure=False)
        assert await look_up(registry.host, registry.token_host) == digest


@pytest.mark.parametrize("how", ["realm", "redirect"])
async def test_a_registry_cannot_send_us_to_a_host_that_is_not_allowed(how):
    async with serving(answering()) as (stranger, requests):
        lure = {
            "realm": answering(401, WWW_Authenticate=f'Bearer realm="http://{stranger}/token"'),
            "redirect": answering(307, Location=f"http://{stranger}/v2/"),
        }
        async with serving(lure[how]) as (host, _):
            with pytest.raises(ImportFailed, match=f"--allow-registry {stranger}"):
                await look_up(host)
    assert requests == []


async def test_a_login_is_not_passed_on_in_a_redirect():
    async def guarded(request):
        if request.headers.get("Authorization") != LOGIN:
            return web.Response(status=401, headers={"WWW-Authenticate": 'Basic realm="r"'})
        return web.Response(status=307, headers={"Location": f"http://{mirror}/"})

    async with (
        serving(answering(Docker_Content_Digest=DIGEST)) as (mirror, requests),
        serving(guarded) as (host, _),
    ):
        assert await look_up(host, mirror) == DIGEST
    assert [request.headers.get("Authorization") for request in requests] == [None]


async def test_without_a_digest_header_the_manifest_is_hashed():
    async with serving(answering(body=b"{}")) as (host, _):
        assert await look_up(host) == f"sha256:{hashlib.sha256(b'{}').hexdigest()}"


@pytest.mark.parametrize(
    ("handle", "complaint"),
    [
        (answering(Docker_Content_Digest="latest; rm"), "malformed digest"),
        (answering(302, Location="/again"), "redirects too often"),
        (answering(401, WWW_Authenticate="Bearer realm=nowhere"), "malformed address"),
        (answering(body=bytes(5 * 2**20)), "more than 4 MiB"),
        (answering(503), "answered 503"),
    ],
)
async def test_bad_answers(handle, complaint):
    async with serving(handle) as (host, _):
        with pytest.raises(ImportFailed, match=complaint):
            await look_up(host)


async def test_plain_http_needs_insecure():
    async with serving(answering(Docker_Content_Digest=DIGEST)) as (host, requests):
        with pytest.raises(ImportFailed):
            await look_up(host, insecure=False)
    assert requests == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("nginx", ("registry-1.docker.io", "library/nginx", "latest", "")),
        ("docker.io/team/web:1.2", ("registry-1.docker.io", "team/web", "1.2", "")),
        (f"localhost:5000/a/b:v@{DIGEST}", ("localhost:5000", "a/b", "v", DIGEST)),
        ("[::1]:5000/web", ("[::1]:5000", "web", "latest", "")),
        ("example.com/../v2", None),
        ("user@example.com/web", None),
        ("example.com/web?x=1", None),
        (" ", None),
    ],
)
def test_image_names(text, expected):
    image = parse_reference(text)
    assert (image and image[:4]) == expected


@pytest.mark.parametrize("host", ["https://example.com", "example.com/team", "*", "a:99999", ""])
def test_only_hosts_can_be_allowed(host):
    with pytest.raises(ConfigError, match="HOST or HOST:PORT"):
        allow_list([host])


def test_backoff_doubles_to_a_limit_and_obeys_retry_after():
    assert 1.6 <= backoff(1, 0) <= 2
    assert 12.8 <= backoff(4, 0) <= 16
    assert 720 <= backoff(10_000, 0) <= 900
    assert backoff(1, 3000) == 3000
