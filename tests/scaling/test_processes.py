"""Three real replicas under real signals, with only the permissions that manifests prints."""

import asyncio
import os
import random
import signal
import subprocess
import sys
import time
from collections import Counter
from itertools import cycle, takewhile
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from informers.api.coordination_v1 import Lease
from informers.api.core_v1 import ConfigMap
from tests.scaling.support import create_parents, parent
from tests.support import eventually, main

SHARDS, DURATION = 6, 3
SETUP = "tests.scaling.journalling:setup"


class Fleet:
    def __init__(self, kubeconfig, namespace, directory):
        self.journal, self.log = directory / "journal", directory / "log"
        self.journal.touch()
        self.live, self._all = [], []
        self.frozen = {}
        """When each killed or paused process last could run."""
        self._command = [
            *(sys.executable, "-m", "informers", "run", SETUP, "--kubeconfig", kubeconfig),
            *("-n", namespace, f"--shards={SHARDS}", f"--lease-duration={DURATION}"),
        ]

    def join(self):
        with self.log.open("a") as log:
            process = subprocess.Popen(
                self._command,
                stderr=log,
                cwd=Path(__file__).parents[2],
                env={**os.environ, "JOURNAL": str(self.journal)},
            )
        self.live.append(process)
        self._all.append(process)

    def signal(self, process, number):
        self.live.remove(process)
        process.send_signal(number)
        if number != signal.SIGTERM:
            self.frozen[process.pid] = time.monotonic()

    def close(self):
        for process in self._all:
            process.kill()
            process.wait()

    def entries(self):
        lines = map(str.split, self.journal.read_text().splitlines())
        return sorted((float(at), int(pid), what, key) for at, pid, what, key in lines)

    def is_reconciling(self, process):
        steps = Counter(what for _, pid, what, _ in self.entries() if pid == process.pid)
        return steps["begin"] > steps["end"]

    def overlaps(self):
        """Reconciles that began while another process that could run had the same key."""
        running, found = {}, []
        for at, pid, what, key in self.entries():
            others = running.setdefault(key, {})
            if what == "end":
                del others[pid]
                continue
            for other, began in others.items():
                if not began < self.frozen.get(other, 0) < at:
                    found.append((key, pid, other))
            others[pid] = at
        return found


@pytest.fixture
async def fleet(control_plane, cluster, namespace, tmp_path):
    flags = ["-n", namespace, "--name", "fleet", f"--shards={SHARDS}"]
    for manifest in yaml.safe_load_all(
        CliRunner().invoke(main, ["manifests", SETUP, *flags]).output
    ):
        await cluster.apply(manifest)
    fleet = Fleet(control_plane.kubeconfig_for(namespace, "fleet"), namespace, tmp_path)
    yield fleet
    fleet.close()
    print(fleet.log.read_text())


async def test_joins_kills_and_a_pause_cause_no_overlap_and_lose_no_key(fleet, cluster, namespace):
    chance = random.Random(8)
    names = await create_parents(cluster, namespace, 36)
    wanted, done, undone = dict.fromkeys(names, 0), dict.fromkeys(names, 0), []

    async def edit(editing):
        for name in takewhile(lambda _: editing, cycle(chance.sample(names, len(names)))):
            wanted[name] += 1
            await cluster.apply(parent(namespace, name, wanted=str(wanted[name])), force=True)
            await asyncio.sleep(0.02)

    async def audit(changes):
        async for change in changes:
            name, now_done = change.object.metadata.name, int(change.object.data.get("done", 0))
            undone.extend([name] if now_done < done[name] else [])
            done[name] = now_done

    async def even():
        leases = await cluster.list(
            Lease, namespace=namespace, labels="leases.informers/role=shard"
        )
        held = Counter(lease.spec.holder_identity for lease in leases)
        return "" not in held and [*held.values()] == [SHARDS // len(fleet.live)] * len(fleet.live)

    async def strike(number):
        victim = chance.choice(fleet.live)
        await eventually(lambda: fleet.is_reconciling(victim))
        fleet.signal(victim, number)
        await eventually(even)
        return victim

    async with cluster.informer(ConfigMap, namespace=namespace, labels="role=parent") as parents:
        editing = [True]
        editor = asyncio.create_task(edit(editing))
        auditor = asyncio.create_task(audit(parents.changes()))
        try:
            for _ in range(3):
                fleet.join()
            await eventually(even)

            paused = await strike(signal.SIGSTOP)
            before = dict(wanted)
            await eventually(lambda: all(done[name] > before[name] for name in names))
            paused.send_signal(signal.SIGCONT)
            fleet.live.append(paused)
            await eventually(even)
            assert "lost the Lease" in fleet.log.read_text()

            await strike(signal.SIGKILL)
            fleet.join()
            await eventually(even)
            stopped = await strike(signal.SIGTERM)
            await eventually(lambda: stopped.poll() is not None)
            assert stopped.returncode == 0
        finally:
            editing.clear()
            await editor
        await eventually(lambda: done == wanted)
    await auditor
    assert (fleet.overlaps(), undone) == ([], [])
    assert len({pid for _, pid, _, _ in fleet.entries()}) == 4
    assert "Traceback" not in fleet.log.read_text()
