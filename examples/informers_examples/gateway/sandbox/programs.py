"""`gateway run` and `gateway agent`, as the separate processes that they are in a cluster."""

import asyncio
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import aiohttp
from prometheus_client.parser import text_string_to_metric_families

from ..names import AGENT_PROBE_PORT
from .client import Client

_MAIN = "from informers_examples.gateway.commands import gateway; gateway()"
_GATEWAY = sys.executable, "-c", _MAIN
_STOP_SECONDS = 30


class Program:
    """One process with an address of its own. It can be stopped and started again."""

    def __init__(
        self,
        arguments: Sequence[str],
        address: str,
        directory: Path,
        command: Sequence[str] = _GATEWAY,
    ) -> None:
        self.address = address
        self.directory = directory
        self.log = directory / "log"
        self._command = [*command, *arguments, f"--listen={address}:{AGENT_PROBE_PORT}"]
        self._process: asyncio.subprocess.Process | None = None

    async def start(self) -> None:
        with self.log.open("ab") as log:
            self._process = await asyncio.create_subprocess_exec(
                *("setpriv", "--pdeathsig", "KILL", *self._command),
                stdin=asyncio.subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def send(self, number: signal.Signals) -> None:
        if self._process is not None:
            with suppress(ProcessLookupError):
                self._process.send_signal(number)

    async def stop(self, how: signal.Signals = signal.SIGTERM) -> int | None:
        """Returns the exit status, if it was ever started."""
        if self._process is None:
            return None
        self.send(how)
        with suppress(TimeoutError):
            await asyncio.wait_for(self._process.wait(), _STOP_SECONDS)
        self.send(signal.SIGKILL)
        return await self._process.wait()

    async def metric(self, name: str) -> float | None:
        """The sum of a metric's series, or None while the process does not answer."""
        url, timeout = (
            f"http://{self.address}:{AGENT_PROBE_PORT}/metrics",
            aiohttp.ClientTimeout(10),
        )
        try:
            async with aiohttp.request("GET", url, timeout=timeout) as response:
                families = text_string_to_metric_families(await response.text())
        except (aiohttp.ClientError, TimeoutError):
            return None
        return sum(
            each.value for family in families for each in family.samples if each.name == name
        )

    def client(self, port: int = 80, trust: str | None = None) -> Client:
        return Client(self.address, port, trust)
