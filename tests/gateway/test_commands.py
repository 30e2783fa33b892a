"""Bad input on the command line gets one message that names the cause."""

import logging
import socket
import tomllib
from pathlib import Path

import pytest
from click.testing import CliRunner

from informers_examples.gateway.agent import installation
from informers_examples.gateway.agent.link import read_token
from informers_examples.gateway.certificates import self_signed
from informers_examples.gateway.commands import gateway
from tests.support import main


@pytest.fixture
def agent(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(logging.root, "handlers", [])  # the command installs its own
    (tmp_path / "ca.crt").write_text(self_signed(["a.test"]).chain)
    (tmp_path / "token").write_text("a-token\n")
    (tmp_path / "two-lines").write_text("PRIVATE\nPRIVATE")
    usual = "--gateway=a/b --control-plane=https://127.0.0.1:1 --address=127.0.0.1"
    files = "--ca-file=ca.crt --token-file=token --state-dir=state"
    return lambda *flags: CliRunner().invoke(
        gateway, ["agent", *f"{usual} {files}".split(), *flags]
    )


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("--gateway=edge", "write NAMESPACE/NAME"),
        ("--control-plane=http://127.0.0.1:1", "write https://HOST:PORT"),
        ("--address=1.2.3; #", "IPv4 or IPv6 address"),
        ("--listen=9113", "write HOST:PORT"),
        ("--ca-file=missing", "cannot read missing"),
        ("--ca-file=token", "holds no PEM certificate"),
        ("--token-file=two-lines", "a token on one line"),
        ("--state-dir=token/below", "Not a directory"),
    ],
)
def test_a_bad_flag(agent, flag, cause):
    result = agent(flag)
    assert isinstance(result.exception, SystemExit)
    assert cause in result.stderr
    assert "PRIVATE" not in result.output


def test_without_nginx_the_agent_says_what_to_install(agent, monkeypatch):
    monkeypatch.setattr(installation.shutil, "which", lambda *_, **__: None)
    result = agent()
    assert result.exit_code == 1
    assert "apt-get install nginx libnginx-mod-http-lua lua-cjson" in result.stderr


def test_a_token_saved_on_windows_is_read(tmp_path):
    (tmp_path / "token").write_bytes(b"\xef\xbb\xbfa-token\r\n")
    assert read_token(tmp_path / "token") == "a-token"


@pytest.mark.parametrize("shards", ["1", "8"])
def test_shards_are_refused_however_it_is_run(shards, monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])
    setup, nowhere = "informers_examples.gateway:setup", "--kubeconfig=unread"
    for command, arguments in (
        (gateway, ["run", nowhere]),
        (main, ["run", setup, nowhere]),
        (main, ["manifests", setup]),
    ):
        result = CliRunner().invoke(command, [*arguments, "--shards", shards])
        assert (result.exit_code, result.stdout) == (1, "")
        assert "use --lease without --shards" in result.stderr


def test_an_agent_that_cannot_listen_says_so_and_spares_the_users_files(
    agent, installed_nginx, tmp_path
):
    theirs = tmp_path / "state/nginx/nginx.conf"
    theirs.parent.mkdir(parents=True)
    theirs.write_text("theirs")
    with socket.create_server(("127.0.0.1", 0)) as holder:
        address = f"127.0.0.1:{holder.getsockname()[1]}"
        result = agent(f"--listen={address}")
    assert result.exit_code == 1
    assert f"cannot listen on {address}" in result.stderr
    assert theirs.read_text() == "theirs"


def test_the_image_is_built_from_everything_that_the_wheel_holds():
    root = Path(__file__).parents[2]
    project = tomllib.loads((root / "pyproject.toml").read_text())
    needed = project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    needed += [project["project"]["readme"], *project["project"]["license-files"]]
    lines = (root / "examples/informers_examples/gateway/Containerfile").read_text().splitlines()
    copied = {name for line in lines if line.startswith("COPY ") for name in line.split()[1:-1]}
    assert {Path(each).parts[0] for each in needed} <= copied
