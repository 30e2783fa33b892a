"""Exec plugins."""

import asyncio
import datetime
import os
import sys

import aiohttp
import pytest

from informers import CredentialError
from informers.client.auth import open_session
from informers.client.auth import plugin as plugin_module
from tests.auth.certificates import ALICE, BOB
from tests.auth.helpers import (
    SECRET,
    V1,
    opened,
    plugin,
    reply,
    runs,
    seen_by_both,
    status,
    write,
)
from tests.support import cancel_until_done


def certificate(pair):
    return {"clientCertificateData": pair.certificate.decode(), "clientKeyData": pair.key.decode()}


async def test_a_plugin_is_told_what_kubectl_tells_it(server, kubectl, kubeconfig, tmp_path):
    user = plugin(
        tmp_path,
        'echo "$1|$2|$REGION" >> inputs',
        args=["a b", "$HOME"],
        env=[{"name": "REGION", "value": "north"}],
        provideClusterInfo=True,
    )
    extension = {"name": "client.authentication.k8s.io/exec", "extension": {"audience": "x"}}
    path = kubeconfig(user, {"tls-server-name": "api.test", "extensions": [extension]})
    reply(tmp_path, token="t", **certificate(ALICE))
    seen = await seen_by_both(server, kubectl, path)
    assert (seen.authorization, seen.certificate) == ("Bearer t", "alice")
    assert runs(tmp_path)[0] == runs(tmp_path)[-1]
    assert set((tmp_path / "inputs").read_text().splitlines()) == {"a b|$HOME|north"}


async def test_one_run_serves_all_callers_until_expiry(server, kubeconfig, tmp_path, clock):
    expiry = datetime.datetime.fromtimestamp(clock.now + 600, datetime.UTC)
    reply(tmp_path, token="first", expirationTimestamp=expiry.strftime("%Y-%m-%dT%H:%M:%SZ"))
    async with opened(kubeconfig(plugin(tmp_path))) as session:
        reply(tmp_path, token="second")
        for seconds, token, count in ((590, "first", 1), (20, "second", 2), (10**6, "second", 2)):
            clock.now += seconds
            await asyncio.gather(*(status(session) for _ in range(10)))
            assert {seen.authorization for seen in server.seen[-10:]} == {f"Bearer {token}"}
            assert len(runs(tmp_path)) == count


@pytest.mark.parametrize(
    ("old", "new", "accepted"),
    [({"token": "a"}, {"token": "b"}, "Bearer b"), (certificate(ALICE), certificate(BOB), "bob")],
    ids=["token", "certificate"],
)
async def test_many_401s_share_one_run(server, kubeconfig, tmp_path, old, new, accepted):
    reply(tmp_path, **old)
    async with opened(kubeconfig(plugin(tmp_path))) as session:
        reply(tmp_path, **new)
        server.accepted = {accepted}
        assert await asyncio.gather(*(status(session) for _ in range(10))) == [200] * 10
    assert len(runs(tmp_path)) == 2


async def test_a_caller_that_gives_up_leaves_the_login_running(server, kubeconfig, tmp_path, clock):
    reply(tmp_path, token="a", expirationTimestamp="2000-01-01T00:00:00Z")
    user = plugin(tmp_path, "if [ -p gate ]; then cat gate; fi")
    async with opened(kubeconfig(user)) as session:
        os.mkfifo(tmp_path / "gate")
        reply(tmp_path, token="b")
        clock.now += 2
        with pytest.raises(CredentialError, match="still waiting"):
            await status(session, timeout=aiohttp.ClientTimeout(total=0.01))
        await asyncio.gather(status(session), asyncio.to_thread(write, tmp_path / "gate", ""))
    assert (server.seen[0].authorization, len(runs(tmp_path))) == ("Bearer b", 2)


@pytest.mark.parametrize("still_starting", [False, True])
async def test_closing_ends_a_plugin_and_its_children(
    kubeconfig, tmp_path, monkeypatch, still_starting
):
    async def connect_late(*arguments):
        if still_starting:
            await cancelled.wait()
            await asyncio.sleep(0.05)
        return await connect(*arguments)

    loop, cancelled = asyncio.get_running_loop(), asyncio.Event()
    connect = loop.connect_read_pipe
    monkeypatch.setattr(loop, "connect_read_pipe", connect_late)
    os.mkfifo(tmp_path / "alive")
    opening = asyncio.create_task(open_session(kubeconfig(plugin(tmp_path, "sleep 300 > alive"))))
    with await asyncio.to_thread(open, tmp_path / "alive", "rb") as alive:
        cancelled.set()
        await cancel_until_done(opening)
        assert not [task for task in asyncio.all_tasks() if task.get_name() == "credentials"]
        assert await asyncio.to_thread(alive.read) == b""  # the last writer has gone


async def test_a_hung_plugin_is_given_up(kubeconfig, tmp_path, monkeypatch):
    monkeypatch.setattr(plugin_module, "TIMEOUT_SECONDS", 0.05)
    with pytest.raises(CredentialError, match="took over"):
        await open_session(kubeconfig(plugin(tmp_path, "sleep 300")))


async def test_a_plugin_may_ask_at_the_terminal(kubeconfig, tmp_path):
    reply(tmp_path, token="t")
    path = kubeconfig(plugin(tmp_path, "head -1 > answer", interactiveMode="Always"))
    program = """
import asyncio, sys
from informers.client.auth import open_session
async def main():
    await (await open_session(sys.argv[1])).close()
asyncio.run(main())
"""
    keyboard, terminal = os.openpty()
    os.write(keyboard, b"123456\n")
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-c", program, path, stdin=terminal
    )
    code = await process.wait()
    os.close(keyboard)
    os.close(terminal)
    assert (code, (tmp_path / "answer").read_text()) == (0, "123456\n")
    assert runs(tmp_path)[0]["spec"] == {"interactive": True}


async def test_error_output_reaches_the_user(kubeconfig, tmp_path, capfd):
    reply(tmp_path, token="t")
    async with opened(kubeconfig(plugin(tmp_path, "yes prompt | head -c 350000 >&2"))):
        assert capfd.readouterr().err.count("prompt\n") == 50000


START = f'{{"apiVersion": "{V1}", "kind": "ExecCredential", "status": '
FAILURES = {
    "exited with status 3": f"echo {SECRET}; exit 3",
    "printed nothing": "exit",
    "printed more than 4 MiB": f"yes {SECRET}",
    "expected a mapping": f"echo {SECRET}; exit",
    "not valid JSON": f"""echo '{START}{{"token": "{SECRET}'; exit""",
    f"of version {V1}": f"echo 'token: {SECRET}'; exit",
    "a certificate and its key": f"""echo '{START}{{"clientKeyData": "{SECRET}"}}}}'; exit""",
    "expirationTimestamp": f"""echo '{START}{{"expirationTimestamp": "{SECRET}"}}}}'; exit""",
}


@pytest.mark.parametrize(("message", "script"), FAILURES.items(), ids=FAILURES)
async def test_failures_name_the_plugin_and_quote_nothing(kubeconfig, tmp_path, message, script):
    with pytest.raises(CredentialError, match=f"'bin/login' of user 'main' .*{message}") as caught:
        await open_session(kubeconfig(plugin(tmp_path, script)))
    assert SECRET not in str(caught.value)
