"""Start a Job for each minute that a CronJob's schedule matches."""

import contextlib
import time
from datetime import UTC, datetime
from typing import Any

from informers import AlreadyExists, Context, Manager, controller_reference
from informers.api.batch_v1 import Job

from .resources import CronJob, CronJobV1, from_v1, to_v1
from .schedule import check, matcher, spread

LATEST_START = 10
"""A run that cannot start within this many minutes is skipped."""


def setup(manager: Manager) -> None:
    """Declare both versions, the webhooks and the controller."""
    manager.crd(CronJob)
    manager.version(CronJobV1, to_storage=from_v1, from_storage=to_v1, deprecated=True)
    manager.mutator(CronJob, spread)
    manager.validator(CronJob, check)
    jobs = manager.informer(Job)
    by_owner = jobs.index(lambda job: [owner.uid for owner in job.metadata.owner_references])

    async def reconcile(cron: CronJob, ctx: Context) -> None:
        matches, now = matcher(cron.spec.schedule), int(time.time() // 60)
        last = _minute(cron.status.last_run) or _minute(cron.metadata.creation_timestamp) - 1
        due = next(filter(matches, range(now, max(last, now - LATEST_START), -1)), None)
        # A Job with the name that is due was made by a reconcile that could not record it.
        others = (j for j in by_owner.get(cron.metadata.uid) if j.key.name != _name(cron, due))
        if due and all(map(_has_ended, others)):
            with contextlib.suppress(AlreadyExists):
                await ctx.cluster.create(_job(cron, due))
            ctx.set_status(last_run=datetime.fromtimestamp(due * 60, UTC).isoformat())
        upcoming = next(filter(matches, range(now + 1, now + 60)), now + 60)
        ctx.requeue_after(max(upcoming * 60 - time.time(), 1))

    manager.controller("cronjob", manager.informer(CronJob), reconcile, owns=[jobs])


def _minute(timestamp: str | None) -> int:
    return int(datetime.fromisoformat(timestamp).timestamp() // 60) if timestamp else 0


def _has_ended(job: Job) -> bool:
    return any(
        c.type in ("Complete", "Failed") and c.status == "True" for c in job.status.conditions
    )


def _name(cron: CronJob, minute: int | None) -> str:
    return f"{cron.metadata.name}-{minute}"


def _job(cron: CronJob, minute: int) -> dict[str, Any]:
    metadata = {"namespace": cron.metadata.namespace, "name": _name(cron, minute)}
    container = {"name": "task", "image": cron.spec.task.image, "command": cron.spec.task.command}
    pod = {"restartPolicy": "Never", "containers": [container]}
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {**metadata, "ownerReferences": [controller_reference(cron)]},
        "spec": {"ttlSecondsAfterFinished": 24 * 3600, "template": {"spec": pod}},
    }
