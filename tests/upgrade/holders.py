"""Who has held each Lease, and whether the replicas worked only in their turns."""

import asyncio
from collections import defaultdict
from contextlib import asynccontextmanager, suppress
from itertools import groupby

from tests.scaling.support import shard_of


class Holders:
    """kubectl keeps the record, because an informer may skip a state that passes quickly."""

    def __init__(self, lease, shards, file):
        self._leader, self._shards, self._file = lease, shards, file
        self.leases = [f"{lease}-shard-{n}-of-{shards}" for n in range(shards)] or [lease]
        """Those that give the right to keys."""

    @asynccontextmanager
    async def recording(self, plane, namespace):
        with self._file.open("w") as file:
            kubectl = await asyncio.create_subprocess_exec(
                *(plane.kubectl, f"--kubeconfig={plane.kubeconfig}", f"--namespace={namespace}"),
                *(f"--cache-dir={plane.directory}/kubectl", "get", "leases", "--watch"),
                r'--output=jsonpath={.metadata.name} {.spec.holderIdentity}{"\n"}',
                stdout=file,
            )
        try:
            yield
        finally:
            with suppress(ProcessLookupError):
                kubectl.kill()
            await kubectl.wait()

    def lease_of(self, key):
        return self.leases[shard_of(key, len(self.leases))]

    def now(self):
        """The holder of each Lease in `leases`, or "" for none."""
        history = self._history()
        return {lease: history[lease][-1] for lease in self.leases}

    def leader(self):
        return self._history()[self._leader][-1]

    def check(self, notes):
        """A Lease's keys are worked on by its holders only, in their order, and one at a time."""
        history, work = self._history(), defaultdict(list)
        for note in sorted(notes):
            if note.what != "linger":
                work[self.lease_of(note.key)].append(note)
        for lease in self.leases:
            holders, running = iter(history[lease]), 0
            for identity, turn in groupby(work[lease], lambda note: note.identity):
                steps = list(turn)
                assert not running, f"{steps[0]} came while another replica worked on {lease}"
                # Searching an iterator uses it up, so an earlier holder is not found again.
                assert identity in holders, f"{steps[0]} came while another replica held {lease}"
                running = sum(-1 if note.what == "end" else 1 for note in steps)

    def _history(self):
        history = defaultdict(lambda: [""])
        *lines, _unfinished = self._file.read_text().split("\n")
        for lease, holder in (line.split(" ") for line in lines):
            if history[lease][-1] != holder:
                history[lease].append(holder)
        return history
