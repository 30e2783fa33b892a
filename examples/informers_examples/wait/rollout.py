"""One wait: look at the cached state, report, sleep until it changes, and look again."""

import asyncio
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from . import configs, diagnoses, objects, verdicts
from .pod_diagnoses import Objects, of_one_pod
from .report import Blocker, Report
from .targets import Target
from .verdicts import Verdict
from .view import View

_PATIENCE_FOR_DIAGNOSES = 5.0


class Rules(NamedTuple):
    cls: type[Any]
    verdict: Callable[[Any, Objects], Verdict]
    blockers: Callable[[Any, Objects], Iterable[Blocker]]


def _alone(verdict: Callable[[Any], Verdict]) -> Callable[[Any, Objects], Verdict]:
    return lambda obj, _: verdict(obj)


RULES = {
    rules.cls.__name__: rules
    for rules in (
        Rules(objects.Deployment, _alone(verdicts.of_deployment), diagnoses.of_deployment),
        Rules(objects.StatefulSet, _alone(verdicts.of_stateful_set), diagnoses.of_stateful_set),
        Rules(objects.DaemonSet, _alone(verdicts.of_daemon_set), diagnoses.of_daemon_set),
        Rules(objects.Job, _alone(verdicts.of_job), diagnoses.of_job),
        Rules(objects.Pod, _alone(verdicts.of_pod), of_one_pod),
        Rules(objects.DeploymentConfig, configs.verdict, configs.blockers),
    )
}


class Rollout:
    def __init__(
        self, target: Target, view: View, on_progress: Callable[[Report], object] | None
    ) -> None:
        self._target, self._view, self._on_progress = target, view, on_progress
        self._rules = RULES[target.kind]
        self._source = view.source(self._rules.cls)
        self._report = Report(target, "waiting", "the API server has not answered yet")
        self._object: Any = None
        self._last_blockers: tuple[Blocker, ...] = ()

    async def follow(self, timeout: float | None) -> Report:
        self._source.begin_wait(self._view.changed, self._target.name)
        try:
            final = await self._until_decided(timeout)
        finally:
            self._source.end_wait(self._view.changed, self._target.name)
        self._publish(final)
        return final

    async def _until_decided(self, timeout: float | None) -> Report:
        deadline = None if timeout is None else _now() + timeout
        while True:
            report = self._look()
            if report.state == "failed":
                report = await self._once_explained(report)
            if report.state != "waiting":
                return report
            if self._source.error:
                raise self._source.error
            self._publish(report)
            if not await self._changes_before(deadline):
                return replace(report, state="timeout")

    def _look(self) -> Report:
        self._view.forget()
        if not self._source.is_current_for(self._view.changed):
            return replace(self._report, warnings=self._warnings())
        verdict = self._judge()
        if verdict.state in ("ready", "deleted"):
            return Report(self._target, *verdict)
        if verdict.state == "waiting":  # only now is a watch needed
            self._view.named(self._rules.cls, self._target.name)
        found = () if self._object is None else self._rules.blockers(self._object, self._view)
        blockers = diagnoses.merged(found)
        self._last_blockers = blockers or self._last_blockers
        if verdict.state == "failed":  # Jobs and DeploymentConfigs remove the Pods that tell why
            blockers = self._last_blockers
        return Report(self._target, *verdict, blockers=blockers, warnings=self._warnings())

    def _judge(self) -> Verdict:
        before, now = self._object, self._source.named(self._target.name)
        if now is None and before is None:
            return Verdict("waiting", f"it does not exist in {self._target.namespace} yet")
        if now is None or now.metadata.deletion_timestamp:
            return Verdict("deleted", "it no longer exists" if now is None else "it is terminating")
        if before is not None and before.metadata.uid != now.metadata.uid:
            return Verdict("deleted", "it no longer exists, and a new object has its name")
        if before is not None and _revision(before) != _revision(now):
            self._last_blockers = ()
        self._object = now
        return self._rules.verdict(now, self._view)

    async def _once_explained(self, report: Report) -> Report:
        """A failure that is known at once waits a little for the caches that diagnoses read."""
        deadline = _now() + _PATIENCE_FOR_DIAGNOSES
        while report.state == "failed":
            others = [each for each in self._view.sources.values() if each is not self._source]
            loaded = all(each.synced or each.error for each in others)
            if loaded or not await self._changes_before(deadline):
                break
            report = self._look()
        return report

    async def _changes_before(self, deadline: float | None) -> bool:
        if deadline is not None and _now() >= deadline:
            return False
        with suppress(TimeoutError):
            async with asyncio.timeout_at(deadline):
                return await self._view.changed.wait()
        return False

    def _warnings(self) -> tuple[str, ...]:
        sources = self._view.sources.values()
        blind = [f"diagnoses are incomplete: {each.error}" for each in sources if each.error]
        return tuple(filter(None, [self._source.trouble, *blind]))

    def _publish(self, report: Report) -> None:
        if report != self._report:
            self._report = report
            if self._on_progress:
                self._on_progress(report)


def _revision(obj: Any) -> tuple[int, int]:
    is_config = isinstance(obj, objects.DeploymentConfig)
    return obj.metadata.generation, obj.status.latest_version if is_config else 0


def _now() -> float:
    return asyncio.get_running_loop().time()
