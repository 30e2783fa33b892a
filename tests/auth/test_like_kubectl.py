"""The same kubeconfig goes to kubectl and to us, and the server must see no difference."""

import json
import os

import aiohttp
import pytest
import yaml

from informers import ConfigError
from tests.auth.certificates import ALICE, CA, OTHER_CA, b64, issue
from tests.auth.helpers import (
    SECRET,
    TOKEN,
    config,
    opened,
    plugin,
    reply,
    run,
    seen_by_both,
    status,
    write,
)
from tests.auth.servers import Seen, Server

BEARER = f"Bearer {SECRET}"
NO_CA = {"certificate-authority-data": None}
EXEC = {"apiVersion": "client.authentication.k8s.io/v1", "command": "bin/login"}
EXEC_NEVER = EXEC | {"interactiveMode": "Never"}
IMPERSONATION = {
    "as": "zoë",
    "as-uid": "7",
    "as-groups": ["a", "b c"],
    "as-user-extra": {"acme.com/100%": ["x", "z"]},
}
IMPERSONATED = {
    "user": ["zoë"],
    "uid": ["7"],
    "group": ["a", "b c"],
    "extra-acme.com%2f100%25": ["x", "z"],
}

USERS = {
    "token": (TOKEN | {"exec": None, "unknown": 1}, Seen(authorization=BEARER)),
    "token file": ({"tokenFile": "token"}, Seen(authorization="Bearer filed")),
    "file beats token": (TOKEN | {"tokenFile": "token"}, Seen(authorization="Bearer filed")),
    "token for a lost file": (TOKEN | {"tokenFile": "lost"}, Seen(authorization=BEARER)),
    "token beats plugin": (TOKEN | {"exec": EXEC_NEVER}, Seen(authorization=BEARER)),
    "plugin": ({"exec": EXEC_NEVER}, Seen(authorization="Bearer plugged")),
    "certificate beats plugin": (ALICE.as_user | {"exec": EXEC_NEVER}, Seen(certificate="alice")),
    "both": (TOKEN | ALICE.as_user, Seen(authorization=BEARER, certificate="alice")),
    "password": ({"username": "u", "password": "p"}, Seen(authorization="Basic dTpw")),
    "as": (TOKEN | IMPERSONATION, Seen(authorization=BEARER, impersonation=IMPERSONATED)),
}


@pytest.mark.parametrize(("user", "expected"), USERS.values(), ids=USERS)
async def test_users(server, kubectl, kubeconfig, tmp_path, user, expected):
    write(tmp_path / "token", "filed\r\n")
    plugin(tmp_path)
    reply(tmp_path, token="plugged")
    assert await seen_by_both(server, kubectl, kubeconfig(user)) == expected


async def test_the_first_file_wins_and_paths_follow_their_file(
    server, kubectl, tmp_path, monkeypatch
):
    whole = config(
        server.url,
        {"client-certificate": "alice.crt", "client-key": "../users/alice.key"},
        NO_CA | {"certificate-authority": "ca.crt"},
    )
    write(tmp_path / "users/alice.crt", ALICE.certificate)
    write(tmp_path / "users/alice.key", ALICE.key)
    write(
        tmp_path / "clusters/ca.crt", "# Zoë's\n".encode() + OTHER_CA.certificate + CA.certificate
    )
    loser = config(f"{server.url}/wrong", TOKEN | {"as": "wrong"}) | {"current-context": "wrong"}
    files = [
        write(tmp_path / "empty", ""),
        tmp_path / "missing",
        "",
        write(tmp_path / "users/config", {"users": whole["users"], "current-context": ""}),
        write(tmp_path / "clusters/config", whole | {"users": None}),
        write(tmp_path / "loser", loser),
    ]
    write(tmp_path / "home/.kube/config", loser)
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(map(str, files)))
    assert await seen_by_both(server, kubectl) == Seen(certificate="alice")


async def test_the_home_file_and_a_chosen_context(server, kubectl, tmp_path):
    write(tmp_path / "home/.kube/config", config(server.url) | {"current-context": "other"})
    assert (await seen_by_both(server, kubectl, context="main")).authorization == BEARER


@pytest.mark.parametrize(
    "save",
    [
        lambda content: yaml.safe_dump(content).replace("\n", "\r\n").encode("utf-16"),
        lambda content: json.dumps(content, indent="\t"),
        lambda content: yaml.safe_dump_all([content, {"current-context": "ignored"}]),
    ],
    ids=["PowerShell", "JSON", "two documents"],
)
async def test_file_formats(server, kubectl, tmp_path, save):
    path = write(tmp_path / "config", save(config(server.url)))
    assert (await seen_by_both(server, kubectl, path)).authorization == BEARER


async def test_a_path_prefix_over_ipv6(kubectl, tmp_path):
    async with Server(host="::1") as server:
        path = write(tmp_path / "config", config(f"{server.url}/k8s/clusters/c-1/"))
        assert (await seen_by_both(server, kubectl, path)).path == "/k8s/clusters/c-1/version"
        async with opened(path) as session:
            assert session.server == f"{server.url}/k8s/clusters/c-1"
            assert session.host == f"[::1]:{server.port}"


