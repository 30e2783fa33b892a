"""Where the configuration is found, and what is said when it is not."""

import sys

import pytest

from informers import ConfigError
from informers.client.auth import in_cluster, open_session
from tests.auth.certificates import ALICE, CA
from tests.auth.helpers import SECRET, config, opened, run, status, write
from tests.auth.servers import Server


def enter_pod(monkeypatch, server):
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", server.host)
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(server.port))
    for name, content in {"token": "pod", "ca.crt": CA.certificate, "namespace": "shop"}.items():
        write(in_cluster.SERVICE_ACCOUNT / name, content)


@pytest.mark.parametrize("host", ["127.0.0.1", "::1"])
async def test_in_cluster_with_a_rotating_token(monkeypatch, clock, host):
    async with Server(host=host) as server:
        enter_pod(monkeypatch, server)
        async with opened() as session:
            assert (session.server, session.namespace) == (server.url, "shop")
            await status(session)
            write(in_cluster.SERVICE_ACCOUNT / "token", "next")
            clock.now += 61
            await status(session)
    assert [seen.authorization for seen in server.seen] == ["Bearer pod", "Bearer next"]


async def test_a_pod_imports_nothing_heavy(server, monkeypatch):
    enter_pod(monkeypatch, server)
    program = """
import asyncio, pathlib, sys
from informers.client.auth import in_cluster, open_session
in_cluster.SERVICE_ACCOUNT = pathlib.Path(sys.argv[1])
async def main():
    session = await open_session()
    print((await session.send("GET", "/version")).status)
    await session.close()
asyncio.run(main())
print({"yaml", "kubernetes_asyncio", "cryptography", "python_socks"} & set(sys.modules))
"""
    _, output, errors = await run(sys.executable, "-c", program, in_cluster.SERVICE_ACCOUNT)
    assert output == "200\nset()\n", errors


async def test_a_kubeconfig_beats_the_pod_but_may_take_its_namespace(
    server, kubeconfig, monkeypatch
):
    enter_pod(monkeypatch, server)
    monkeypatch.setenv("KUBECONFIG", str(kubeconfig()))
    async with opened() as session:
        await status(session)
        assert (server.seen[0].authorization, session.namespace) == (f"Bearer {SECRET}", "shop")
    async with opened(kubeconfig(context={"namespace": "default"})) as session:
        assert session.namespace == "default"


async def test_a_pod_is_no_substitute_for_what_was_asked(server, monkeypatch, tmp_path):
    enter_pod(monkeypatch, server)
    with pytest.raises(ConfigError, match=r"cannot read .*typo: No such file"):
        await open_session(tmp_path / "typo")
    with pytest.raises(ConfigError, match="found no kubeconfig"):
        await open_session(None, "production")
    (in_cluster.SERVICE_ACCOUNT / "token").unlink()
    with pytest.raises(ConfigError, match="automountServiceAccountToken"):
        await open_session()


URL = "https://127.0.0.1:1"
PASTED_KEY = ALICE.as_user | {"client-key-data": None, "client-key": ALICE.key.decode()}
BROKEN = {
    r"no current-context .*--context \(contexts: 'main'\)": config(URL) | {"current-context": ""},
    r"no context 'gone' .*\(contexts: 'main'\)": config(URL) | {"current-context": "gone"},
    "no cluster 'gone'": config(URL, context={"cluster": "gone"}),
    "has no server": config(""),
    "is not a URL": config(f"https://u:{SECRET}@127.0.0.1:port"),
    "two users named 'main'": config(URL) | {"users": config(URL)["users"] * 2},
    "users must be a list": config(URL) | {"users": {"token": SECRET}},
    "not a kubeconfig": {"kind": "Secret"},
    "line 2: not valid YAML": f"users:\n- token: {SECRET}: x",
    "looks like content, not a path": config(URL, PASTED_KEY),
}


@pytest.mark.parametrize(("message", "content"), BROKEN.items(), ids=BROKEN)
async def test_a_broken_file_is_named(tmp_path, message, content):
    path = write(tmp_path / "config", content)
    with pytest.raises(ConfigError, match=message) as caught:
        await open_session(path)
    assert str(path) in str(caught.value)
    assert SECRET not in str(caught.value) and "PRIVATE" not in str(caught.value)
