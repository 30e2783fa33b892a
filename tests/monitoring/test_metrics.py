"""The metrics and routes: as the manual lists them, and as Go writes them."""

import re

import aiohttp
import pytest
from aiohttp import web
from prometheus_client.parser import text_string_to_metric_families

from informers import Manager
from scripts.surface.manual import manager_metrics, manager_routes
from tests.docs.blocks import ROOT

MANUAL = (ROOT / "docs/metrics.md").read_text(encoding="utf-8")


async def scrape(manager):
    async with aiohttp.ClientSession() as http, http.get(f"{manager.url}/metrics") as response:
        return await response.text()


def exported(text):
    """For each metric: its type, its labels, and the text of its buckets' bounds."""
    found = {}
    for family in text_string_to_metric_families(text):
        labels = {name for sample in family.samples for name in sample.labels} - {"le"}
        bounds = [sample.labels["le"] for sample in family.samples if "le" in sample.labels]
        name = family.name + "_total" * (family.type == "counter")
        found[name] = family.type, labels, list(dict.fromkeys(bounds))
    return found


@pytest.mark.parametrize("cluster_name", ["", "home"])
async def test_every_metric_is_documented_and_passes_promtool(busy_manager, cluster_name, promtool):
    text = await scrape(busy_manager)
    documented = manager_metrics(named_cluster=bool(cluster_name))
    assert {name: facts[:2] for name, facts in exported(text).items()} == documented
    await promtool("check", "metrics", stdin=text.encode())


async def test_labels_and_buckets_read_as_the_api_servers_own(busy_manager, control_plane):
    ours = exported(await scrape(busy_manager))
    lines = control_plane._admin.request("GET", "/metrics").decode().splitlines()
    shared = [line for line in lines if re.match(r"(# TYPE )?(workqueue|rest_client)_", line)]
    theirs = exported("\n".join(shared))
    compared = [name for name in theirs if not re.search("exec_plugin|transport|dns", name)]
    assert len(compared) >= 11
    for name in compared:
        (kind, labels, bounds), (our_kind, our_labels, our_bounds) = theirs[name], ours[name]
        assert kind == our_kind
        # controller-runtime adds these labels, and two buckets, to those of Kubernetes itself.
        assert labels == our_labels - {"controller", "priority"}
        assert bounds == [bound for bound in our_bounds if bound not in ("100", "1000")]


async def test_every_route_is_documented(cluster, monkeypatch):
    runners, setup = [], web.AppRunner.setup
    monkeypatch.setattr(web.AppRunner, "setup", lambda self: runners.append(self) or setup(self))
    async with Manager(cluster, listen="127.0.0.1:0"):
        (runner,) = runners
        assert [each.canonical for each in runner.app.router.resources()] == manager_routes()


def test_every_alert_is_documented():
    rules = (ROOT / "monitoring/alerts.yaml").read_text()
    assert re.findall(r"alert: (\w+)", rules) == re.findall(r"^\| `([A-Z]\w+)` \|", MANUAL, re.M)
