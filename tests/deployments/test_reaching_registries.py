"""Wildcards in pull secrets, and proxies."""

import base64
import os

import pytest
from aiohttp import web

from informers import proxy_for
from informers_examples.deployments.registry.client import ImportFailed
from informers_examples.deployments.registry.pull_secrets import logins_for
from informers_examples.deployments.registry.references import parse_reference

from .registries import pull_secret, serving
from .test_registry import DIGEST, look_up


@pytest.fixture(autouse=True)
def without_proxies(monkeypatch):
    for name in [each for each in os.environ if each.upper().endswith("_PROXY")]:
        monkeypatch.delenv(name)


async def test_a_wildcard_stands_within_one_part_of_a_host(cluster, namespace):
    async def keys_for(image):
        logins = await logins_for(cluster, namespace, parse_reference(image))
        pairs = (base64.b64decode(each.header.split()[1]).decode() for each in logins)
        return [each.partition(":")[2] for each in pairs]

    keys = ["*.corp.test", "e*.corp.test/v2/team", "eu.corp.test", "*.corp.test:5000", "*.*.*.test"]
    for number, key in enumerate(keys):
        secret = pull_secret(key, password=key, name=f"pull-{number}")
        secret["metadata"]["namespace"] = namespace
        await cluster.create(secret)
    assert await keys_for("eu.corp.test/team/web") == [keys[2], keys[1], keys[0]]
    assert await keys_for("us.corp.test/team/web") == [keys[0]]
    assert await keys_for("us.corp.test:5000/web") == [keys[3]]
    assert await keys_for("a.eu.corp.test/web") == [keys[4]]
    assert await keys_for("corp.test/web") == await keys_for("eu.corp.example/web") == []


async def test_a_registry_is_asked_through_the_proxy(monkeypatch):
    async def proxy(request):
        if request.method == "CONNECT":
            return web.Response(status=502)
        return web.Response(headers={"Docker-Content-Digest": DIGEST})

    async with serving(proxy) as (host, requests):
        for name in ("HTTPS_PROXY", "HTTP_PROXY"):
            monkeypatch.setenv(name, f"http://me:p%40ss@{host}")
        with pytest.raises(ImportFailed, match="the proxy answered 502"):
            await look_up("registry.test", insecure=False)
        assert await look_up("registry.test") == DIGEST
    assert [each.method for each in requests] == ["CONNECT", "CONNECT", "HEAD"]
    assert {each.headers["Host"].removesuffix(":443") for each in requests} == {"registry.test"}
    logins = {each.headers["Proxy-Authorization"] for each in requests}
    assert logins == {f"Basic {base64.b64encode(b'me:p@ss').decode()}"}


def test_loopback_and_no_proxy_go_direct(monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "proxy.test:3128")
    monkeypatch.setenv("NO_PROXY", ".corp.test,10.0.0.0/8")
    assert proxy_for("https://registry.test/v2/") == "http://proxy.test:3128"
    for direct in ("https://eu.corp.test", "https://10.1.2.3:5000", "https://127.0.0.1"):
        assert proxy_for(direct) is None
