"""A script that owns a temporary directory and the processes that work in it.

It answers one JSON request per line. When its parent goes, however abruptly, it kills the
processes and removes the directory. It imports only the standard library.
"""

import ctypes
import json
import os
import select
import shutil
import signal
import subprocess
import sys
import tempfile
from typing import Any

PR_SET_PDEATHSIG = 1


def die_with_parent() -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)


class Children:
    def __init__(self, directory: str) -> None:
        self.directory = directory
        self.processes: dict[str, subprocess.Popen[bytes]] = {}

    def start(self, name: str, command: list[str]) -> int:
        with open(os.path.join(self.directory, f"{name}.log"), "ab") as log:
            self.processes[name] = subprocess.Popen(
                command,
                cwd=self.directory,
                env={"ETCD_UNSUPPORTED_ARCH": "arm64"} if os.uname().machine != "x86_64" else {},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                preexec_fn=die_with_parent,
            )
        return self.processes[name].pid

    def kill(self, name: str) -> None:
        if process := self.processes.pop(name, None):
            process.kill()
            process.wait()

    def exited(self) -> dict[str, int]:
        codes = {name: process.poll() for name, process in self.processes.items()}
        return {name: code for name, code in codes.items() if code is not None}


def reply(**message: Any) -> None:
    os.write(1, json.dumps(message).encode() + b"\n")


def serve(children: Children, parent: int) -> None:
    # A fork of the parent can keep our stdin open, so also check that the parent is alive.
    while os.getppid() == parent:
        if not select.select([sys.stdin], [], [], 0.5)[0]:
            continue
        line = sys.stdin.readline()
        if not line:
            return
        method, *arguments = json.loads(line)
        try:
            reply(result=getattr(children, method)(*arguments))
        except OSError as error:
            reply(error=str(error))


def main() -> None:
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        signal.signal(number, lambda *_: sys.exit())
    children = Children(tempfile.mkdtemp(prefix="informers-", dir=sys.argv[2]))
    try:
        reply(result=children.directory)
        serve(children, parent=int(sys.argv[1]))
    finally:
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM, signal.SIGHUP, signal.SIGINT])
        for name in reversed(list(children.processes)):
            children.kill(name)
        shutil.rmtree(children.directory, ignore_errors=True)


if __name__ == "__main__":
    main()
