"""Replicas as real processes, observed from outside."""

import asyncio
import contextlib
import socket
import sys
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable
from pathlib import Path

import aiohttp
from prometheus_client.parser import text_string_to_metric_families

from informers import InformersError

PATIENCE = 180


class Replica:
    def __init__(self, process: asyncio.subprocess.Process, port: int) -> None:
        self.process, self._url = process, f"http://127.0.0.1:{port}/metrics"
        self.reconciled: dict[str, float] = {}
        """When it last announced each name."""

    async def metrics(self) -> defaultdict[str, float]:
        """Each metric's sum, and for informers also `name/resource`. Empty until it listens."""
        if self.process.returncode is not None:
            raise InformersError(f"a replica ended with status {self.process.returncode}")
        sums = defaultdict[str, float](float)
        with contextlib.suppress(aiohttp.ClientConnectorError):
            async with aiohttp.request("GET", self._url) as response:
                families = text_string_to_metric_families(await response.text())
            for sample in (sample for family in families for sample in family.samples):
                sums[sample.name] += sample.value
                sums[f"{sample.name}/{sample.labels.get('resource')}"] += sample.value
        return sums

    async def listen(self) -> None:
        assert self.process.stdout is not None
        async for line in self.process.stdout:
            moment, name = line.decode().split()
            self.reconciled[name] = float(moment)


@contextlib.asynccontextmanager
async def running(
    kubeconfig: Path, namespace: str, setup: str, *flags: str
) -> AsyncIterator[Replica]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "informers", "run", f"benchmarks.shards.subject:{setup}"),
        *("--kubeconfig", kubeconfig, "-n", namespace, "--listen", f"127.0.0.1:{port}"),
        *("--log-level=error", *flags),
        stdout=asyncio.subprocess.PIPE,
        cwd=Path(__file__).parents[2],
    )
    replica = Replica(process, port)
    listening = asyncio.create_task(replica.listen())
    try:
        yield replica
    finally:
        with contextlib.suppress(ProcessLookupError):
            process.terminate()
        await process.wait()
        await listening


async def until(condition: Callable[[], Awaitable[bool]], what: str) -> None:
    deadline = time.monotonic() + PATIENCE
    while not await condition():
        if time.monotonic() > deadline:
            raise InformersError(f"{what} did not happen within {PATIENCE} s")
        await asyncio.sleep(0.25)
