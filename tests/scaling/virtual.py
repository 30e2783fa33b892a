"""Elections on a virtual clock, over Leases kept in a dict."""

import asyncio
from itertools import count

from informers import AlreadyExists, Conflict, NotFound, from_dict, to_dict
from informers.api.coordination_v1 import Lease
from informers.client.errors import Silent
from informers.coordination.election import Election
from informers.coordination.leases import LeaseSettings
from informers.coordination.observed import GROUP_LABEL

LATENCY = 0.01


def now():
    return asyncio.get_running_loop().time()


class World:
    def __init__(self):
        self.leases, self.candidates, self._versions = {}, [], count(1)
        self.failure = None
        self.spells = []
        """Who worked under which tenure, as [candidate, tenure, began, ended]."""

    async def join(self, shards=0):
        candidate = Candidate(self, shards)
        self.candidates.append(candidate)
        await candidate.election.start()
        return candidate

    def store(self, body):
        version = str(next(self._versions))
        body["metadata"] = {"uid": version, **body["metadata"], "resourceVersion": version}
        lease = self.leases[body["metadata"]["name"]] = from_dict(Lease, body)
        self._announce(lease, None, lease)
        return lease

    def remove(self, name):
        lease = self.leases.pop(name)
        self._announce(lease, lease, None)

    async def close(self):
        for candidate in self.candidates:
            await candidate.election.close()

    def _announce(self, lease, old, new):
        for each in self.candidates:
            if each.watching and each.connected and GROUP_LABEL in lease.metadata.labels:
                asyncio.get_running_loop().call_later(
                    LATENCY, each.election.observed.changed, lease.key, old, new, False
                )


class Candidate:
    """Both the client and the work of one election."""

    def __init__(self, world, shards):
        self.world, self.shards = world, shards
        self.watching = self.connected = True
        self.suspended_for = self.drain_time = 0
        self.requests = []
        settings = LeaseSettings.parse("home/group", shards or None, 15)
        self.election = Election(
            self, settings, self, self._fail, lambda: now() + self.suspended_for
        )

    @property
    def working(self):
        """Its shards, with None for the leader's work."""
        return {s[1].shard for s in self.world.spells if s[0] is self and s[3] is None}

    async def kill(self):
        await self.election.close()
        for spell in self.world.spells:
            if spell[0] is self and spell[3] is None:
                spell[3] = now()

    def begin(self, tenures):
        self.world.spells += [[self, tenure, now(), None] for tenure in tenures]

    async def drain(self, tenure):
        await asyncio.sleep(self.drain_time)

    async def halt(self, tenure):
        for spell in self.world.spells:
            if spell[1] is tenure:
                spell[3] = now()
        return True

    async def list(self, cls, namespace, labels):
        await self._travel("list")
        return [each for each in self.world.leases.values() if GROUP_LABEL in each.metadata.labels]

    async def get(self, cls, key):
        await self._travel("get")
        return self._stored(key.name)

    async def create(self, lease):
        await self._travel("create")
        if lease.metadata.name in self.world.leases:
            raise AlreadyExists("exists")
        return self.world.store(to_dict(lease))

    async def patch(self, lease, changes):
        await self._travel("patch")
        body = to_dict(self._unchanged(lease))
        return self.world.store(body | {name: body[name] | changes[name] for name in changes})

    async def delete(self, lease, if_unchanged=False):
        await self._travel("delete")
        if lease.metadata.name in self.world.leases:
            self.world.remove((self._unchanged(lease) if if_unchanged else lease).metadata.name)

    async def _travel(self, verb):
        self.requests.append(verb)
        await asyncio.sleep(LATENCY)
        if not self.connected:
            await asyncio.sleep(self.election.settings.request_timeout)
            raise Silent("no answer")

    def _stored(self, name):
        if name not in self.world.leases:
            raise NotFound("missing")
        return self.world.leases[name]

    def _unchanged(self, lease):
        stored = self._stored(lease.metadata.name)
        if stored.metadata.resource_version != lease.metadata.resource_version:
            raise Conflict("changed")
        return stored

    def _fail(self, task, error):
        self.world.failure = error
