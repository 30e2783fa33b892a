"""Run an image as a Pod would: as its own user, without privileges, on a read-only root."""

import contextlib
import os
import shlex
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from .building import Image


def command_in(image: Image, command: Sequence[str], volumes: Mapping[str, Path]) -> list[str]:
    """Each step replaces the last, so the process that is started becomes `command` itself."""
    root = image.root
    steps: list[list[str | Path]] = [["mount", "--bind", root, root]]
    for target, source in {"/dev": Path("/dev"), "/proc": Path("/proc"), **volumes}.items():
        place = _inside(root, target)
        place.mkdir(parents=True, exist_ok=True)
        steps.append(["mount", "--rbind", source, place])
    steps.append(["mount", "-o", "remount,bind,ro", root])
    drop = [f"--reuid={image.user}", f"--regid={image.user}", "--clear-groups", "--no-new-privs"]
    drop += ["--inh-caps=-all", "--bounding-set=-all", "--pdeathsig=KILL"]
    steps.append(["exec", "chroot", root, "setpriv", *drop, "env", "-i", *image.env, *command])
    script = " && ".join(shlex.join(map(str, step)) for step in steps)
    return ["unshare", "--mount", "sh", "-c", script]


def _inside(root: Path, target: str) -> Path:
    """/var/run is an absolute link, which would lead out of the image."""
    place = root / target.replace("/var/run/", "/run/").lstrip("/")
    assert place.resolve().is_relative_to(root.resolve()), target
    return place


@contextlib.contextmanager
def running(image: Image, command: Sequence[str], volumes: Mapping[str, Path]) -> Iterator[None]:
    """On leaving, check how the process was confined, and that SIGTERM ends it cleanly."""
    process = subprocess.Popen(command_in(image, command, volumes))
    try:
        yield
        proc = Path(f"/proc/{process.pid}")
        status = dict(line.split(":", 1) for line in (proc / "status").read_text().splitlines())
        assert "0" not in status["Uid"].split(), "it runs as root"
        assert int(status["CapEff"], 16) == 0, "it has capabilities"
        assert os.statvfs(proc / "root").f_flag & os.ST_RDONLY, "its root can be written"
        process.terminate()
        assert process.wait(60) == 0, f"it exited with {process.returncode}"
    finally:
        process.kill()
        process.wait()
