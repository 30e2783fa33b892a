"""The oidc auth-provider, against an issuer whose refresh tokens work once."""

import asyncio
import base64
import json
import time

import pytest
from aiohttp import web

from informers import CredentialError
from informers.cli import read_documents
from informers.client.auth import open_session
from tests.auth.certificates import CA, b64
from tests.auth.helpers import SECRET, opened, run, seen_by_both, status
from tests.auth.servers import Server


def jwt(lifetime, subject="first"):
    claims = json.dumps({"exp": int(time.time() + lifetime), "sub": subject}).encode()
    return f"e30.{base64.urlsafe_b64encode(claims).decode().rstrip('=')}.c2ln"


class Issuer(Server):
    def __init__(self):
        super().__init__()
        self.issued, self.refresh_token, self.login_in_form = [], SECRET, False
        self.routes = {"/.well-known/openid-configuration": self.discover, "/token": self.exchange}

    def user(self, id_token, **changes):
        config = {
            "idp-issuer-url": self.url,
            "idp-certificate-authority-data": b64(CA.certificate),
            "client-id": "cli",
            "client-secret": "a b",
            "id-token": id_token,
            "refresh-token": self.refresh_token,
        }
        return {"auth-provider": {"name": "oidc", "config": config | changes}}

    async def discover(self, request):
        return web.json_response({"token_endpoint": f"{self.url}/token"})

    async def exchange(self, request):
        form = await request.post()
        if self.login_in_form:
            known = (form.get("client_id"), form.get("client_secret")) == ("cli", "a b")
        else:
            known = request.headers.get("Authorization") == f"Basic {b64(b'cli:a+b')}"
        if not known or form["refresh_token"] != self.refresh_token:
            problem = {"error": "invalid_grant", "error_description": form["refresh_token"]}
            return web.json_response(problem, status=400)
        self.refresh_token += "+"
        self.issued.append(jwt(3600, self.refresh_token))
        tokens = {"id_token": self.issued[-1], "refresh_token": self.refresh_token}
        return web.json_response(tokens | {"access_token": "unused", "token_type": "bearer"})


@pytest.fixture
async def issuer():
    async with Issuer() as issuer:
        yield issuer


async def test_a_valid_token_is_used_as_it_is(server, kubectl, kubeconfig, issuer):
    token = jwt(3600)
    seen = await seen_by_both(server, kubectl, kubeconfig(issuer.user(token)))
    assert (seen.authorization, issuer.seen) == (f"Bearer {token}", [])


@pytest.mark.parametrize("login_in_form", [False, True])
async def test_kubectl_goes_on_with_what_we_renewed(
    server, kubectl, kubeconfig, issuer, login_in_form
):
    issuer.login_in_form = login_in_form
    path = kubeconfig(issuer.user(jwt(-1), note="1e3", short="n"))
    path.write_text(path.read_text().replace(": 1e3", ": '1e3'").replace(": n\n", ": 'n'\n"))
    path.chmod(0o600)
    [expected] = read_documents(path)
    async with opened(path):
        [token] = issuer.issued
    saved = {"id-token": token, "refresh-token": issuer.refresh_token}
    expected["users"][0]["user"]["auth-provider"]["config"] |= saved
    assert read_documents(path) == [expected]
    assert (list(path.parent.iterdir()), path.stat().st_mode & 0o777) == ([path], 0o600)
    assert (await seen_by_both(server, kubectl, path)).authorization == f"Bearer {token}"


async def test_we_go_on_with_what_kubectl_renewed(server, kubectl, kubeconfig, issuer, clock):
    clock.now -= 600
    path = kubeconfig(issuer.user(jwt(-1)))
    async with opened(path) as session:
        assert (await run(kubectl, f"--kubeconfig={path}", "version"))[0] == 0
        clock.now += 600
        await status(session)
    assert [server.seen[-1].authorization] == [f"Bearer {token}" for token in issuer.issued]


async def test_renewal_goes_on_when_the_file_cannot_be_saved(
    server, kubeconfig, issuer, tmp_path, caplog
):
    (tmp_path / "config.lock").touch()
    async with opened(kubeconfig(issuer.user(jwt(-1)))) as session:
        server.accepted = set()
        assert await asyncio.gather(*(status(session) for _ in range(5))) == [401] * 5
    assert len(issuer.issued) == 2
    assert "cannot save" in caplog.text and SECRET not in caplog.text
    assert (tmp_path / "config.lock").exists()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"refresh-token": f"{SECRET}-spent"}, "invalid_grant; log in again"),
        ({"refresh-token": ""}, "no refresh-token"),
        ({"idp-certificate-authority-data": ""}, "cannot reach the issuer .*certificate"),
    ],
)
async def test_failures(kubeconfig, issuer, changes, message):
    with pytest.raises(CredentialError, match=message) as caught:
        await open_session(kubeconfig(issuer.user(jwt(-1), **changes)))
    assert SECRET not in str(caught.value)
