"""`informers-examples demo cronjob`."""

import asyncio
import sys

from informers import InformersError, InvalidRequest, Key, Manager, ObjectMeta, connect
from informers.api.apiextensions_v1 import CustomResourceDefinition
from informers.api.batch_v1 import Job

from ..tours import LocalCluster, Stage, local_cluster
from .controller import setup
from .resources import CronJob, CronJobSpec, CronJobV1, Schedule, SpecV1, Task

CRD = "cronjobs.schedules.example.com"
SETUP = "informers_examples.cronjob:setup"
TASK = Task(image="report:1")


async def tour(keep: bool) -> None:
    stage = Stage("The CronJob operator", "Two versions, two webhooks and no certificate chores.")
    async with local_cluster(stage) as local:
        stage.step("Store three CronJobs with the first release", "It knows only v1.")
        async with _only(CronJobV1, local):
            for name in ("billing", "cleanup", "digest"):
                spec = SpecV1(task=TASK, schedule="30 2 1-5")
                await local.cluster.apply(CronJobV1(metadata=ObjectMeta(name=name), spec=spec))
        stage.check(await _stored_versions(local) == ["v1"], "the CRD stores v1")
        stage.step("Start the second release", "It stores v2, and converts for clients of v1.")
        operator = _manager(local)
        setup(operator)
        async with operator:
            billing = await local.cluster.get(CronJob, "billing")
            stage.check(billing.spec.schedule.weekday == "1-5", "an old object reads as v2")
            await _admit(stage, local)
            await _round_trip(stage, local)
            await _migrate(stage, local)
            if keep:
                stage.finish()
                await stage.keep(
                    local.kubectl("get", "jobs"),
                    local.kubectl("get", "cronjobs.v1.schedules.example.com", "report", "-o=yaml"),
                )
                return
        async with _only(CronJob, local):
            found = await local.cluster.list(CronJob)
        stage.check(len(found) == 5, "with v1 dropped, all five objects open without a webhook")
        stage.finish()


def _manager(local: LocalCluster) -> Manager:
    cluster = connect(local.control_plane.kubeconfig)
    return Manager(cluster, install_crds=True, webhook_listen="127.0.0.1:0")


def _only(cls: type[CronJob | CronJobV1], local: LocalCluster) -> Manager:
    manager = _manager(local)
    manager.crd(cls)
    return manager


def _cron(name: str, schedule: Schedule) -> CronJob:
    return CronJob(metadata=ObjectMeta(name=name), spec=CronJobSpec(task=TASK, schedule=schedule))


async def _stored_versions(local: LocalCluster) -> list[str]:
    return list((await local.cluster.get(CustomResourceDefinition, CRD)).status.stored_versions)


async def _admit(stage: Stage, local: LocalCluster) -> None:
    cluster = local.cluster
    stage.step("Ask for hour 25, in v1", "The validator is declared on v2, and guards both.")
    spec, fields = SpecV1(task=TASK, schedule="0 25 *"), []
    try:
        await cluster.apply(CronJobV1(metadata=ObjectMeta(name="late"), spec=spec))
    except InvalidRequest as refusal:
        stage.say(str(refusal), "dim")
        fields = [field for field, _ in refusal.causes]
    stage.check(fields == ["spec.schedule.hour"], "it is refused, and the field is named")
    await stage.pause(1)

    stage.step("Leave out the minute", "The mutator picks one from the name.")
    report = await cluster.apply(_cron("report", Schedule(hour="6", time_zone="Asia/Tokyo")))
    minute = report.spec.schedule.minute
    stage.check(minute.isdecimal(), f"it runs at minute {minute}")
    await stage.pause(1)

    async def has_job() -> bool:
        owners = (job.metadata.controller for job in await cluster.list(Job))
        return any(owner and owner.name == "pulse" for owner in owners)

    stage.step("Ask for a run every minute")
    await cluster.apply(_cron("pulse", Schedule(minute="*")))
    await stage.until(has_job, "the controller has started a Job")
    await stage.pause(1)


async def _round_trip(stage: Stage, local: LocalCluster) -> None:
    cluster, key = local.cluster, Key("default", "report")
    stage.step("Edit that report as v1, which has no time zone")
    old = await cluster.get(CronJobV1, key)
    old = await cluster.patch(old, {"spec": {"schedule": "15 7 *"}}, if_unchanged=False)
    stage.say(f"kept.informers/v2: {old.metadata.annotations['kept.informers/v2']}", "dim")
    schedule = (await cluster.get(CronJob, key)).spec.schedule
    stage.check((schedule.minute, schedule.hour) == ("15", "7"), "v2 shows the edit")
    stage.check(schedule.time_zone == "Asia/Tokyo", "and still has its time zone")
    await stage.pause(1)


async def _migrate(stage: Stage, local: LocalCluster) -> None:
    stage.step("Try to drop v1")
    message = ""
    try:
        async with _only(CronJob, local):
            pass
    except InformersError as refusal:
        stage.say(message := str(refusal), "dim")
    stage.check("informers migrate" in message, "that is refused while v1 is stored")
    stage.step("Migrate the stored objects")
    stage.command(f"informers migrate {SETUP}")
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "informers", "migrate", SETUP),
        *("--kubeconfig", local.control_plane.kubeconfig),
        stdout=asyncio.subprocess.PIPE,
    )
    try:
        stage.say((await process.communicate())[0].decode().strip(), "dim")
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
    stage.check(await _stored_versions(local) == ["v2"], "the CRD stores only v2")
