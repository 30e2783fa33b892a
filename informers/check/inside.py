"""The life of one process of the operator: run it, and answer the checker's questions."""

import asyncio
import contextlib
import logging
import os
import socket
import sys
from collections.abc import Callable
from typing import Any, NoReturn

import msgspec
import uvloop

from informers.check.activity import Activity, WebhookCrashes, failure_of
from informers.check.blocking import Blocks
from informers.check.confinement import confine
from informers.check.errors import CannotCheck
from informers.check.messages import ACCOUNT, Description, Json, Kind, Launch, Pulse, Question
from informers.check.round_trips import other_versions, round_trip_problems
from informers.cluster import connect
from informers.controller.attempt import ReconcileLogFilter
from informers.controller.declaration import Declaration
from informers.install.manifests import access
from informers.manager.manager import Manager
from informers.tasks import now
from informers.testing.mutation import noting_mutation
from informers.webhooks.versions import CustomKind

Setup = Callable[[Manager], object]
LONGEST_LINE = 2**26
_WAIT_FOR_IDLE = 0.2
_LOG_FORMAT = "%(asctime)s %(levelname)-7s %(message)s  %(controller)s %(key)s"


def live(setup: Setup, launch: Launch, channel: socket.socket) -> NoReturn:
    """The checker learns of every end, as the channel then closes."""

    def die(error: BaseException) -> NoReturn:
        with contextlib.suppress(OSError):
            channel.setblocking(True)
            channel.sendall(_line({"failure": failure_of("the operator", error)}))
        os._exit(1)

    async def work() -> None:
        try:
            await _work(setup, launch, channel)
        except BaseException as error:
            die(error)
        os._exit(0)  # leaving the loop would wait for the operator's threads

    try:
        os.setsid()
        channel.sendall(_line({"value": os.getpid()}))
        _write_output_to(launch.log)
        confine(launch.kubeconfig, lambda why: die(CannotCheck(why)))
        uvloop.run(work())
    except BaseException as error:
        die(error)
    os._exit(0)


def _write_output_to(path: str) -> None:
    log = open(path, "a", buffering=1, encoding="utf-8", errors="replace")  # noqa: SIM115
    for descriptor in (1, 2):
        os.dup2(log.fileno(), descriptor)
    sys.stdout = sys.stderr = log
    handler = logging.StreamHandler(log)
    handler.addFilter(ReconcileLogFilter())
    handler.setFormatter(logging.Formatter(_LOG_FORMAT))
    logging.root.handlers[:] = [handler]
    logging.root.setLevel(logging.INFO)


def _line(message: Json) -> bytes:
    return msgspec.json.encode(message) + b"\n"


async def _work(setup: Setup, launch: Launch, channel: socket.socket) -> None:
    if launch.role == "describe":
        channel.sendall(_line({"value": _describe(setup)}))
        return
    reader, writer = await asyncio.open_connection(sock=channel.dup(), limit=LONGEST_LINE)
    with noting_mutation() as mutations:
        manager = _Checked(setup, launch, mutations)
        async with manager, asyncio.TaskGroup() as tasks:
            writer.write(_line({"value": None}))
            answering = tasks.create_task(_answer(manager, reader, writer))
            await manager.until_stopped()
            answering.cancel()


async def _answer(
    manager: "_Checked", reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    while line := await reader.readline():
        question = msgspec.json.decode(line, type=Question)
        if question.what == "stop":
            break
        writer.write(_line({"value": await manager.answer(question)}))
    manager.stop()


def _describe(setup: Setup) -> Description:
    manager = Manager(webhook_service=f"default/{ACCOUNT}")
    setup(manager)
    plan = manager.plan
    if not (plan.controllers or plan.tasks or plan.webhooks.need_server):
        raise CannotCheck("setup declared nothing to run: call manager.controller(...) in it")
    if len(plan.clusters) > 1:
        raise CannotCheck("the operator attaches other clusters, and a check has only one")
    return Description(
        crds=list(plan.crds.values()),
        access=access(plan, ACCOUNT, "default"),
        sources=[Kind.of(each.source.kind) for each in plan.controllers if each.source],
        conditions=[each.condition for each in plan.controllers if each.condition],
        has_webhooks=plan.webhooks.need_server,
        has_lifespans=bool(plan.lifespans),
        classes=[f"{e.spec.cls.__module__}:{e.spec.cls.__name__}" for e in plan.caches],
        reaches_elsewhere=any(each.owns_elsewhere for each in plan.controllers),
    )


class _Checked(Manager):
    """Either the controllers or the webhooks, which must go on answering while the others die."""

    def __init__(self, setup: Setup, launch: Launch, mutations: Callable[[], list[str]]) -> None:
        serves_webhooks = launch.role == "webhooks"
        super().__init__(
            connect(),
            namespace=launch.namespace,
            preflight=False,
            grace_period=0.2,
            install_crds=serves_webhooks,
            webhook_listen="127.0.0.1:0",
        )
        self._mutations, self._blocks, self._crashes = mutations, Blocks(), WebhookCrashes()
        self._activities: dict[str, Activity] = {}
        setup(self)
        plan = self.plan
        plan.observers.append(self._follow)
        if serves_webhooks:
            logging.getLogger("informers.webhooks").addHandler(self._crashes)
            plan.controllers.clear()
            plan.tasks[:] = [task for task in plan.tasks if not task.leader_only]
        else:
            plan.webhooks.handlers.clear()
            plan.webhooks.kinds.clear()

    async def until_stopped(self) -> None:
        await self._shutdown.requested.wait()

    async def answer(self, question: Question) -> Any:
        match question.what:
            case "catch-up":
                with contextlib.suppress(TimeoutError):  # the pulse tells what work remains
                    await self.settle(3)
            case "timers":
                for name, activity in self._activities.items():
                    activity.fire_timers(self._runtime.runners[name])
            case "mutations":
                return self._mutations()
            case "crashes":
                return self._crashes.take((question.about or {})["namespace"])
            case "versions" | "trip":
                return self._convert(question.what, question.about or {})
        deadline = now() + _WAIT_FOR_IDLE
        while (pulse := self._pulse()).work and now() < deadline:  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        return pulse

    def _follow(self, declared: Declaration) -> Activity:
        return self._activities.setdefault(declared.name, Activity(declared))

    def _pulse(self) -> Pulse:
        pulse = Pulse(blocks=self._blocks.places)
        for name, activity in self._activities.items():
            activity.add_to(pulse, self._runtime.runners[name])
        return pulse

    def _convert(self, what: str, obj: Json) -> list[Any]:
        def is_its_kind(kind: CustomKind) -> bool:
            group = obj["apiVersion"].rpartition("/")[0]
            return (kind.type.group, kind.type.kind) == (group, obj["kind"])

        convert = other_versions if what == "versions" else round_trip_problems
        try:
            kinds = filter(is_its_kind, self.plan.webhooks.converted)
            return [each for kind in kinds for each in convert(kind, obj)]
        except Exception as error:
            self._crashes.add(
                obj["metadata"].get("namespace", ""), failure_of("a conversion", error)
            )
            return []
