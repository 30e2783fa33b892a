"""Tokens, certificates and authorities that change on disk, and keys that never get there."""

import asyncio
import os
import ssl
import sys

import pytest
from cryptography.hazmat.primitives import serialization
from yarl import URL

from informers import ConfigError, CredentialError
from informers.client.auth import open_session
from informers.client.auth.credentials import Credentials, SecretHeader
from informers.client.auth.renewal import IdentityCache
from informers.client.auth.target import Target
from tests.auth.certificates import ALICE, BOB, CA, OTHER_CA, PEM, b64, issue
from tests.auth.helpers import opened, run, status, write

FILES = {"client-certificate": "tls.crt", "client-key": "tls.key"}


def install(directory, pair):
    write(directory / "tls.crt", pair.certificate)
    write(directory / "tls.key", pair.key)


async def test_a_lost_token_file_matters_only_once_the_token_is_rejected(
    server, kubeconfig, tmp_path, clock
):
    token = write(tmp_path / "token", "old")
    async with opened(kubeconfig({"tokenFile": "token"})) as session:
        token.unlink()
        clock.now += 61
        assert await status(session) == 200
        server.accepted = {"Bearer new"}
        with pytest.raises(CredentialError, match="cannot read the token file"):
            await status(session)
        write(token, "new")
        assert await status(session) == 200


async def test_a_certificate_is_replaced_once_its_key_has_followed(
    server, kubeconfig, tmp_path, clock
):
    install(tmp_path, ALICE)
    async with opened(kubeconfig(FILES)) as session:
        for name, content in (("tls.crt", BOB.certificate), ("tls.key", BOB.key)):
            write(tmp_path / name, content)
            clock.now += 61
            await status(session)
    assert [seen.certificate for seen in server.seen] == ["alice", "bob"]


async def test_a_rejected_certificate_is_reread_at_once(server, kubeconfig, tmp_path):
    install(tmp_path, ALICE)
    async with opened(kubeconfig(FILES)) as session:
        await status(session)
        install(tmp_path, BOB)
        server.accepted = {"bob"}
        assert await status(session) == 200


async def test_a_new_authority_is_reread_at_once(server, kubeconfig, tmp_path):
    authority = write(tmp_path / "ca.crt", CA.certificate)
    cluster = {"certificate-authority-data": None, "certificate-authority": "ca.crt"}
    async with opened(kubeconfig(cluster=cluster)) as session:
        server.present(issue("server", OTHER_CA, ["127.0.0.1"]))
        write(authority, OTHER_CA.certificate)
        assert await status(session, "POST") == 200


async def test_the_test_authority_is_one_that_strict_mode_rejects(server):
    context = ssl.create_default_context(cadata=CA.certificate.decode())
    context.verify_flags |= ssl.VERIFY_X509_STRICT  # the default since Python 3.13
    with pytest.raises(ssl.SSLCertVerificationError, match="Key Identifier"):
        await asyncio.open_connection("127.0.0.1", server.port, ssl=context)


async def test_no_file_is_written_for_an_inline_key(server, kubeconfig):
    program = """
import asyncio, os, sys
from informers.client.auth import open_session
def report(event, args):
    if event == "open" and not isinstance(args[0], int) and args[2] & (os.O_WRONLY | os.O_RDWR):
        print("wrote", args[0])
sys.addaudithook(report)
async def main():
    session = await open_session(sys.argv[1])
    print((await session.send("GET", "/version")).status)
    await session.close()
asyncio.run(main())
"""
    _, output, errors = await run(sys.executable, "-Bc", program, kubeconfig(ALICE.as_user))
    assert (output, server.seen[0].certificate) == ("200\n", "alice"), errors


async def test_keys_load_without_memfd_as_on_macos(server, kubeconfig, monkeypatch):
    monkeypatch.delattr(os, "memfd_create", raising=False)
    async with opened(kubeconfig(ALICE.as_user)) as session:
        await status(session)
    assert server.seen[0].certificate == "alice"


async def test_an_encrypted_key_is_refused_without_a_prompt(kubeconfig):
    encryption = serialization.BestAvailableEncryption(b"password")
    key = ALICE.private.private_bytes(PEM, serialization.PrivateFormat.PKCS8, encryption)
    with pytest.raises(ConfigError, match="encrypted"):
        await open_session(kubeconfig(ALICE.as_user | {"client-key-data": b64(key)}))


@pytest.mark.looptime
@pytest.mark.parametrize("failing", [False, True])
async def test_renewals_do_not_spin(monkeypatch, failing):
    monkeypatch.setattr("informers.client.auth.renewal.RETRY_SECONDS", 1)
    times = []

    class Useless:
        async def fetch(self, *, rejected):
            times.append(asyncio.get_running_loop().time())
            if failing and rejected:
                raise CredentialError("down")
            return Credentials(SecretHeader(len(times)))

    ring = IdentityCache(Target(server=URL("http://127.0.0.1:1"), credentials=Useless()))
    for _ in range(4):
        renewal = ring.replace(await ring.current(), None, rejected=True)
        await asyncio.gather(renewal, return_exceptions=True)
    assert [time - times[0] for time in times] == pytest.approx([0, 0, 1, 2, 3])


@pytest.mark.parametrize("overlapping", [False, True])
async def test_a_routine_renewal_does_not_swallow_a_rejection(clock, overlapping):
    class Cached:
        async def fetch(self, *, rejected):
            return Credentials(SecretHeader("new" if rejected else "old"))

    ring = IdentityCache(Target(server=URL("http://127.0.0.1:1"), credentials=Cached()))
    old = await ring.current()
    clock.now += 61
    routine = asyncio.create_task(ring.current())
    await (asyncio.sleep(0) if overlapping else routine)
    assert (await ring.replace(old, None, rejected=True)).authorization == "new"
    await routine
