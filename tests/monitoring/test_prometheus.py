"""The dashboard and the alert rules, against a real Prometheus that scrapes a real manager."""

import asyncio
import json
import re
import socket

import aiohttp
import pytest
import yaml

from tests.docs.blocks import ROOT
from tests.support import eventually

ALERTS = ROOT / "monitoring/alerts.yaml"
DASHBOARD = json.loads((ROOT / "monitoring/dashboard.json").read_text())
VARIABLES = {"$job": "operator", "$controller": "shop", "$__rate_interval": "1m"}


@pytest.fixture
async def query(promtool, busy_manager, tmp_path):
    """Gives the values that an expression has now, apart from NaN."""
    targets = [{"targets": [busy_manager.url.removeprefix("http://")]}]
    job = {"job_name": "operator", "scrape_interval": "1s", "static_configs": targets}
    configuration = tmp_path / "prometheus.yaml"
    configuration.write_text(json.dumps({"scrape_configs": [job], "rule_files": [str(ALERTS)]}))
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    prometheus = await asyncio.create_subprocess_exec(
        "prometheus",
        f"--config.file={configuration}",
        f"--storage.tsdb.path={tmp_path / 'data'}",
        f"--web.listen-address={address}",
    )

    async def values(expression):
        assert prometheus.returncode is None
        for name, value in VARIABLES.items():
            expression = expression.replace(name, value)
        try:
            response = await http.post(f"http://{address}/api/v1/query", data={"query": expression})
        except aiohttp.ClientConnectionError:
            return []
        if response.status == 503:
            return []
        assert response.status == 200, await response.text()
        found = (each["value"][1] for each in (await response.json())["data"]["result"])
        return [float(value) for value in found if value != "NaN"]

    try:
        async with aiohttp.ClientSession() as http:
            yield values
    finally:
        prometheus.kill()
        await prometheus.wait()


async def test_every_query_of_the_dashboard_and_every_metric_of_an_alert_has_data(query):
    panels = [each["expr"] for panel in DASHBOARD["panels"] for each in panel.get("targets", ())]
    menus = [
        "count by ({1}) ({0}) and on ({1}) {0}".format(*found.groups())
        for variable in DASHBOARD["templating"]["list"]
        if (found := re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]))
    ]
    rules = yaml.safe_load(ALERTS.read_text())["groups"][0]["rules"]
    metrics = {name for rule in rules for name in re.findall(r"\w+_\w+", rule["expr"])}
    assert min(len(panels), len(menus), len(metrics)) > 1

    await eventually(lambda: query("count_over_time(up[1m]) >= 3 and up == 1"))
    empty = [each for each in (*panels, *menus, *metrics) if not await query(each)]
    assert empty == []


async def test_the_rules_pass_promtool_and_each_is_tested(promtool):
    tests = ALERTS.with_name("alerts_test.yaml")
    await promtool("check", "rules", "--lint-fatal", ALERTS)
    await promtool("test", "rules", tests)
    fired = re.findall(r'alertname="(\w+)"', tests.read_text())
    assert fired == re.findall(r"alert: (\w+)", ALERTS.read_text())
