"""The tour's live picture of one DeploymentConfig's versions and their Pods."""

from rich import box
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from informers import Informer, Key
from informers.api.core_v1 import Pod

from ..tours import View
from . import names
from .api import DeploymentConfig
from .templates import images_of
from .versions import History, Version

_PHASE_STYLES = {"Complete": "green", "Failed": "red"}
_READY, _STARTING = ("● ", "green"), ("○ ", "yellow")
_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"


class Board:
    """Reads three informers. While they have lost the API server, it shows their last state."""

    def __init__(
        self,
        key: Key,
        configs: Informer[DeploymentConfig],
        versions: Informer[Version],
        pods: Informer[Pod],
    ) -> None:
        self._key, self._configs, self._versions, self._pods = key, configs, versions, pods
        self._frames = 0
        self.api_server_down = False

    @property
    def config(self) -> DeploymentConfig:
        return self._configs.get(self._key) or DeploymentConfig()

    @property
    def history(self) -> History:
        return History.of(self.config, list(self._versions))

    def view(self) -> View:
        self._frames += 1
        table = Table(box=None, pad_edge=False, header_style="dim", expand=True)
        for heading, width in (("", 1), ("version", 7), ("cause", 13), ("image", 12), ("phase", 8)):
            table.add_column(heading, width=width, no_wrap=True)
        table.add_column("pods", ratio=1, no_wrap=True)
        lines, history = [], self.history
        for version in history.versions:
            name, pods = version.metadata.name, self._pods_of(version)
            details = config.status.details if (config := version.config) else None
            cause, image = details.message if details else "", *images_of(version.template).values()
            retired = version.ended and not pods and version.phase != "Failed"
            marker = "▸" if version is history.active else " "
            table.add_row(
                Text(marker if version.ended else _SPINNER[self._frames % len(_SPINNER)], "cyan"),
                *map(Text, (name, cause, image)),
                Text(version.phase, "" if retired else _PHASE_STYLES.get(version.phase, "yellow")),
                Text.assemble(*pods),
                style="dim" if retired else "",
            )
            lines.append(
                f"{name}  {version.phase:<8}  {pods.count(_READY)}/{len(pods)} ready  {image}"
            )
        lost = self.api_server_down
        legend = Text.assemble(_READY, ("ready   ", "dim"), _STARTING, ("starting", "dim"))
        state = f"{self.config.status.available_replicas} of {self.config.spec.replicas} available"
        panel = Panel(
            table,
            box.ROUNDED,
            title=Text.assemble(
                (f"dc/{self._key.name}", "bold"), f" · {'API server down' if lost else state}"
            ),
            title_align="left",
            subtitle=legend,
            subtitle_align="right",
            border_style="red" if lost else "cyan",
            width=74,
        )
        return View(panel, lines)

    def _pods_of(self, version: Version) -> list[tuple[str, str]]:
        name = version.metadata.name
        pods = (p for p in self._pods if p.metadata.labels.get(names.VERSION_LABEL) == name)
        return sorted(map(_dot, pods), key=(_READY, _STARTING).index)


def _dot(pod: Pod) -> tuple[str, str]:
    containers = pod.status.container_statuses
    return _READY if containers and all(each.ready for each in containers) else _STARTING
