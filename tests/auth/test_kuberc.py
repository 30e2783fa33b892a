"""kuberc's policy on credential plugins."""

import pytest

from informers import ConfigError
from tests.auth.helpers import opened, plugin, reply, runs, write

HEAD = "apiVersion: kubectl.config.k8s.io/v1beta1\nkind: Preference\n"
DENY = f"{HEAD}credentialPluginPolicy: DenyAll\n"
ONLY = f"{HEAD}credentialPluginPolicy: Allowlist\ncredentialPluginAllowlist:\n"


@pytest.fixture
def log_in(tmp_path, kubeconfig, monkeypatch):
    """Saves a kuberc in the usual place, and runs the plugin `bin/login`."""
    path = kubeconfig(plugin(tmp_path))
    reply(tmp_path, token="token")
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=":")

    async def log_in(kuberc):
        write(tmp_path / "home/.kube/kuberc", kuberc)
        async with opened(path):
            assert len(runs(tmp_path)) == 1

    return log_in


@pytest.mark.parametrize(
    "kuberc",
    [
        "",
        f"{HEAD}aliases: []",
        f"{HEAD}credentialPluginPolicy: AllowAll",
        f"{ONLY}- command: other\n- command: login",
        f"{ONLY}- name: login",
    ],
)
async def test_an_allowed_plugin_runs(log_in, kuberc):
    await log_in(kuberc)


@pytest.mark.parametrize(
    ("kuberc", "complaint"),
    [
        (DENY, "kuberc is DenyAll"),
        (DENY.replace("\n", "\r\n").encode("utf-16"), "kuberc is DenyAll"),
        (f"kind: Other\n---\n{DENY}", "kuberc is DenyAll"),
        (f"{ONLY}- command: /elsewhere/login", "not in the credentialPluginAllowlist"),
        (ONLY, "only together"),
        (f"{HEAD}credentialPluginAllowlist: [command: login]", "only together"),
        (f"{ONLY}- {{command: login, name: other}}", "needs one command"),
        (f"{ONLY}- login", r"credentialPluginAllowlist\[0\]"),
        (DENY.replace("DenyAll", "denyall"), "not 'denyall'"),
        ("credentialPluginPolicy: DenyAll", "kind: Preference"),
        (f"{DENY}[", "kuberc, line"),
    ],
)
async def test_a_ban_or_a_faulty_file_stops_the_plugin(log_in, tmp_path, kuberc, complaint):
    with pytest.raises(ConfigError, match=complaint):
        await log_in(kuberc)
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize(("name", "value"), [("KUBERC", "off"), ("KUBECTL_KUBERC", "false")])
async def test_it_can_be_turned_off(log_in, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    await log_in(DENY)


async def test_the_variable_names_another_file(log_in, tmp_path, monkeypatch):
    monkeypatch.setenv("KUBERC", str(write(tmp_path / "strict", DENY)))
    with pytest.raises(ConfigError, match="strict is DenyAll"):
        await log_in(HEAD)
