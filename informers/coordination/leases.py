"""Take, renew and release Leases. Every write is guarded by the version that was read."""

import asyncio
import contextlib
import logging
import math
import re
import socket
import uuid
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from informers.api.coordination_v1 import Lease
from informers.client import errors
from informers.client.client import Client
from informers.coordination.observed import (
    GROUP_LABEL,
    MEMBER,
    ROLE_LABEL,
    SHARDS_ANNOTATION,
    Clock,
    ObservedLeases,
)
from informers.errors import InformersError, UsageError
from informers.objects import Key, from_dict
from informers.objects.key import DNS_LABEL
from informers.tasks import jittered

log = logging.getLogger("informers.manager")

MOST_SHARDS = 256
_NAME = r"[a-z0-9]([-a-z0-9.]{0,61}[a-z0-9])?"
_RELEASE_TRIES = 3


@dataclass(frozen=True)
class LeaseSettings:
    """What replicas must agree on to share work, and how quickly they give up on each other."""

    name: str
    """Empty until it is derived from the first controller's."""
    namespace: str
    shards: int
    """0 if the leader does everything."""
    duration: int = 15

    @classmethod
    def parse(cls, lease: str | None, shards: int | None, duration: int) -> "LeaseSettings | None":
        if shards is not None and not (type(shards) is int and 1 <= shards <= MOST_SHARDS):
            raise UsageError(f"shards must be a whole number from 1 to {MOST_SHARDS}, not {shards}")
        if not (type(duration) is int and 2 <= duration <= 3600):
            raise UsageError(f"a Lease lasts from 2 to 3600 whole seconds, not {duration!r}")
        if lease is None:
            return cls("", "", shards, duration) if shards else None
        if not re.fullmatch(f"({DNS_LABEL}/)?{_NAME}", str(lease)):
            raise UsageError(
                f"the Lease {lease!r} is not NAME or NAMESPACE/NAME, "
                "each up to 63 lower-case letters, digits and dashes"
            )
        namespace, _, name = lease.rpartition("/")
        return cls(name, namespace, shards or 0, duration)

    @property
    def renew_deadline(self) -> float:
        """Work stops this long after the last renewal was sent."""
        return self.duration * 2 / 3

    @property
    def retry(self) -> float:
        """The time between renewals."""
        return self.duration * 2 / 15

    @property
    def request_timeout(self) -> float:
        return max(self.renew_deadline / 2, 1)

    def shard_lease(self, shard: int) -> str:
        return f"{self.name}-shard-{shard}-of-{self.shards}"


@dataclass(eq=False)
class Tenure:
    """One unbroken stretch of holding one Lease. Once invalid, it never becomes valid again."""

    lease: Lease
    role: str
    shard: int | None
    clock: Clock
    deadline: float
    begun: bool = False
    leaving: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def name(self) -> str:
        return self.lease.metadata.name

    def valid(self) -> bool:
        return self.clock() < self.deadline

    def end(self) -> None:
        self.deadline = -math.inf


