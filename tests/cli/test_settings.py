"""Settings, from flags and variables to `setup`, and into a Deployment."""

import asyncio
import logging
import os
import shlex
import signal
import sys
from pathlib import Path

import click
import pytest
import yaml
from click.testing import CliRunner

from informers import ConfigError, Struct, Terminal, UsageError, find_condition, read_settings
from informers.cli import manager_command
from informers.testing import reconcile_once
from tests.cli import tenants
from tests.cli.tenants import Retry, Settings, Tier
from tests.docs.blocks import ROOT
from tests.support import Widget, eventually, install, main, widget

SETUP = "tests.cli.tenants:setup"
URL = "postgresql://admin:s3cr3t-pw@db.test/tenants"
EVERY_FLAG = (
    "--pool-size 7 --ratio=0.5 --no-verify --zones x --zones 'y,$(Z)' --weights a=1 --weights b=2 "
    """--tier gold --state-dir /var/x --retry '{"times": 3}'"""
)
EVERY_VALUE = {
    "pool_size": 7,
    "ratio": 0.5,
    "verify": False,
    "zones": ("x", "y,$(Z)"),
    "weights": {"a": 1, "b": 2},
    "tier": Tier.GOLD,
    "state_dir": Path("/var/x"),
    "retry": Retry(times=3),
}

pytestmark = pytest.mark.usefixtures("restored_logging")


def informers(line, **env):
    tenants.received.clear()
    return CliRunner().invoke(main, shlex.split(line), env=env, catch_exceptions=False)


def run(flags="", setup=SETUP, **env):
    """It ends after `setup`, for want of a kubeconfig or of anything to run."""
    return informers(f"run --kubeconfig unread {setup} {flags}", **env)


def pod_of(result):
    assert result.exit_code == 0, result.output
    return list(yaml.safe_load_all(result.stdout))[-1]["spec"]["template"]["spec"]


def test_flags_beat_variables_which_beat_defaults():
    run(EVERY_FLAG, DATABASE_URL=URL, POOL_SIZE="9", IMAGE="db:2", MODE="")
    assert tenants.received == [Settings(database_url=URL, image="db:2", **EVERY_VALUE)]


def test_variables_mean_the_same_to_a_command_and_to_a_program(monkeypatch):
    variables = {"DATABASE_URL": URL, "VERIFY": "no", "ZONES": "x, y", "WEIGHTS": "a=1,b=2"}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    run()
    expected = Settings(database_url=URL, verify=False, zones=("x", "y"), weights={"a": 1, "b": 2})
    assert tenants.received == [expected] == [read_settings(Settings)]


def test_an_empty_flag_empties_a_list():
    run("--zones ''", DATABASE_URL=URL)
    assert tenants.received[0].zones == ()


def test_a_program_hears_of_every_bad_variable(monkeypatch):
    monkeypatch.setenv("POOL_SIZE", "many")
    with pytest.raises(ConfigError, match=r"\$DATABASE_URL is not set; \$POOL_SIZE: 'many'"):
        read_settings(Settings)


def test_help_has_docstrings_defaults_and_variables_but_no_secret():
    shown = " ".join(run("--help", DATABASE_URL=URL).stdout.split())
    assert "--pool-size INTEGER Connections to keep open. [env var: POOL_SIZE; default: 5]" in shown
    assert "--tier [gold|tin]" in shown
    assert "Where the databases live. Required. [env var: DATABASE_URL]" in shown
    assert "424242" not in shown
    assert "s3cr3t" not in shown


