"""`informers-examples demo deployments`."""

import logging
import math
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import aiohttp
from prometheus_client.parser import text_string_to_metric_families

from informers import Key, Manager, connect
from informers.api.core_v1 import ObjectReference, Pod

from ..tours import LocalCluster, Stage, local_cluster
from . import operations
from .api import DeploymentConfig
from .convert import convert
from .declare import setup
from .image_api import TagReference
from .templates import images_of
from .tour_view import Board
from .versions import Version

WEB = Key("default", "web")
REPLICAS = 4
_FOLLOW_THE_TAG = {
    "automatic": True,
    "containerNames": ["web"],
    "from": {"kind": "ImageStream", "name": "web:stable"},
}
CONFIG = {
    "apiVersion": "v1",
    "kind": "DeploymentConfig",
    "metadata": {"name": WEB.name},
    "spec": {
        "replicas": "${{REPLICAS}}",
        "strategy": {"rollingParams": {"updatePeriodSeconds": 0}},
        "triggers": [
            {"type": "ConfigChange"},
            {"type": "ImageChange", "imageChangeParams": _FOLLOW_THE_TAG},
        ],
        "template": {
            "metadata": {"labels": {"app": "web"}},
            "spec": {"containers": [{"name": "web", "image": " "}]},
        },
    },
}
TEMPLATE = {
    "apiVersion": "v1",
    "kind": "Template",
    "parameters": [{"name": "REPLICAS", "required": True}],
    "objects": [CONFIG, {"apiVersion": "v1", "kind": "BuildConfig", "metadata": {"name": "web"}}],
}
_METRICS = (
    ("controller_runtime_reconcile_total", {"controller": "image-change"}),
    ("controller_runtime_reconcile_total", {"controller": "config-change"}),
    ("controller_runtime_reconcile_total", {"controller": "rollout"}),
    ("controller_runtime_reconcile_total", {"controller": "status"}),
    ("workqueue_adds_total", {"name": "rollout"}),
    ("rest_client_requests_total", {"method": "PATCH", "code": "200"}),
)


async def tour(keep: bool) -> None:
    with _quiet(logging.WARNING):
        await _tour(keep)


async def _tour(keep: bool) -> None:
    stage = Stage(
        "DeploymentConfigs on plain Kubernetes",
        "Four small reconcilers share informers, and never call each other.",
    )
    async with local_cluster(stage, start_delay=0.8) as local:
        cluster, kubeconfig = local.cluster, local.control_plane.kubeconfig
        manager = Manager(connect(kubeconfig), listen="127.0.0.1:0", install_crds=True)
        setup(manager)
        async with (
            manager,
            cluster.informer(DeploymentConfig) as configs,
            cluster.informer(Version) as versions,
            cluster.informer(Pod) as pods,
        ):
            board = Board(WEB, configs, versions, pods)
            scenes = _Scenes(stage, local, board)
            async with stage.live(board.view):
                await scenes.first_rollout()
                await scenes.config_change()
                await scenes.image_change()
                await scenes.outage()
            await _show_metrics(stage, f"{manager.url}/metrics")
            stage.finish()
            if keep:
                tag = ["deployments", "tag", "shop/web:4.0", "web:stable", "--kubeconfig"]
                await stage.keep(
                    local.kubectl("get", "dc,rc,pods"),
                    shlex.join([sys.argv[0], *tag, str(kubeconfig)]),
                    f"curl {manager.url}/metrics",
                )


@dataclass
class _Scenes:
    stage: Stage
    local: LocalCluster
    board: Board

    async def first_rollout(self) -> None:
        self.stage.step("First rollout", "An old Template asks for 4 Pods of web:stable.")
        self.stage.command(f"informers-examples deployments convert web.yaml -p {REPLICAS=}")
        (config,), notes = convert({"web.yaml": [TEMPLATE]}, {"REPLICAS": str(REPLICAS)})
        for note in notes:
            self.stage.say(note, "yellow")
        await self.local.cluster.create(config)
        await self._tag("shop/web:1.0")
        await self._rolled_out(1, "shop/web:1.0")

    async def config_change(self) -> None:
        self.stage.step("A config change", "Rolling: at most 5 Pods, and at least 3 available.")
        self.stage.say("The template gains GREETING=hello.", "yellow")
        env = [{"name": "GREETING", "value": "hello"}]
        edit = [{"op": "add", "path": "/spec/template/spec/containers/0/env", "value": env}]
        await self.local.cluster.patch(self.board.config, edit, if_unchanged=False)
        await self._rolled_out(2, "shop/web:1.0")

    async def image_change(self) -> None:
        self.stage.step(
            "A new image tag", "image-change edits the spec; config-change sees that and counts up."
        )
        await self._tag("shop/web:2.0")
        await self._rolled_out(3, "shop/web:2.0")

    async def outage(self) -> None:
        stage, node, plane = self.stage, self.local.node, self.local.control_plane
        stage.step("The API server dies in mid-rollout", "All progress lives in the cluster.")
        usual, node.start_delay = node.start_delay, math.inf  # so that it cannot finish first
        await self._tag("shop/web:3.0")
        await stage.until(lambda: self._size(4) == 2, "web-4 is half way")
        with _quiet(logging.ERROR):
            await stage.pause(0.5)
            await plane.kill_api_server()
            self.board.api_server_down = True
            stage.say("kube-apiserver got SIGKILL. Starting it again...", "red")
            await plane.start_api_server()
            self.board.api_server_down = False
            stage.say("It is back. Every informer reconnects by itself.")
            node.start_delay = usual
            node.refresh()
            await self._rolled_out(4, "shop/web:3.0")

    async def _tag(self, image: str) -> None:
        self.stage.command(f"informers-examples deployments tag {image} web:stable")
        source = ObjectReference(kind="DockerImage", name=image)
        await operations.tag(self.local.cluster, WEB, TagReference(name="stable", from_=source))

    def _size(self, number: int) -> int:
        version = self.board.history.numbered(number)
        return version.status.replicas if version else 0

    async def _rolled_out(self, number: int, image: str) -> None:
        def done() -> bool:
            status, latest = self.board.config.status, self.board.history.latest
            return (
                latest is not None
                and (latest.number, latest.phase) == (number, "Complete")
                and images_of(latest.template) == {"web": image}
                and status.replicas == status.updated_replicas == REPLICAS
                and status.available_replicas == REPLICAS
            )

        await self.stage.until(
            done, f"exactly one new version: web-{number} runs {image} on 4 Pods"
        )
        await self.stage.pause(0.8)


async def _show_metrics(stage: Stage, url: str) -> None:
    stage.step("Metrics", "They have Go's names, so existing dashboards work.")
    stage.command(f"curl {url}")
    async with aiohttp.ClientSession() as session, session.get(url) as response:
        families = text_string_to_metric_families(await response.text())
    samples = [sample for family in families for sample in family.samples]
    totals = []
    for name, labels in _METRICS:
        chosen = (s for s in samples if s.name == name and labels.items() <= s.labels.items())
        totals.append(sum(sample.value for sample in chosen))
        shown = ",".join(f'{label}="{value}"' for label, value in labels.items())
        stage.say(f"{f'{name}{{{shown}}}':<68}{totals[-1]:>6.0f}")
    stage.check(all(totals), "each reconciler has done its part")


@contextmanager
def _quiet(level: int) -> Iterator[None]:
    """Watches rightly warn of a server that is starting or dead, which would tear the picture."""
    before = logging.root.manager.disable
    logging.disable(level)
    try:
        yield
    finally:
        logging.disable(before)