@pytest.mark.parametrize("scheme", ["http://", ""])
async def test_plain_http_gets_no_credentials(kubectl, tmp_path, scheme):
    async with Server(tls=False) as server:
        url = f"{scheme}127.0.0.1:{server.port}"
        path = write(tmp_path / "config", config(url, TOKEN | {"as": "zoe"}, NO_CA))
        assert await seen_by_both(server, kubectl, path) == Seen(impersonation={"user": ["zoe"]})


INTERMEDIATE = issue("intermediate", CA, authority=True)
TRUSTED = {
    "tls-server-name": (issue("s", CA, ["inner.test"]), {"tls-server-name": "inner.test"}),
    "insecure": (issue("s", OTHER_CA), NO_CA | {"insecure-skip-tls-verify": True}),
    "intermediate authority": (
        issue("s", INTERMEDIATE, ["127.0.0.1"]),
        {"certificate-authority-data": b64(INTERMEDIATE.certificate)},
    ),
}
UNTRUSTED = {
    "wrong authority": (issue("s", OTHER_CA, ["127.0.0.1"]), {}),
    "system authorities": (issue("s", CA, ["127.0.0.1"]), NO_CA),
    "wrong host": (issue("s", CA, ["other.test"]), {}),
    "wrong tls-server-name": (issue("s", CA, ["127.0.0.1"]), {"tls-server-name": "other.test"}),
    "common name only": (issue("inner.test", CA), {"tls-server-name": "inner.test"}),
}


@pytest.mark.parametrize(("pair", "cluster"), TRUSTED.values(), ids=TRUSTED)
async def test_trusted_servers(server, kubectl, kubeconfig, pair, cluster):
    server.present(pair)
    assert (
        await seen_by_both(server, kubectl, kubeconfig(cluster=cluster))
    ).authorization == BEARER


@pytest.mark.parametrize(("pair", "cluster"), UNTRUSTED.values(), ids=UNTRUSTED)
async def test_untrusted_servers(server, kubectl, kubeconfig, pair, cluster):
    server.present(pair)
    path = kubeconfig(cluster=cluster)
    assert "certificate" in (await run(kubectl, f"--kubeconfig={path}", "version"))[2]
    async with opened(path) as session:
        with pytest.raises(aiohttp.ClientConnectorCertificateError):
            await status(session)
    assert server.seen == []


REFUSED = {
    "Expected `str`, got `array` - at `token`": {"user": {"token": [SECRET]}},
    "line break": {"user": {"token": f"{SECRET}\nX-Evil: 1"}},
    "both a token and a username": {"user": TOKEN | {"username": "u"}},
    "need a user in `as`": {"user": TOKEN | {"as-groups": ["admins"]}},
    "control character": {"user": TOKEN | {"as": "a\r\nX-Evil: 1"}},
    "needs client-key": {"user": ALICE.as_user | {"client-key-data": None}},
    "client-key-data is not valid base64": {"user": ALICE.as_user | {"client-key-data": SECRET}},
    "key values mismatch": {"user": ALICE.as_user | {"client-key-data": b64(CA.key)}},
    "config view --raw": {"user": ALICE.as_user | {"client-key-data": "DATA+OMITTED"}},
    "removed .* gke-gcloud-auth-plugin": {"user": {"auth-provider": {"name": "gcp"}}},
    "both exec and auth-provider": {
        "user": {"exec": EXEC_NEVER, "auth-provider": {"name": "oidc"}}
    },
    "needs an interactiveMode": {"user": {"exec": EXEC}},
    "needs a terminal": {"user": {"exec": EXEC | {"interactiveMode": "Always"}}},
    "needs the apiVersion": {"user": {"exec": EXEC_NEVER | {"apiVersion": "x/v1alpha1"}}},
    "not installed\nGet it": {"user": {"exec": EXEC_NEVER | {"installHint": "Get it"}}},
    "insecure-skip-tls-verify": {"cluster": {"insecure-skip-tls-verify": True}},
    "both certificate-authority and": {"cluster": {"certificate-authority": "config"}},
    "cannot read the certificate authority": {"cluster": NO_CA | {"certificate-authority": "no"}},
    "not a PEM certificate": {"cluster": {"certificate-authority-data": b64(b"text")}},
    "proxy-url": {"cluster": {"proxy-url": f"ftp://u:{SECRET}@127.0.0.1"}},
    r"no user 'typo' .*users: 'main'": {"context": {"user": "typo"}},
}


@pytest.mark.parametrize(("message", "parts"), REFUSED.items(), ids=REFUSED)
async def test_refused_files(server, kubectl, kubeconfig, message, parts):
    path = kubeconfig(**parts)
    assert (await run(kubectl, f"--kubeconfig={path}", "version"))[0] != 0
    with pytest.raises(ConfigError, match=message) as caught:
        async with opened(path):
            pass
    assert SECRET not in repr(caught.value)
    assert server.seen == []