@pytest.mark.parametrize(
    ("flags", "env", "advice"),
    [
        ("", {"DATABASE_URL": None}, "no default: --database-url (or $DATABASE_URL)"),
        ("--pool-size 0", {}, "'0': expected int >= 1"),
        ("", {"POOL_SIZE": "tcp://10.0.0.1"}, "(env var: 'POOL_SIZE'): 'tcp://10.0.0.1': write a"),
        ("--ratio nan", {}, "write a number"),
        ("--mode slow", {}, "choose one of fast, safe"),
        ("--weights a", {}, "write KEY=VALUE"),
        ("--retry {", {}, "--retry"),
        ("--pool-siz 3", {}, "--pool-size"),
        ("--pin s3cr3t", {}, "not a valid int"),
        ("--mode fast --tier gold", {}, "[secret] cannot be both fast and gold"),
        ("--ratio 13", {}, "KeyError: '[secret]'"),
    ],
)
def test_a_bad_setting_is_named_and_no_secret_is_shown(flags, env, advice):
    result = run(flags, **{"DATABASE_URL": URL, **env})
    assert result.exit_code != 0
    assert advice in result.stderr
    assert "s3cr3t" not in result.output


def test_a_setting_before_the_module_is_explained():
    assert "Settings go after MODULE:setup" in informers(f"run --pool-size 3 {SETUP}").stderr


@pytest.mark.parametrize(
    ("name", "advice"),
    [("user", "give the class `env_prefix"), ("listen", "has a --listen of its own")],
)
@pytest.mark.parametrize("command", ["run --kubeconfig unread", "manifests"])
def test_a_field_cannot_take_a_name_that_is_in_use(tmp_path, monkeypatch, command, name, advice):
    monkeypatch.setattr(sys, "path", [*sys.path])
    (path := tmp_path / f"has_{name}.py").write_text(
        f"from informers import Struct\nclass S(Struct):\n    {name}: str = ''\n"
        "def setup(manager, settings: S): ..."
    )
    result = informers(f"{command} {path}")
    assert (result.exit_code, advice in result.stderr) == (1, True)


def test_the_pod_gets_the_flags_and_nothing_from_the_environment():
    line = f"manifests {SETUP} --name t --image ours {EVERY_FLAG} -- --image theirs"
    result = informers(line, DATABASE_URL=URL, MODE="fast")
    pod, (declared_with,) = pod_of(result), tenants.received
    assert "s3cr3t" not in result.output
    assert "$MODE is ignored" in result.stderr
    assert "secrets" in result.stdout  # the roles follow --no-verify
    assert pod["enableServiceLinks"] is False
    (container,) = pod["containers"]
    assert [each["valueFrom"]["secretKeyRef"] for each in container["env"]] == [
        {"name": "t-settings", "key": "DATABASE_URL"},
        {"name": "t-settings", "key": "PIN", "optional": True},
    ]

    arguments = shlex.join(each.replace("$$", "$") for each in container["args"][:-2])
    run(setup=arguments, DATABASE_URL=URL)
    expected = Settings(database_url=URL, image="theirs", **EVERY_VALUE)
    assert (container["image"], declared_with, *tenants.received) == ("ours", expected, expected)


def test_manifests_need_no_secret_and_refuse_one():
    assert "secrets" in informers(f"manifests {SETUP} --no-verify").stdout
    for flags in (f"--database-url {URL}", f"-- --database-url={URL}"):
        result = informers(f"manifests {SETUP} --image x --settings-secret db {flags}")
        assert (result.exit_code, result.stdout) == (1, "")
        assert "put it in the key DATABASE_URL of the Secret db" in result.stderr
        assert "s3cr3t" not in result.stderr


def test_a_failure_under_a_stand_in_says_how_to_avoid_it():
    result = informers(f"manifests {SETUP} --mode fast --tier gold")
    assert (result.exit_code, result.stdout) == (1, "")
    assert "setup got a stand-in for $DATABASE_URL" in result.stderr


def test_a_manager_command_is_printed_as_a_deployment_that_runs_it():
    result = informers("manifests tests.cli.tenants:command --image x --kind secrets -vv")
    (container,) = pod_of(result)["containers"]
    assert "secrets" in result.stdout
    assert [each["name"] for each in container["env"]] == ["SHOP_TOKEN"]
    run(setup=shlex.join(container["args"][:-2]), SHOP_TOKEN="t0ken")
    assert tenants.received == [("secrets", "t0ken", 2)]


