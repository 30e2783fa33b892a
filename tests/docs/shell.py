"""A reader's terminal: a folder, and the commands of the manual on its path."""

import asyncio
import contextlib
import os
import re
import signal
import subprocess
import sys
from pathlib import Path


class Shell:
    def __init__(self, folder, control_plane):
        self.folder = folder
        path = [Path(sys.executable).parent, Path(control_plane.kubectl).parent, os.environ["PATH"]]
        self._environment = os.environ | {
            "PATH": os.pathsep.join(map(str, path)),
            "KUBECONFIG": str(control_plane.kubeconfig),
            "KUBECACHEDIR": str(folder / "kubectl-cache"),
        }

    async def _start(self, script, **streams):
        return await asyncio.create_subprocess_exec(
            *("bash", "-euo", "pipefail", "-c", script),
            cwd=self.folder,
            env=self._environment,
            **streams,
        )

    async def run(self, script):
        process = await self._start(script, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        output = (await process.communicate())[0].decode()
        assert process.returncode == 0, output
        return output

    @contextlib.asynccontextmanager
    async def running(self, command):
        """Runs a command that does not end, as in another terminal, and stops it with Ctrl-C."""
        process = await self._start(f"exec {command}")
        try:
            yield
        finally:
            with contextlib.suppress(ProcessLookupError):
                process.send_signal(signal.SIGINT)
            await process.wait()
        assert process.returncode == 0

    async def shows(self, console):
        """Whether the command of a `console` block prints its lines, where `...` is any text."""
        command, _, shown = console.partition("\n")
        pattern = ".*".join(re.escape(part.strip("\n")) for part in shown.split("..."))
        return re.fullmatch(pattern, await self.run(command.removeprefix("$ ")), re.DOTALL)
