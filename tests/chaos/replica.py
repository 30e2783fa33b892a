"""One process of the controllers."""

import asyncio
import re
import sys
from pathlib import Path
from typing import NamedTuple

import aiohttp
from prometheus_client.parser import text_string_to_metric_families

from tests.support import eventually

# A series that appears with the first error of its sort, and is one of a fixed few.
BY_OUTCOME = {"code", "cause", "priority"}


class Vitals(NamedTuple):
    resident_mib: float
    heap_blocks: int
    malloc_kib: int
    tasks: int
    sockets: int
    pooled_sockets: int
    series: int
    outcome_series: int


class Replica:
    def __init__(self, log, *flags):
        self.log, self._flags, self.process = log, flags, None

    async def start(self):
        self._log_starts = self.log.stat().st_size if self.log.exists() else 0
        with self.log.open("ab") as output:
            self.process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-m", "informers", "run", "tests.chaos.subject:setup"),
                *("--listen", "127.0.0.1:0", *self._flags),
                cwd=Path(__file__).parents[2],
                stdout=output,
                stderr=output,
            )

    @property
    def alive(self):
        return self.process is not None and self.process.returncode is None

    async def kill(self):
        if self.alive:
            self.process.kill()
            await self.process.wait()

    async def until_ready(self, *, restarting=False):
        """With `restarting`, as a kubelet would, for a start that ran into a fault."""

        async def ready():
            if restarting and not self.alive:
                await self.start()
            assert self.alive, self.log.read_text()[-3000:]
            await asyncio.sleep(0.1)
            return await self._get("/readyz")

        await eventually(ready, timeout=150)

    async def samples(self):
        families = text_string_to_metric_families(await self._get("/metrics"))
        return [sample for family in families for sample in family.samples]

    async def value(self, name):
        return sum(sample.value for sample in await self.samples() if sample.name == name)

    async def vitals(self):
        samples = await self.samples()
        values = {sample.name: sample.value for sample in samples}
        by_outcome = sum(not BY_OUTCOME.isdisjoint(sample.labels) for sample in samples)
        status = Path(f"/proc/{self.process.pid}/status").read_text()  # noqa: ASYNC240
        return Vitals(
            round(int(re.search(r"VmRSS:\s*(\d+)", status)[1]) / 1024, 1),
            *(int(values[f"chaos_{name}"]) for name in Vitals._fields[1:-2]),
            len(samples) - by_outcome,
            by_outcome,
        )

    async def _get(self, path):
        url = re.search(rb"http://127\.0\.0\.1:\d+", self.log.read_bytes()[self._log_starts :])
        if url is None:
            return None
        try:
            async with aiohttp.request("GET", url[0].decode() + path) as response:
                return await response.text() if response.ok else None
        except aiohttp.ClientError:
            return None
