"""How many requests a second pass through our Lua, beside a static nginx.conf?"""

import asyncio
import os
import re
import statistics
import tempfile
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from functools import partial
from ipaddress import ip_address
from pathlib import Path

import anyio

from informers_examples.gateway import protocol
from informers_examples.gateway.agent.installation import find_nginx
from informers_examples.gateway.agent.nginx import nginx_in
from informers_examples.gateway.agent.nginx_conf import ACCESS_LOG
from informers_examples.gateway.agent.process import Process
from informers_examples.gateway.sandbox.client import Client
from informers_examples.gateway.sandbox.waiting import SandboxError, eventually

TARGET = 0.8
HOST, APP_PORT = "127.0.0.1", 3000
PORTS = {"static `nginx.conf`": 8001, "our Lua": 8002}
_CONF = """daemon off; user root; pid nginx.pid; error_log stderr warn; pcre_jit on;
events {{ worker_connections 4096; }}
http {{
    client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; scgi_temp_path t;
    uwsgi_temp_path t;
    {}
}}"""
_APP = f'access_log off; server {{ listen {HOST}:{APP_PORT}; return 200 "{{}}"; }}'
_SCRIPT = """
local requests, turn = {{}}, 0
function init() for n = 0, {routes} - 1 do requests[n] = wrk.format("GET", "/" .. n .. "/a") end end
function request() turn = (turn + 37) % {routes}; return requests[turn] end
function done(summary, latency)
  local e = summary.errors
  print("RESULT", summary.requests / summary.duration * 1e6, latency:percentile(99) / 1000,
    e.connect + e.read + e.write + e.status + e.timeout)
end
"""


async def report(routes: int, rounds: int, seconds: int) -> None:
    """The two take turns, so that a busy moment of the machine does not fall on just one."""
    async with AsyncExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        with _stdout_discarded():
            await stack.enter_async_context(_running(directory / "app", _APP))
            await stack.enter_async_context(_running(directory / "static", _static(routes)))
            ours = nginx_in(directory / "ours", addresses=[ip_address(HOST)], workers=1)
            await (await stack.enter_async_context(ours)).load(_configuration(routes))
        script = directory / "requests.lua"
        script.write_text(_SCRIPT.format(routes=routes))
        results: dict[str, list[tuple[float, float]]] = {name: [] for name in PORTS}
        for _ in range(rounds):
            for name, port in PORTS.items():
                await eventually(partial(_status, port), 200)
                results[name].append(await _load(port, script, seconds))
    print("| Proxy | Requests a second | p99 |\n|---|--:|--:|")
    rates = []
    for name, each in results.items():
        rate, p99 = map(statistics.median, zip(*each, strict=True))
        rates.append(rate)
        print(f"| {name} | {rate:,.0f} | {p99:.1f} ms |")
    outcome = "met" if rates[1] / rates[0] >= TARGET else "missed"
    print(f"\nThe ratio is {rates[1] / rates[0]:.2f}. The aim of {TARGET} is {outcome}.")


def _configuration(routes: int) -> protocol.Configuration:
    names = {f"bench/app-{n}/0": f"/{n}" for n in range(routes)}
    matches = tuple(protocol.Match(name, path) for name, path in names.items())
    port = protocol.Port(PORTS["our Lua"], False, (protocol.Listener("http", "", {"": matches}),))
    traffic = protocol.Traffic(
        {name: protocol.Split((protocol.Share(1, name),)) for name in names},
        {name: protocol.Backend(((HOST, APP_PORT),), "round_robin") for name in names},
    )
    return protocol.Configuration(protocol.Routing((port,)), traffic)


def _static(routes: int) -> str:
    """The same routes, forwarded headers and access log. Like ours, they share one pool."""
    locations = "\n".join(
        f"location /{n}/ {{ set $gateway_route bench/app-{n}; proxy_pass http://app; }}"
        for n in range(routes)
    )
    return f"""{ACCESS_LOG}
    upstream app {{ server {HOST}:{APP_PORT}; keepalive 256; }}
    proxy_http_version 1.1;
    proxy_set_header Host $http_host;
    proxy_set_header Connection "";
    proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for;
    proxy_set_header X-Forwarded-Proto $scheme;
    server {{ listen {HOST}:{PORTS["static `nginx.conf`"]}; {locations} }}"""


@contextmanager
def _stdout_discarded() -> Iterator[None]:
    """Programs that start meanwhile write their access logs to /dev/null."""
    kept = os.dup(1)
    with Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), 1)
    try:
        yield
    finally:
        os.dup2(kept, 1)
        os.close(kept)


@asynccontextmanager
async def _running(directory: Path, http: str) -> AsyncIterator[None]:
    await asyncio.to_thread(directory.mkdir)
    (directory / "nginx.conf").write_text(_CONF.format(http))
    command = [find_nginx().program, "-e", "stderr", "-p", "./", "-c", "nginx.conf"]
    process = await Process.start(command, directory)
    try:
        yield
    finally:
        await process.stop(1)


async def _status(port: int) -> int:
    return (await Client(HOST, port).fetch("/0/a")).status


async def _load(port: int, script: Path, seconds: int) -> tuple[float, float]:
    command = ["wrk", "-t1", "-c32", f"-d{seconds}s", f"-s{script}", f"http://{HOST}:{port}"]
    output = (await anyio.run_process(command)).stdout.decode()
    [(rate, p99, failed)] = re.findall(r"RESULT\s+(\S+)\s+(\S+)\s+(\S+)", output)
    if int(failed):
        raise SandboxError(f"{failed} requests to port {port} failed")
    return float(rate), float(p99)
