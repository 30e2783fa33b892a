"""The replicas of one program, and their replacement while a user goes on editing."""

import asyncio
import itertools
import re
import signal
import time
from collections import Counter
from contextlib import asynccontextmanager
from functools import partial

import yaml

from informers import Key, finish
from informers_examples.gateway.sandbox import manifests
from tests.scaling.support import shard_of
from tests.support import eventually

from .holders import Holders
from .releases import NEW, OLD
from .replica import Replica

SHARDS = 6
MANNERS = {"lease": {}, "shards": {"shards": SHARDS, "install_crds": True}}
"""Options for a `Fleet`. Between them, they also cover both ways to install CRDs."""
_REPLICAS = 2
_SECONDS_BETWEEN_EDITS = 0.25


def one_in_each_shard(namespace, prefix):
    """Names for objects whose edits give every replica work."""
    names = (f"{prefix}-{number}" for number in range(100))
    return [*{shard_of(Key(namespace, name), SHARDS): name for name in names}.values()]


class Fleet:
    """Its replicas have only the rights that `informers manifests SETUP` prints.

    `command` is a replica's command line, given its release. With `install_crds`, the replicas
    install the CRDs. Otherwise they are applied with the manifests.
    """

    def __init__(self, site, directory, name, setup, command, *, shards=0, install_crds=False):
        self._live, self._all = [], []
        self._site, self._directory, self._name = site, directory, name
        self._setup, self._command, self._install_crds = setup, command, install_crds
        self._flags = [f"--lease={name}", *([f"--shards={shards}"] if shards else [])]
        self._is_sharded = bool(shards)
        self._holders = Holders(name, shards, directory / "holders")
        self._edits = itertools.count(1)

    @asynccontextmanager
    async def running(self):
        """Start with the old release."""
        await self._site.apply(manifests.namespace(self._name))
        async with self._holders.recording(self._site.plane, self._name):
            try:
                if self._install_crds:
                    await self._allow_crds()
                await self._apply_manifests(OLD)
                for _ in range(_REPLICAS):
                    await self._join(OLD)
                await eventually(self._is_divided_evenly)
                yield self
            finally:
                await finish(asyncio.gather(*(replica.stop() for replica in self._all)))
                for replica in self._all:
                    print(f"--- {replica.directory.name} {replica.identity}")
                    print(replica.log.read_text())

    async def upgrade(self, edit, check):
        """Do as a rolling update does, and call `edit(number)` again and again during each step.

        `check()` follows each step, as the next hand-over would make up for an edit that was lost.
        """
        replace_one = [partial(self._join, NEW), self._retire]
        for step in [partial(self._apply_manifests, NEW), *replace_one * _REPLICAS]:
            async with self._editing(edit):
                await step()
                await eventually(self._is_divided_evenly)
                await eventually(partial(self._every_holder_has_worked, time.monotonic()))
            self._holders.check(self.notes())
            await check()
        for replica in self._all:
            assert not re.findall(r".*(?:ERROR|Traceback).*", replica.log.read_text())

    @property
    def leader(self):
        identity = self._holders.leader()
        return next((replica for replica in self._live if replica.identity == identity), None)

    def notes(self, release=None):
        chosen = (replica for replica in self._all if release in (None, replica.release))
        return [note for replica in chosen for note in replica.notes()]

    async def _apply_manifests(self, release):
        flags = f"--name={self._name}", f"--install-in={self._name}", f"--image={release.image}"
        command = "informers", "manifests", self._setup, *flags, *self._flags
        objects = yaml.safe_load_all(await release.run(*command, cwd=self._directory))
        left_out = "CustomResourceDefinition" if self._install_crds else None
        kept = yaml.safe_dump_all(each for each in objects if each["kind"] != left_out)
        await self._site.kubectl("apply", "--server-side", "--filename=-", stdin=kept)
        if not self._install_crds:
            await self._site.kubectl("wait", "--for=condition=Established", "crd", "--all")

    async def _allow_crds(self):
        rights = "--verb=*", "--resource=customresourcedefinitions"
        binding = "--clusterrole=crds", f"--serviceaccount={self._name}:{self._name}"
        await self._site.kubectl("create", "clusterrole", "crds", *rights)
        await self._site.kubectl("create", "clusterrolebinding", "crds", *binding)

    async def _join(self, release):
        number = len(self._all) + 1
        kubeconfig = self._site.plane.kubeconfig_for(self._name, self._name)
        arguments = [*self._command(release), *self._flags, f"--kubeconfig={kubeconfig}"]
        arguments += ["--install-crds"] if self._install_crds else []
        directory = self._directory / f"{release.name}-{number}"
        replica = Replica(release, arguments, f"127.0.1.{number}", directory)
        self._all.append(replica)
        await replica.start()
        self._live.append(replica)

    async def _retire(self):
        """Stop an old replica in the middle of a reconcile. The leader goes first."""
        old = [replica for replica in self._live if replica.release is OLD]
        leaving, *others = sorted(old, key=lambda each: each is not self.leader)
        if leaving.identity in self._holders.now().values():
            await leaving.linger()
        # An old standby could win the Lease. It is held still, so that every run has an old
        # standby beside a new leader.
        held_still = [] if self._is_sharded else others
        self._live.remove(leaving)
        for replica in held_still:
            replica.send(signal.SIGSTOP)
        try:
            assert await leaving.stop() == 0
            await eventually(self._is_divided_evenly)
        finally:
            for replica in held_still:
                replica.send(signal.SIGCONT)

    @asynccontextmanager
    async def _editing(self, edit):
        done = asyncio.Event()

        async def keep_editing():
            while not done.is_set():
                await edit(next(self._edits))
                await asyncio.sleep(_SECONDS_BETWEEN_EDITS)

        editor = asyncio.create_task(keep_editing())
        try:
            yield
        finally:
            done.set()
            await editor

    def _is_divided_evenly(self):
        held = Counter(self._holders.now().values())
        counts = [held[replica.identity] for replica in self._live]
        return sum(counts) == held.total() and max(counts) - min(counts) <= 1

    def _every_holder_has_worked(self, since):
        recent = (note for note in self.notes() if note.at > since)
        worked = {(self._holders.lease_of(note.key), note.identity) for note in recent}
        return worked >= set(self._holders.now().items())
