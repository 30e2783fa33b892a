"""Plain HTTP to an API server, so that these tests see what is on the wire."""

import asyncio
import base64
import json
import ssl
import subprocess

import aiohttp
import yaml


def session_for(kubeconfig, *, anonymous=False):
    config = yaml.safe_load(kubeconfig.read_text())
    cluster, user = config["clusters"][0]["cluster"], config["users"][0]["user"]
    ca = base64.b64decode(cluster["certificate-authority-data"]).decode()
    tls = ssl.create_default_context(cadata=ca)
    tls.verify_flags |= ssl.VERIFY_X509_STRICT
    return aiohttp.ClientSession(
        cluster["server"],
        connector=aiohttp.TCPConnector(ssl=tls),
        headers={} if anonymous else {"Authorization": f"Bearer {user['token']}"},
    )


async def status_of(request):
    async with request as response:
        await response.read()
        return response.status


async def next_event(watch):
    async with asyncio.timeout(60):
        return json.loads(await watch.content.readline())


async def eventually(condition):
    async with asyncio.timeout(60):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.02)


def kubectl(plane, *arguments, kubeconfig=None):
    command = [plane.kubectl, "--kubeconfig", kubeconfig or plane.kubeconfig]
    command += ["--cache-dir", plane.directory / "kubectl-cache", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=90)
