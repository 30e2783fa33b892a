"""Take a running version one step further. Nothing here waits: the next event brings us back."""

import json
import math
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

from informers import Context, InvalidObject, Struct, from_dict, replace, to_dict

from . import names
from .api import DeploymentConfig
from .caches import Caches
from .hooks import RolloutFailed, run_hook
from .strategy import (
    deadline_of,
    grown,
    hooks_of,
    is_rolling,
    margins,
    shrunk,
    timeout_of,
    update_period_of,
)
from .versions import History, Version

_HOOKS = ("pre", "mid", "post")


class Progress(Struct):
    """Where a running rollout is, as stored on its version. Times are Unix seconds."""

    step: str
    started: float
    progressed: float
    grew: float = 0
    best: int | None = None
    """The highest `Steps._score` in this step, so that a flapping Pod is not progress."""

    @classmethod
    def fresh(cls, step: str) -> "Progress":
        now = round(time.time(), 3)
        return cls(step=step, started=now, progressed=now)

    @classmethod
    def of(cls, version: Version) -> "Progress | None":
        with suppress(ValueError, RecursionError, InvalidObject):
            return from_dict(cls, json.loads(version.note(names.PROGRESS)))
        return None

    def __str__(self) -> str:
        return json.dumps(to_dict(self), separators=(",", ":"))


class Steps:
    """One look at the rollout of `version`, by the strategy of `config`."""

    def __init__(
        self,
        version: Version,
        config: DeploymentConfig,
        history: History,
        caches: Caches,
        ctx: Context,
    ) -> None:
        self.version = version
        self._strategy, self._caches, self._ctx = config.spec.strategy, caches, ctx
        desired = version.count(names.DESIRED_REPLICAS)
        self._desired = config.spec.replicas if desired is None else desired
        self._active = history.active
        others = (each for each in history.versions if each is not version)
        self._old = sorted(others, key=lambda each: (each is not self._active, -each.number))
        self._now = round(time.time(), 3)
        self._steps = self._plan()
        # A rollout that OpenShift began has no record, and is taken to be past its first hook.
        self._progress = Progress.of(version) or Progress.fresh("")
        if self._progress.step not in self._steps:
            self._progress = replace(self._progress, step=list(self._steps)[1])

    async def advance(self) -> bool:
        """Do what can be done now. True if the rollout is complete; raises `RolloutFailed`."""
        deadline = deadline_of(self._strategy)
        self._fail_at(self._progress.started + deadline, f"not finished within {deadline} s")
        order = list(self._steps)
        for step in order[order.index(self._progress.step) :]:
            if step != self._progress.step:
                self._progress = replace(self._progress, step=step, progressed=self._now, best=None)
            if not await self._steps[step]():
                await self._keep_waiting()
                return False
        return True

    def _plan(self) -> dict[str, Callable[[], Awaitable[bool]]]:
        pre, mid, post = (self._hook(at) for at in _HOOKS)
        if is_rolling(self._strategy):
            return {"pre": pre, "roll": self._roll if self._active else self._start, "post": post}
        start = self._start_one_then_all if self._active else self._start
        return {"pre": pre, "stop": self._stop_old, "mid": mid, "start": start, "post": post}

    def _hook(self, at: str) -> Callable[[], Awaitable[bool]]:
        async def run() -> bool:
            if (hook := hooks_of(self._strategy).get(at)) is None:
                return True
            await self._save()  # from here on, a restart does not go back to an earlier step
            left = math.ceil(self._progress.started + deadline_of(self._strategy) - self._now)
            return await run_hook(
                at, hook, self.version, self._strategy, left, self._caches, self._ctx
            )

        return run

    async def _roll(self) -> bool:
        surge, unavailable = margins(self._strategy, self._desired)
        new, old = self.version.size, [each.size for each in self._old]
        await self._grow(grown(self._desired, surge, new, old))
        sizes = shrunk(self._desired, unavailable, new, old)
        due = self._progress.grew + update_period_of(self._strategy)
        if self._now < due and sizes != [each.wanted for each in old]:
            self._progress = replace(self._progress, progressed=due)  # resting is not being stuck
            self._ctx.requeue_after(due - self._now)
            return False
        await self._shrink(sizes)
        full = self.version.spec.replicas >= self._desired
        return full and not any(sizes) and new.available >= self._desired - unavailable

    async def _start(self) -> bool:
        await self._shrink([0] * len(self._old))
        await self._grow(self._desired)
        return self.version.size.available >= self._desired

    async def _stop_old(self) -> bool:
        await self._shrink([0] * len(self._old))
        heard = all(v.status.observed_generation >= v.metadata.generation for v in self._old)
        return heard and not any(v.status.replicas for v in self._old) and not self._old_pods()

    async def _start_one_then_all(self) -> bool:
        if self.version.spec.replicas <= 1 and self._desired and not self.version.size.available:
            await self._grow(1)
            return False
        await self._grow(self._desired)
        return True

    async def _grow(self, replicas: int) -> None:
        if replicas > self.version.spec.replicas:
            self._progress = replace(self._progress, grew=self._now, progressed=self._now)
            await self._save(replicas)

    async def _shrink(self, sizes: Sequence[int]) -> None:
        self._old = [
            await each.update(self._ctx.cluster, {}, size)
            for each, size in zip(self._old, sizes, strict=True)
        ]

    async def _keep_waiting(self) -> None:
        progress = self._progress
        if progress.step not in _HOOKS:  # a hook may take until the overall deadline
            if progress.best is None or self._score() > progress.best:
                latest = max(self._now, progress.progressed)
                progress = replace(progress, best=self._score(), progressed=latest)
            timeout, size = timeout_of(self._strategy), self.version.size
            state = f"{size.available} of {size.wanted} new Pods are available"
            if progress.step == "stop":
                state = "old Pods have not ended"
            self._fail_at(progress.progressed + timeout, f"no progress for {timeout} s: {state}")
        self._progress = progress
        await self._save()

    def _score(self) -> int:
        status = self.version.status
        old = sum(each.spec.replicas for each in self._old)
        ending = self._old_pods() if self._progress.step == "stop" else 0
        return status.ready_replicas + status.available_replicas - old - ending

    def _old_pods(self) -> int:
        return sum(not pod.ended for each in self._old for pod in self._caches.pods_of(each))

    def _fail_at(self, moment: float, reason: str) -> None:
        if self._now >= moment:
            raise RolloutFailed(reason)
        self._ctx.requeue_after(moment - self._now)

    async def _save(self, replicas: int | None = None) -> None:
        if replicas is not None or self._progress != Progress.of(self.version):
            notes = {names.PROGRESS: str(self._progress)}
            self.version = await self.version.update(self._ctx.cluster, notes, replicas)
