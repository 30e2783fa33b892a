"""Waits, and the watches that they share."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta
from typing import Any

from informers import Cluster, UsageError, finish

from .report import Report
from .rollout import Rollout
from .source import Source
from .targets import Target
from .view import View


def _seconds(time: float | timedelta | None) -> float | None:
    return time.total_seconds() if isinstance(time, timedelta) else time


class Waiter:
    """Waits for rollouts on a connected cluster. It holds nothing while no wait is running.

    Its concurrent waits share one watch per kind and namespace, which closes with the last wait
    that needs it. With `poll`, it lists every so many seconds, at least 1, and never watches.
    """

    def __init__(self, cluster: Cluster, *, poll: float | timedelta | None = None) -> None:
        self._cluster, self._poll = cluster, _seconds(poll)
        self._sources: dict[tuple[type[Any], str], Source[Any]] = {}

    async def wait(
        self,
        target: Target | str,
        *,
        timeout: float | timedelta | None = 600,
        on_progress: Callable[[Report], object] | None = None,
    ) -> Report:
        """Wait until `target`, such as "deployment/web", is ready, has failed or is deleted.

        The report says which, or that `timeout` seconds passed first; None is no limit. The verdict
        is never on a state older than this call. An object that does not exist yet is waited for.
        `on_progress` gets each report that differs from the one before, and the final one.

        Raises an `InformersError` only if there can be no verdict: the server cannot be reached at
        the start, or it does not serve the target's kind, or denies listing or watching it.
        """
        timeout = _seconds(timeout)
        if timeout is not None and not timeout > 0:
            raise UsageError(f"timeout must be above 0 seconds, or None, not {timeout}")
        target = Target.parse(target) if isinstance(target, str) else target
        namespace = target.namespace or self._cluster.namespace
        view = View(lambda cls: self._source(cls, namespace))
        try:
            rollout = Rollout(replace(target, namespace=namespace), view, on_progress)
            return await rollout.follow(timeout)
        finally:
            await self._release(view, namespace)

    def _source(self, cls: type[Any], namespace: str) -> Source[Any]:
        if (cls, namespace) not in self._sources:
            self._sources[cls, namespace] = Source(self._cluster, cls, namespace, self._poll)
        return self._sources[cls, namespace]

    async def _release(self, view: View, namespace: str) -> None:
        view.forget()
        ending = []
        for cls, source in view.sources.items():
            source.users.discard(view.changed)
            if not source.users:
                ending += self._sources.pop((cls, namespace)).cancel()
        if ending:
            await finish(asyncio.wait(ending))
