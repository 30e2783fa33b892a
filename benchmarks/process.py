"""A child process that talks in lines of JSON, and whose CPU and memory are read from outside."""

import contextlib
import json
import os
import queue
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

ROOT = Path(__file__).resolve().parent.parent
SAMPLE_POD = ROOT / "benchmarks" / "pod.json"


class Failed(Exception):
    """One measurement cannot be made or trusted. The others go on."""


def cpu_seconds_of(pid: int) -> float:
    """User and system time of all its threads, so garbage collectors count too."""
    return time.clock_gettime(~pid << 3 | 2)  # what clock_getcpuclockid(3) returns on Linux


class Process:
    def __init__(self, child: "subprocess.Popen[str]", log: IO[bytes], patience: float) -> None:
        self._child = child
        self._log = log
        self._patience = patience
        self._lines: queue.SimpleQueue[str] = queue.SimpleQueue()
        self.reader = threading.Thread(target=self._read, daemon=True)
        self.reader.start()

    def send(self, message: Mapping[str, object]) -> None:
        assert self._child.stdin
        try:
            print(json.dumps(message), file=self._child.stdin, flush=True)
        except BrokenPipeError:
            raise self._failure("exited") from None

    def receive(self) -> dict[str, Any]:
        try:
            line = self._lines.get(timeout=self._patience)
        except queue.Empty:
            raise self._failure(f"no answer in {self._patience:g} s") from None
        if not line:
            raise self._failure("exited")
        try:
            return dict(json.loads(line))
        except (ValueError, TypeError):
            raise self._failure(f"printed {line.strip()[:80]!r}") from None

    def pause(self) -> None:
        self._child.send_signal(signal.SIGSTOP)

    def resume(self) -> None:
        self._child.send_signal(signal.SIGCONT)

    def cpu_seconds(self) -> float:
        return cpu_seconds_of(self._child.pid)

    def check_alive(self) -> None:
        if self._child.poll() is not None:
            raise self._failure("exited")

    def resident_bytes(self) -> int:
        return self._memory("VmRSS")

    def peak_bytes(self) -> int:
        return self._memory("VmHWM")

    def reset_peak(self) -> None:
        Path(f"/proc/{self._child.pid}/clear_refs").write_text("5")

    def _memory(self, name: str) -> int:
        for line in Path(f"/proc/{self._child.pid}/status").read_text().splitlines():
            if line.startswith(name):
                return int(line.split()[1]) * 1024
        raise self._failure("exited")

    def _read(self) -> None:
        assert self._child.stdout
        with self._child.stdout as lines:
            for line in lines:
                self._lines.put(line)
        self._lines.put("")

    def _failure(self, what: str) -> Failed:
        self._log.seek(0)
        last_line = self._log.read().decode(errors="replace").strip().splitlines()[-1:]
        return Failed(": ".join([what, *last_line])[:300])


@contextlib.contextmanager
def start(
    command: Sequence[str | Path], patience: float, environment: Mapping[str, str] | None = None
) -> Iterator[Process]:
    """Runs `command` until the block ends. Each answer may take `patience` seconds."""
    # Installed programs have their bytecode cached, and compiling it anew would cost memory.
    inherited = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "NO_PROXY": "127.0.0.1,localhost"}
    with tempfile.TemporaryFile("a+b") as log:
        try:
            child = subprocess.Popen(
                command,
                cwd=ROOT,
                env=inherited | dict(environment or {}),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
        except OSError as error:
            raise Failed(f"cannot start {command[0]}: {error.strerror}") from None
        process = Process(child, log, patience)
        try:
            yield process
        finally:
            child.kill()
            child.wait()
            process.reader.join()
            assert child.stdin
            with contextlib.suppress(BrokenPipeError):
                child.stdin.close()
