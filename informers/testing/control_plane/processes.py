"""Start and kill programs through supervisor.py, so that they cannot outlive this process."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from informers.testing.control_plane.errors import ControlPlaneError


class Processes:
    """Named programs that run in one private directory and log to `NAME.log` there."""

    def __init__(self) -> None:
        script = Path(__file__).with_name("supervisor.py")
        self._lock = threading.Lock()
        self._supervisor = subprocess.Popen(
            [sys.executable, "-I", "-S", script, str(os.getpid()), tempfile.gettempdir()],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,  # so that it survives a signal to our group, and can clean up
        )
        self.directory = Path(self._read_reply())

    def start(self, program: Path, flags: Sequence[str]) -> None:
        self._call("start", program.name, [str(program), *flags])

    def kill(self, name: str) -> None:
        self._call("kill", name)

    def check(self) -> None:
        """Raise if a program has exited without being killed by us."""
        for name, code in self._call("exited").items():
            raise ControlPlaneError(f"{name} exited with status {code}. {self.log_tail(name)}")

    def log_tail(self, name: str) -> str:
        lines = (self.directory / f"{name}.log").read_text(errors="replace").strip().splitlines()
        return "\n  ".join([f"The log of {name} ends:", *(line[:400] for line in lines[-15:])])

    def close(self) -> None:
        with self._lock, suppress(BrokenPipeError):
            self._supervisor.terminate()
            self._supervisor.communicate()
        shutil.rmtree(self.directory, ignore_errors=True)  # in case the supervisor was killed

    def _call(self, *request: object) -> Any:
        assert self._supervisor.stdin
        with self._lock:
            with suppress(BrokenPipeError):  # the missing reply reports it
                print(json.dumps(request), file=self._supervisor.stdin, flush=True)
            return self._read_reply()

    def _read_reply(self) -> Any:
        assert self._supervisor.stdout
        line = self._supervisor.stdout.readline()
        reply = json.loads(line) if line else {"error": "its supervising process has gone"}
        if "error" in reply:
            raise ControlPlaneError(f"cannot run the control plane: {reply['error']}")
        return reply["result"]