class Leases:
    def __init__(
        self, client: Client, settings: LeaseSettings, observed: ObservedLeases, clock: Clock
    ) -> None:
        self._client, self._settings = client, settings
        self._observed, self._clock = observed, clock
        unique = uuid.uuid4()
        self.identity = f"{socket.gethostname()}_{unique}"
        self.member_lease = f"{settings.name}-member-{unique.hex[:16]}"
        self.slow_renewals = 0

    async def read_all(self) -> None:
        """Learn the state of every Lease without relying on the watch."""
        settings, asked_at = self._settings, self._clock()
        group = {GROUP_LABEL: settings.name}
        found = await self._client.list(Lease, namespace=settings.namespace, labels=group)
        if not any(lease.metadata.name == settings.name for lease in found):
            with contextlib.suppress(errors.NotFound):  # another library's has no label
                found.append(await self._get(settings.name))
        self._observed.see_all(found, asked_at)

    async def take(self, name: str, role: str, shard: int | None = None) -> Tenure | None:
        """Take a Lease that our watch shows as free or as ours. None if the watch was behind."""
        if self._observed.holder(name) not in (None, self.identity):
            return None
        seen, sent = self._observed.by_name.get(name), self._clock()
        old = None if seen is None or seen.deleted else seen.lease
        spec = {**self._renewal(), "acquireTime": _micro_time(), "leaseTransitions": 0}
        if old is not None:
            takeover = old.spec.holder_identity != self.identity
            spec["leaseTransitions"] = (old.spec.lease_transitions or 0) + takeover
        try:
            lease = await self._write(name, role, old, spec)
        except (errors.Conflict, errors.AlreadyExists):
            return None
        except errors.NotFound:
            if old is None:  # the namespace
                raise
            return None
        return Tenure(lease, role, shard, self._clock, sent + self._settings.renew_deadline)

    async def keep(self, tenure: Tenure) -> str:
        """Renew until the tenure is lost. Returns why it was."""
        settings, why = self._settings, "this process was paused, or its event loop blocked"
        sent = tenure.deadline - settings.renew_deadline
        while True:
            due = min(sent + jittered(settings.retry), tenure.deadline)
            await asyncio.sleep(due - self._clock())
            if not tenure.valid():
                return f"no renewal for {settings.renew_deadline:.3g} s: {why}"
            sent = self._clock()
            try:
                async with asyncio.timeout(tenure.deadline - sent):
                    await self._renew(tenure)
            except (InformersError, TimeoutError) as error:
                why = str(error) or "the API server did not answer"
                log.warning("could not renew the Lease %s: %s", tenure.name, why)
                continue
            if (holder := tenure.lease.spec.holder_identity) != self.identity:
                tenure.end()
                return f"it is now held by {holder or None!r}"
            if tenure.valid():
                tenure.deadline = sent + settings.renew_deadline

    async def release(self, tenure: Tenure) -> None:
        """Let another take the Lease at once. Its work must have stopped."""
        lease, spec = tenure.lease, {"holderIdentity": "", "leaseDurationSeconds": 1}
        if tenure.role == MEMBER:
            await self._client.delete(lease)
            self._observed.miss(tenure.name)
            return
        for _ in range(_RELEASE_TRIES):
            try:
                self._observed.see(await self._client.patch(lease, {"spec": spec}))
                return
            except errors.Conflict:  # perhaps with our own last renewal
                lease = await self._get(tenure.name)
                if lease.spec.holder_identity != self.identity:
                    return

    async def discard(self, lease: Lease) -> None:
        """Delete a Lease that nobody needs, unless it has changed."""
        await self._client.delete(lease, if_unchanged=True)
        self._observed.miss(lease.metadata.name)

    async def _renew(self, tenure: Tenure) -> None:
        name, role = tenure.name, tenure.role
        try:
            tenure.lease = await self._write(name, role, tenure.lease, self._renewal())
        except errors.NotFound:
            spec = {**self._renewal(), "acquireTime": tenure.lease.spec.acquire_time}
            tenure.lease = await self._write(name, role, None, spec)
        except errors.Conflict:
            self.slow_renewals += 1
            tenure.lease = await self._get(name)
            if tenure.lease.spec.holder_identity == self.identity:
                tenure.lease = await self._write(name, role, tenure.lease, self._renewal())

    def _renewal(self) -> dict[str, Any]:
        return {
            "holderIdentity": self.identity,
            "leaseDurationSeconds": self._settings.duration,
            "renewTime": _micro_time(),
        }

    async def _get(self, name: str) -> Lease:
        return await self._client.get(Lease, Key(self._settings.namespace, name))

    async def _write(self, name: str, role: str, old: Lease | None, spec: dict[str, Any]) -> Lease:
        settings, asked_at = self._settings, self._clock()
        marks = {
            "labels": {GROUP_LABEL: settings.name, ROLE_LABEL: role},
            "annotations": {SHARDS_ANNOTATION: str(settings.shards)},
        }
        if old is None:
            metadata = {"name": name, "namespace": settings.namespace, **marks}
            new = await self._client.create(from_dict(Lease, {"metadata": metadata, "spec": spec}))
        else:
            new = await self._client.patch(old, {"metadata": marks, "spec": spec})
        self._observed.see(new, asked_at)
        return new


def _micro_time() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
