"""Build images with buildah, over a Debian base from debootstrap. No registry is contacted."""

import json
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

_BASE = "localhost/informers-base"
_SUITE = "bookworm"
_PIP_SETTINGS = ("index-url", "extra-index-url", "trusted-host", "proxy", "default-timeout")
_CERTIFICATES = "/run/build-ca.crt"


def output(*command: str | Path, stdin: str = "") -> str:
    return subprocess.run(
        command, input=stdin, stdout=subprocess.PIPE, text=True, check=True
    ).stdout.strip()


@dataclass(frozen=True)
class Image:
    root: Path
    user: str
    env: list[str]
    command: list[str]


class Builder:
    """Everything that it makes is in `directory`."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._buildah = ["buildah", "--storage-driver=vfs"]
        self._buildah += [f"--root={directory}/storage", f"--runroot={directory}/run"]

    def make_base(self) -> None:
        root = self._directory / "base"
        output("debootstrap", "--variant=minbase", _SUITE, root, _debian_mirror())
        # As in Debian's own image, installing a package must not start its service.
        (policy := root / "usr/sbin/policy-rc.d").write_text("#!/bin/sh\nexit 101\n")
        policy.chmod(0o755)
        container = output(*self._buildah, "from", "scratch")
        output(*self._buildah, "add", container, root, "/")
        output(*self._buildah, "commit", "--quiet", "--rm", container, _BASE)
        shutil.rmtree(root)

    def build(self, name: str, containerfile: Path, context: Path) -> Image:
        """The Containerfile is built as it is, apart from its base."""
        tag = f"localhost/{name}"
        flags = ["--isolation=chroot", "--pull=never", f"--from={_BASE}", f"--tag={tag}"]
        flags += [f"--volume={source}:{target}:ro" for target, source in self._lent().items()]
        subprocess.run([*self._buildah, "bud", *flags, "-f", containerfile, context], check=True)
        config = json.loads(output(*self._buildah, "inspect", "--type=image", tag))["OCIv1"][
            "config"
        ]
        container = output(*self._buildah, "from", "--pull=never", tag)
        root = Path(output(*self._buildah, "mount", container))
        return Image(root, config.get("User", "0"), config["Env"], config["Cmd"])

    def _lent(self) -> dict[str, Path]:
        """This machine's settings for apt and pip, by their paths during the build."""
        apt, pip = self._directory / "apt.conf", self._directory / "pip.conf"
        apt.write_text(output("apt-config", "dump", "--no-empty", "Acquire") + "\n")
        lent = {"/etc/apt/apt.conf.d/99build": apt, "/etc/pip.conf": pip}
        lines = ["[global]"]
        settings = _pip_settings()
        lines += [f"{name} = {settings[name]}" for name in _PIP_SETTINGS if name in settings]
        if "cert" in settings:
            lent[_CERTIFICATES] = Path(settings["cert"])
            lines.append(f"cert = {_CERTIFICATES}")
        pip.write_text("\n".join(lines) + "\n")
        return lent


def _debian_mirror() -> str:
    found = output("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian").split()
    if not found:
        raise SystemExit("apt knows no Debian mirror: run this on Debian, after `apt-get update`")
    return found[0]


def _pip_settings() -> dict[str, str]:
    """Variables beat the configuration files, as they do for pip."""
    lines = output(sys.executable, "-m", "pip", "config", "list").splitlines()
    pairs = (line.partition("=") for line in sorted(lines, key=lambda line: line[0] == ":"))
    return {name.rpartition(".")[2]: text.strip("'").replace(r"\n", " ") for name, _, text in pairs}
