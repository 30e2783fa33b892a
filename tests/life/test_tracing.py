"""Spans go where the standard variables say, and nowhere by default."""

import asyncio
import json
import os
import subprocess
import sys

import pytest
from aiohttp import web
from kubernetes_asyncio.client import CoreV1Api
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from informers.api.core_v1 import ConfigMap, Secret
from tests.support import eventually
from tests.writes.support import applying, login, parent_of, run_once

OPERATOR = """
from opentelemetry import trace
from informers.api.core_v1 import ConfigMap

def setup(manager):
    async def reconcile(obj, ctx):
        with trace.get_tracer("mine").start_as_current_span("my step"):
            ctx.log.info("at work")

    manager.controller("c", manager.informer(ConfigMap), reconcile)
"""


@pytest.fixture
async def spans(monkeypatch):
    """What a collector on loopback has received."""
    received = []

    async def collect(request):
        for group in ExportTraceServiceRequest.FromString(await request.read()).resource_spans:
            received.extend(span for scope in group.scope_spans for span in scope.spans)
        return web.Response()

    app = web.Application()
    app.router.add_post("/v1/traces", collect)
    await (runner := web.AppRunner(app)).setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://127.0.0.1:{runner.addresses[0][1]}")
    monkeypatch.setenv("OTEL_BSP_SCHEDULE_DELAY", "50")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield received
    await runner.cleanup()


async def test_a_reconcile_and_its_requests_share_a_trace(manager, admin, spans):
    async def reconcile(owner, ctx):
        secret = await ctx.apply(login("correct-horse"))
        raise ValueError(f"refused {secret.text['password']}")

    parent_of(manager, Secret, reconcile)
    async with manager:
        await admin.create(ConfigMap, "owner")
        await eventually(lambda: len(spans) > 1)
    request, parent = spans[:2]
    assert (parent.name, request.name) == ("reconcile parent", "patch secrets")
    assert (request.trace_id, request.parent_span_id) == (parent.trace_id, parent.span_id)
    attributes = {each.key: each.value for each in parent.attributes}
    (trigger,) = attributes["informers.triggers"].array_value.values
    assert trigger.string_value == f"ConfigMap {admin.key('owner')} was added"
    assert parent.status.message == "ValueError: refused [secret]"


async def test_a_request_through_kubernetes_asyncio_is_traced_too(manager, admin, spans):
    async def reconcile(owner, ctx):
        await CoreV1Api(await ctx.cluster.api_client()).read_namespace(admin.namespace)

    parent_of(manager, Secret, reconcile)
    async with manager:
        await admin.create(ConfigMap, "owner")
        await eventually(lambda: len(spans) > 1)
    request, parent = spans[:2]
    assert (request.name, request.parent_span_id) == ("get namespaces", parent.span_id)


async def test_the_command_logs_the_trace_and_exports_the_users_spans(
    admin, control_plane, spans, tmp_path
):
    (tmp_path / "traced.py").write_text(OPERATOR)
    await admin.create(ConfigMap, "c")
    flags = ["--kubeconfig", control_plane.kubeconfig, "-n", admin.namespace, "--log-format=json"]
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "informers", "run", tmp_path / "traced.py", *flags),
        stderr=subprocess.PIPE,
    )
    try:
        await eventually(lambda: len(spans) > 1)
    finally:
        process.terminate()
        _, log = await process.communicate()
    line = next(json.loads(each) for each in log.splitlines() if b"at work" in each)
    mine, parent = spans[:2]
    assert (mine.name, mine.parent_span_id) == ("my step", parent.span_id)
    assert (line["trace_id"], process.returncode) == (parent.trace_id.hex(), 0)


@pytest.mark.parametrize(
    ("name", "value", "warning"),
    [("OTEL_SDK_DISABLED", "true", ""), ("OTEL_TRACES_EXPORTER", "nonesuch", "not installed")],
)
async def test_it_can_be_off(manager, admin, spans, monkeypatch, caplog, name, value, warning):
    monkeypatch.setenv(name, value)
    parent_of(manager, Secret, applying(login()))
    await admin.create(ConfigMap, "owner")
    await run_once(manager)
    assert await admin.get(Secret, "login") and spans == [] and warning in caplog.text


def test_nothing_is_imported_while_it_is_off(control_plane):
    program = (
        "import asyncio, sys, informers\n"
        "async def main():\n"
        "    async with informers.Manager(informers.connect(sys.argv[1])): pass\n"
        "asyncio.run(main())\n"
        "print([name for name in sys.modules if 'opentelemetry' in name])"
    )
    env = {name: value for name, value in os.environ.items() if not name.startswith("OTEL_")}
    command = [sys.executable, "-c", program, control_plane.kubeconfig]
    assert subprocess.check_output(command, env=env, text=True) == "[]\n"
