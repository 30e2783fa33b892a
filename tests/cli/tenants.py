"""An operator with every sort of setting, which records what it was given."""

import enum
import json
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Literal

import click
from msgspec import Meta

from informers import Blocked, Struct, field
from informers.api.core_v1 import ConfigMap, Secret
from informers.cli import manager_command
from tests.support import Widget

received = []


class Tier(enum.Enum):
    GOLD = "gold"
    TIN = "tin"


class Retry(Struct):
    times: int = 1


class Settings(Struct):
    database_url: str = field(secret=True)
    """Where the databases live."""
    pin: int = field(secret=True, default=424242)
    pool_size: Annotated[int, Meta(ge=1)] = 5
    """Connections to keep
    open."""
    ratio: float | None = None
    verify: bool = True
    zones: Sequence[str] = ("a",)
    weights: Mapping[str, int] = {}
    tier: Tier = Tier.TIN
    mode: Literal["fast", "safe"] = "safe"
    state_dir: Path = Path("state")
    retry: Retry = Retry()
    image: str = "db:1"

    def __post_init__(self):
        if self.mode == "fast" and self.tier is Tier.GOLD:
            raise ValueError(f"{self.database_url} cannot be both fast and gold")


def setup(manager, settings: "Settings"):
    received.append(settings)
    if settings.verify is False:
        manager.informer(Secret)
    if settings.ratio == 13:
        json.loads("{}")[settings.database_url]


def leaky(manager, settings: Settings):
    async def reconcile(widget, ctx):
        logging.getLogger("driver").warning("the password s3cr3t-pw was refused")
        raise Blocked("NoDatabase", f"cannot reach {settings.database_url}")

    logging.info("starting with %s", settings.database_url)
    manager.crd(Widget)
    manager.controller("leaky", manager.informer(Widget), reconcile, condition="Ready")


@click.command()
@click.option("--kind", type=click.Choice(["maps", "secrets"]), default="maps")
@click.option("--token", envvar="SHOP_TOKEN", hide_input=True, required=True)
@click.option("-v", "verbosity", count=True)
@manager_command
def command(manager, kind, token, verbosity):
    received.append((kind, token, verbosity))
    manager.informer(ConfigMap if kind == "maps" else Secret)
