"""`informers new`. `make images` also installs its project from nothing, and runs it."""

import os
import subprocess
import sys
import tomllib
import zipfile

import pytest
from click.testing import CliRunner

from tests.docs.blocks import ROOT
from tests.support import main


def new(folder):
    return CliRunner().invoke(main, ["new", str(folder)], catch_exceptions=False)


def run(project, *command, **env):
    result = subprocess.run(
        [sys.executable, "-m", *command],
        cwd=project,
        env={**os.environ, **env},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("new") / "a folder" / "my-shop"
    assert new(folder).exit_code == 0
    return folder


def test_it_installs_without_an_index_and_its_checks_pass(project, tmp_path):
    site = tmp_path / "site"
    install = "pip", "install", "--no-index", "--no-build-isolation", "--no-compile"
    # This resolves informers, which must come from the project's own wheel.
    plan = run(project, *install, "--dry-run", ".[dev]")
    assert "Would install informers-" in plan
    run(project, *install, "--no-deps", "--target", site, ".", *project.glob("vendor/*.whl"))
    path = {"PYTHONPATH": str(site)}
    assert "2 passed" in run(project, "pytest", "-W", "error", **path)
    assert "kind: Deployment" in run(
        tmp_path, "informers", "manifests", "my_shop", "--image=a", **path
    )
    run(project, "mypy")


@pytest.mark.parametrize("name", ["a", "z" * 40])
def test_ruff_passes_whatever_the_name(tmp_path, name):
    assert new(tmp_path / name).exit_code == 0
    run(tmp_path / name, "ruff", "check")
    run(tmp_path / name, "ruff", "format", "--check")


def test_the_wheel_holds_all_that_ours_does(project):
    config = tomllib.loads((ROOT / "pyproject.toml").read_text())
    packages = config["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    (wheel,) = project.glob("vendor/*.whl")
    with zipfile.ZipFile(wheel) as archive:
        tops = {name.split("/")[0] for name in archive.namelist() if ".dist-info/" not in name}
        assert all(each.file_size for each in archive.infolist() if ".dist-info/" in each.filename)
    assert tops == {each.rpartition("/")[2] for each in packages}


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("My_Shop", "lower-case letters"),
        ("z" * 41, "up to 40"),
        ("operator", "try operator-operator"),
        ("class", "already means something"),
        ("informers", "already means something"),
    ],
)
def test_a_name_that_cannot_work_is_refused(tmp_path, name, advice):
    result = new(tmp_path / name)
    assert (result.exit_code, list(tmp_path.iterdir())) == (1, [])
    assert advice in result.stderr


def test_nothing_is_overwritten(tmp_path):
    (tmp_path / "shop").mkdir()
    for path in (tmp_path / "shop/README.md", tmp_path / "file"):
        path.write_text("mine")
    assert "is not empty" in new(tmp_path / "shop").stderr
    assert "Not a directory" in new(tmp_path / "file").stderr
    assert [path.read_text() for path in tmp_path.rglob("*") if path.is_file()] == ["mine"] * 2
