"""Proxies. Only the proxy knows the name api.test, so no request can bypass it."""

import aiohttp
import pytest
from yarl import URL

from informers.client.auth.proxy import proxy_from_environment
from tests.auth.certificates import b64
from tests.auth.helpers import SECRET, config, opened, seen_by_both, status, write
from tests.auth.servers import Server, Tunnel

LOGINS = {"http": f"Proxy-Authorization: Basic {b64(b'me:p@ss')}", "socks5": "me:p@ss"}


@pytest.fixture
async def tunnel(server):
    async with Tunnel(server) as tunnel:
        yield tunnel


@pytest.mark.parametrize("scheme", LOGINS)
async def test_proxy_url_beats_the_environment(
    server, tunnel, kubectl, tmp_path, monkeypatch, scheme
):
    monkeypatch.setenv("HTTPS_PROXY", "127.0.0.1:1")
    monkeypatch.setenv("NO_PROXY", "*")
    cluster = {"proxy-url": f"{scheme}://me:p%40ss@{tunnel.address}", "tls-server-name": "api.test"}
    path = write(tmp_path / "config", config("https://localhost:6443", cluster=cluster))
    await seen_by_both(server, kubectl, path)
    assert (tunnel.asked, tunnel.logins) == (["localhost:6443"] * 2, [LOGINS[scheme]] * 2)
    assert "Proxy-Authorization" not in server.headers[-1]


async def test_the_environment_names_a_proxy(server, tunnel, kubectl, tmp_path, monkeypatch):
    monkeypatch.setenv("https_proxy", tunnel.address)
    await seen_by_both(server, kubectl, write(tmp_path / "config", config("https://api.test")))
    assert tunnel.asked == ["api.test:443"] * 2
    await seen_by_both(server, kubectl, write(tmp_path / "config", config(server.url)))
    assert len(tunnel.asked) == 2, "loopback is never proxied"


async def test_a_proxy_that_speaks_tls(server, kubectl, kubeconfig):
    async with Tunnel(server, tls=True) as tunnel:
        path = kubeconfig(cluster={"proxy-url": f"https://{tunnel.address}"})
        await seen_by_both(server, kubectl, path)
    assert tunnel.asked == [f"127.0.0.1:{server.port}"] * 2


async def test_plain_http_through_a_proxy(tmp_path):
    async with Server(tls=False) as proxy:
        cluster = {"proxy-url": f"http://me:p%40ss@127.0.0.1:{proxy.port}"}
        path = write(tmp_path / "config", config("http://localhost:1", cluster=cluster))
        async with opened(path) as session:
            await status(session)
    assert proxy.headers[0]["Host"] == "localhost:1"
    assert LOGINS["http"].endswith(proxy.headers[0]["Proxy-Authorization"])


@pytest.mark.parametrize("scheme", LOGINS)
@pytest.mark.parametrize("fault", ["refused", "wrong name"])
async def test_failures_are_aiohttps_and_hold_no_login(server, tunnel, tmp_path, scheme, fault):
    tunnel.refuse = fault == "refused"
    cluster = {"proxy-url": f"{scheme}://me:{SECRET}@{tunnel.address}"}
    path = write(tmp_path / "config", config("https://localhost:6443", cluster=cluster))
    expected = aiohttp.ClientError if tunnel.refuse else aiohttp.ClientConnectorCertificateError
    async with opened(path) as session:
        with pytest.raises(expected) as caught:
            await status(session)
    text = f"{caught.value} {caught.value!r}"
    assert SECRET not in text and b64(f"me:{SECRET}".encode()) not in text
    assert server.seen == []


NO_PROXY = [
    ("*", "api.corp.test", True),
    ("other.test, CORP.test ", "api.corp.test", True),
    ("corp.test", "corp.test", True),
    ("corp.test", "notcorp.test", False),
    (".corp.test", "corp.test", False),
    (".corp.test", "api.corp.test", True),
    ("*.corp.test", "api.corp.test", True),
    ("corp.test:6443", "api.corp.test", True),
    ("corp.test:443", "api.corp.test", False),
    ("10.96.0.0/12", "10.96.0.1", True),
    ("10.0.0.0/12,junk/,,", "10.96.0.1", False),
    ("10.96.0.1:6443", "10.96.0.1", True),
    ("0.1", "10.96.0.1", False),
    ("fd00::/64", "[fd00::1]", True),
    ("fd00:0::1", "[fd00::1]", True),
    ("[fd00::1]:6443", "[fd00::1]", True),
    ("[fd00::1]:443", "[fd00::1]", False),
    ("", "localhost", True),
    ("", "[::1]", True),
]


@pytest.mark.parametrize(("rules", "host", "direct"), NO_PROXY)
def test_no_proxy(monkeypatch, rules, host, direct):
    monkeypatch.setenv("HTTPS_PROXY", "http://127.0.0.1:1")
    monkeypatch.setenv("NO_PROXY", rules)
    assert (proxy_from_environment(URL(f"https://{host}:6443")) is None) == direct
