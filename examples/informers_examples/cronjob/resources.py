"""The CronJob kind in both its versions, and the conversions between them."""

from collections.abc import Sequence
from typing import Annotated

from msgspec import Meta

from informers import Resource, ResourceStatus, Struct

Field = Annotated[str, Meta(pattern=r"^[-0-9*,/H]+$")]


class Task(Struct):
    image: Annotated[str, Meta(min_length=1)]
    command: Sequence[str] = ()


class Schedule(Struct):
    minute: Field = "H"
    """H is replaced by a minute that follows from the name, so that Jobs do not start together."""
    hour: Field = "*"
    weekday: Field = "*"
    """Sunday is 0."""
    time_zone: str = "UTC"


class CronJobSpec(Struct):
    task: Task
    schedule: Schedule = Schedule()


class CronJobStatus(ResourceStatus):
    last_run: str | None = None


class CronJob(Resource, api="schedules.example.com/v2"):
    """Runs a task at set times, and never twice at once."""

    spec: CronJobSpec
    status: CronJobStatus = CronJobStatus()


class SpecV1(Struct):
    task: Task
    schedule: Annotated[str, Meta(pattern=r"^[-0-9*,/H]+( [-0-9*,/H]+){2}$")]
    """The minute, the hour and the weekday, as in "30 2 1-5"."""


class CronJobV1(Resource, api="schedules.example.com/v1", kind="CronJob"):
    """The first version, which has no time zone."""

    spec: SpecV1
    status: CronJobStatus = CronJobStatus()


def from_v1(old: CronJobV1) -> CronJob:
    minute, hour, weekday = old.spec.schedule.split()
    schedule = Schedule(minute=minute, hour=hour, weekday=weekday)
    spec = CronJobSpec(task=old.spec.task, schedule=schedule)
    return CronJob(metadata=old.metadata, spec=spec, status=old.status)


def to_v1(new: CronJob) -> CronJobV1:
    when = new.spec.schedule
    spec = SpecV1(task=new.spec.task, schedule=f"{when.minute} {when.hour} {when.weekday}")
    return CronJobV1(metadata=new.metadata, spec=spec, status=new.status)