@pytest.mark.parametrize(
    ("setup", "flag"),
    [
        ("deployments.commands:run", "--allow-registry=registry.test"),
        ("gateway.commands:run", "--agent-image=gateway:1"),
        ("gateway:setup", "--agent-listen=:9443"),
    ],
)
def test_the_bundled_controllers_carry_their_flags(setup, flag):
    pod = pod_of(informers(f"manifests informers_examples.{setup} --image x {flag}"))
    assert flag in pod["containers"][0]["args"]


def test_a_manager_command_takes_settings_beside_its_own_options():
    class Sizes(Struct):
        env_prefix = "SHOP_"
        size: int = 1
        user: str = ""

    @click.command()
    @click.option("--color")
    @manager_command
    def command(manager, settings: Sizes = Sizes(user="preset"), *, color):  # noqa: B008
        seen.append((settings, color))

    seen = []
    CliRunner().invoke(command, ["--color=red", "--kubeconfig=unread"], env={"SHOP_SIZE": "2"})
    assert seen == [(Sizes(size=2, user="preset"), "red")]


async def test_reconcile_once_takes_settings(monkeypatch):
    monkeypatch.setenv("DATABASE_URL", URL)
    given = Settings(database_url="db")
    outcome = await reconcile_once(tenants.leaky, widget("default"), settings=given)
    assert "cannot reach db" in str(outcome.error)
    with pytest.raises(UsageError, match=r"give settings=Settings\(...\), with database_url"):
        await reconcile_once(tenants.leaky, widget("default"))


async def test_a_secret_reaches_neither_log_nor_status(cluster, control_plane, namespace):
    await install(cluster, Widget)
    key = (await cluster.create(widget(namespace))).key
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "informers", "run", "tests.cli.tenants:leaky", "-n", namespace),
        *("--kubeconfig", control_plane.kubeconfig),
        cwd=ROOT,
        env={**os.environ, "DATABASE_URL": URL},
        stderr=asyncio.subprocess.PIPE,
    )
    try:

        async def condition():
            return find_condition((await cluster.get(Widget, key)).status.conditions, "Ready")

        assert (await eventually(condition)).message == "cannot reach [secret]"
    finally:
        process.send_signal(signal.SIGTERM)
        log = (await process.communicate())[1].decode()
    assert "starting with [secret]" in log
    assert "the password [secret] was refused" in log
    assert "s3cr3t" not in log


@pytest.mark.parametrize("from_variables", [False, True])
async def test_an_embedded_manager_hides_them_too(
    manager, cluster, namespace, caplog, monkeypatch, from_variables
):
    def setup(manager, settings):
        url = settings.database_url  # the settings themselves are not kept

        async def reconcile(obj, ctx):
            logging.getLogger("driver").warning("the password %s was refused", "s3cr3t-pw")
            logging.getLogger("access").warning("%s %d", "GET", 200)
            raise Terminal("Unreachable", f"cannot reach {url}")

        manager.controller("c", manager.informer(Widget), reconcile, condition="Ready")

    monkeypatch.setenv("DATABASE_URL", URL)
    await install(cluster, Widget)
    key, make_record = (await cluster.create(widget(namespace))).key, logging.getLogRecordFactory()
    setup(manager, read_settings(Settings) if from_variables else Settings(database_url=URL))
    async with manager:
        await manager.settle()
    ready = find_condition((await cluster.get(Widget, key)).status.conditions, "Ready")
    assert ready.message == "cannot reach [secret]"
    assert "the password [secret] was refused" in caplog.text and "s3cr3t" not in caplog.text
    assert {each.args for each in caplog.records if each.name == "access"} == {("GET", 200)}
    assert logging.getLogRecordFactory() is make_record


def test_a_struct_with_a_secret_field_stays_out_of_the_deployment(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    (path := tmp_path / "has_login.py").write_text(
        "from informers import Struct, field\n"
        "class Login(Struct):\n    password: str = field(secret=True)\n"
        "class S(Struct):\n    login: Login | None = None\n"
        "def setup(manager, settings: S): ..."
    )
    result = informers(f"""manifests {path} --image i --login '{{"password": "s3cr3t-pw"}}'""")
    assert "it is secret" in result.stderr and "s3cr3t" not in result.output
