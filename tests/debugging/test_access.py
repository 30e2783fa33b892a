"""Who gets an answer from the debug routes."""

import asyncio
import shutil
import sys

import pytest

from informers import Manager
from tests.docs.blocks import ROOT

PATHS = ("/debug", "/debug/", "/debug/state", "/debug/explain")


async def statuses(http, manager, headers, paths=PATHS):
    found = []
    for path in paths:
        async with http.get(manager.url + path, headers=headers, allow_redirects=False) as response:
            found.append(response.status)
    return found


async def test_only_local_names_are_answered(manager, http):
    async with manager:
        for host in ("localhost:8080", "LOCALHOST", "127.0.0.1:1", "[::1]:8080"):
            assert await statuses(http, manager, {"Host": host}) == [302, 200, 200, 400]
        for headers in (
            {"Host": "rebound.example:8080"},
            {"Host": "127.0.0.1.example"},
            {"Host": "localhost.example"},
            {"Host": "localhost:80@example.com"},
            {"X-Forwarded-For": "192.0.2.1"},
            {"Forwarded": "for=192.0.2.1"},
        ):
            assert await statuses(http, manager, headers) == [403] * 4
            assert await statuses(http, manager, headers, ["/metrics", "/healthz"]) == [200, 200]


async def test_the_argument_opens_them(cluster, http):
    async with Manager(cluster, listen="127.0.0.1:0", open_debug=True) as manager:
        assert await statuses(http, manager, {"Host": "ops.example"}) == [302, 200, 200, 400]


async def test_a_peer_that_is_not_on_loopback_is_refused():
    if not (shutil.which("unshare") and shutil.which("ip")):
        pytest.skip("needs unshare and ip")
    script = 'ip link set lo up && ip address add 192.0.2.1/32 dev lo && exec "$0" -m "$1"'
    command = ("unshare", "-rn", "sh", "-c", script, sys.executable, "tests.debugging.from_afar")
    child = await asyncio.create_subprocess_exec(*command, cwd=ROOT, stdout=asyncio.subprocess.PIPE)
    output, _ = await child.communicate()
    assert output.decode().splitlines() == [
        "open=False 127.0.0.1 200",
        "open=False 192.0.2.1 403",
        "open=True 127.0.0.1 200",
        "open=True 192.0.2.1 200",
    ]
