"""What the commands do. Each records a request, which a reconciler carries out."""

import asyncio
import random
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import TypeVar

from informers import (
    AlreadyExists,
    Cluster,
    Conflict,
    Informer,
    InformersError,
    Key,
    find_condition,
)

from . import names
from .api import DeploymentConfig
from .image_api import TagReference
from .manifests import version_name
from .origins import with_origin
from .tags import set_tag
from .versions import History, Version

T = TypeVar("T")
_TRIES = 20


class Refused(InformersError):
    """The operation makes no sense in the DeploymentConfig's present state."""


async def read(cluster: Cluster, key: Key) -> tuple[DeploymentConfig, History]:
    config = await cluster.get(DeploymentConfig, key)
    return config, History.of(config, await cluster.list(Version, namespace=key.namespace))


async def latest(cluster: Cluster, key: Key, timeout: float = 30) -> int:
    """Start a version from the newest images, and return its number."""
    return await _request(cluster, key, "latest", timeout)


async def rollback(
    cluster: Cluster, key: Key, to: int | None = None, timeout: float = 30
) -> tuple[int, int]:
    """Start a version from an old one, by default the last that completed. Returns both numbers."""
    if to is None:
        _, history = await read(cluster, key)
        earlier = (each for each in history.versions if each.number < history.latest_number)
        to = max((each.number for each in earlier if each.phase == "Complete"), default=None)
        if to is None:
            raise Refused(f"{key} has no earlier version that completed")
    return await _request(cluster, key, f"rollback {to}", timeout), to


async def cancel(cluster: Cluster, key: Key) -> int:
    """Have the running version end as Failed, and return its number."""

    async def attempt() -> int:
        _, history = await read(cluster, key)
        version = next((each for each in reversed(history.versions) if not each.ended), None)
        if version is None:
            raise Refused(f"{key} has no rollout in progress")
        await version.update(cluster, {names.CANCELLED: "true"})
        return version.number

    return await _despite_conflicts(attempt)


async def retry(cluster: Cluster, key: Key, timeout: float = 30) -> int:
    """Have the failed latest version start over, and return its number."""

    async def attempt() -> Version:
        config, history = await read(cluster, key)
        if config.spec.paused:
            raise Refused(f"{key} is paused: resume it first")
        if history.latest is None or history.latest.phase != "Failed":
            raise Refused(f"the latest version of {key} has not failed: use `latest` for a new one")
        return await history.latest.update(cluster, {names.RETRY: "true"})

    version = await _despite_conflicts(attempt)
    async with (
        _watching(cluster, Version, version.key) as versions,
        _watching(cluster, DeploymentConfig, key) as configs,
        _patience(key, timeout),
    ):
        await versions.wait_for(version.key, lambda live: not live.note(names.RETRY))

        def noticed(config: DeploymentConfig) -> bool:
            progress = find_condition(config.status.conditions, "Progressing")
            return progress is not None and progress.status != "False"

        # Whoever looks next should not find the old failure. A new one may be too quick to tell.
        with suppress(TimeoutError):
            await configs.wait_for(key, noticed, timeout=min(2, timeout / 2))
    return version.number


async def set_paused(cluster: Cluster, key: Key, paused: bool) -> bool:
    """False if it already was so."""
    config = await cluster.get(DeploymentConfig, key)
    if config.spec.paused != paused:
        await cluster.patch(config, {"spec": {"paused": paused}}, if_unchanged=False)
    return config.spec.paused != paused


async def tag(cluster: Cluster, stream: Key, wanted: TagReference) -> None:
    """Point a tag somewhere, and create its stream if need be."""
    await _despite_conflicts(lambda: set_tag(cluster, stream, wanted))


async def _request(cluster: Cluster, key: Key, what: str, timeout: float) -> int:
    text = f"{what} {uuid.uuid4().hex[:12]}"
    config = await cluster.get(DeploymentConfig, key)
    recorded = {"metadata": {"annotations": with_origin(text, config.metadata.uid)}}
    config = await cluster.patch(config, recorded, if_unchanged=False)

    def answered(config: DeploymentConfig) -> bool:
        answer = config.status.answer
        if answer is None or answer.request != text:
            if config.metadata.annotations.get(names.REQUEST) != text:
                raise Refused(f"somebody else's request for {key} replaced this one")
            return False
        # Whoever looks next must not find the verdict on the version before.
        progress = find_condition(config.status.conditions, "Progressing")
        return bool(
            answer.refusal or (progress and f'"{version_name(config)}"' in progress.message)
        )

    async with _watching(cluster, DeploymentConfig, key) as configs, _patience(key, timeout):
        answer = (await configs.wait_for(key, answered)).status.answer
    assert answer is not None
    if answer.version is None:
        raise Refused(f"no rollout of {key} was started: {answer.refusal}")
    return answer.version


def _watching(cluster: Cluster, cls: type[T], key: Key) -> Informer[T]:
    return cluster.informer(cls, namespace=key.namespace, fields={"metadata.name": key.name})


@asynccontextmanager
async def _patience(key: Key, timeout: float) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(timeout):
            yield
    except TimeoutError:
        raise Refused(
            f"the request for {key} is recorded, but no controller answered in {timeout:g} s: "
            "it is carried out once `informers-examples deployments run` runs"
        ) from None


async def _despite_conflicts(attempt: Callable[[], Awaitable[T]]) -> T:
    for tries in range(1, _TRIES):
        try:
            return await attempt()
        except (AlreadyExists, Conflict):
            await asyncio.sleep(random.uniform(0, 0.02 * tries))
    return await attempt()
