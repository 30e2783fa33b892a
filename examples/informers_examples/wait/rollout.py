"""One wait: look at the cached state, report, sleep until it changes, and look again."""

import asyncio
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from . import diagnoses, objects, verdicts
from .pod_diagnoses import Objects, of_one_pod
from .report import Blocker, Report
from .targets import Target
from .verdicts import Verdict
from .view import View

_PATIENCE_FOR_DIAGNOSES = 5.0


class Rules(NamedTuple):
    cls: type[Any]
    verdict: Callable[[Any], Verdict]
    blockers: Callable[[Any, Objects], Iterable[Blocker]]


RULES = {
    rules.cls.__name__: rules
    for rules in (
        Rules(objects.Deployment, verdicts.of_deployment, diagnoses.of_deployment),
        Rules(objects.StatefulSet, verdicts.of_stateful_set, diagnoses.of_stateful_set),
        Rules(objects.DaemonSet, verdicts.of_daemon_set, diagnoses.of_daemon_set),
        Rules(objects.Job, verdicts.of_job, diagnoses.of_job),
        Rules(objects.Pod, verdicts.of_pod, of_one_pod),
        Rules(
            objects.DeploymentConfig, verdicts.of_deployment_config, diagnoses.of_deployment_config
        ),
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
            verdict = await self._until_decided(timeout)
        finally:
            self._source.end_wait(self._view.changed, self._target.name)
        if verdict is None:
            self._publish(replace(self._report, state="timeout"))
        elif verdict.state == "failed":
            self._publish(await self._explain_failure(verdict))
        else:
            self._publish(Report(self._target, *verdict))
        return self._report

    async def _until_decided(self, timeout: float | None) -> Verdict | None:
        deadline = None if timeout is None else asyncio.get_running_loop().time() + timeout
        while True:
            self._view.forget()
            if self._source.is_current_for(self._view.changed):
                if (verdict := self._judge()).state != "waiting":
                    return verdict
                self._view.named(self._rules.cls, self._target.name)  # only now is a watch needed
                report = self._diagnose(verdict)
            else:
                report = replace(self._report, warnings=self._warnings())
            if self._source.error:
                raise self._source.error
            self._publish(report)
            if not await self._changes_before(deadline):
                return None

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
        return self._rules.verdict(now)

    def _diagnose(self, verdict: Verdict) -> Report:
        found = () if self._object is None else self._rules.blockers(self._object, self._view)
        blockers = diagnoses.merged(found)
        self._last_blockers = blockers or self._last_blockers
        return Report(self._target, *verdict, blockers=blockers, warnings=self._warnings())

    async def _explain_failure(self, verdict: Verdict) -> Report:
        deadline = asyncio.get_running_loop().time() + _PATIENCE_FOR_DIAGNOSES
        while True:
            self._view.forget()
            report = self._diagnose(verdict)
            others = [each for each in self._view.sources.values() if each is not self._source]
            loaded = all(each.synced or each.error for each in others)
            if loaded or not await self._changes_before(deadline):
                break
        # Jobs and DeploymentConfigs remove the Pods that would have told why they failed.
        return replace(report, blockers=self._last_blockers)

    async def _changes_before(self, deadline: float | None) -> bool:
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
