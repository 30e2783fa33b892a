"""Write kubeconfigs, and use them through a Session or kubectl."""

import asyncio
import json
from contextlib import asynccontextmanager

import yaml

from informers.client.auth import open_session
from tests.auth.certificates import CA, b64

SECRET = "s3cr3t-value"
TOKEN = {"token": SECRET}
V1 = "client.authentication.k8s.io/v1"


def config(url, user=TOKEN, cluster=None, context=None):
    cluster = {"server": url, "certificate-authority-data": b64(CA.certificate)} | (cluster or {})
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "main",
        "clusters": [{"name": "main", "cluster": cluster}],
        "users": [{"name": "main", "user": user}],
        "contexts": [
            {"name": "main", "context": {"cluster": "main", "user": "main"} | (context or {})}
        ],
    }


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    content = yaml.safe_dump(content) if isinstance(content, dict) else content
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def plugin(directory, script="", **settings):
    """A user whose plugin notes each run in `runs`, then does `script` and prints `reply`."""
    text = f'#!/bin/sh\ncd "{directory}"\necho "$KUBERNETES_EXEC_INFO" | head -1 >> runs\n'
    write(directory / "bin/login", f"{text}{script}\ncat reply\n").chmod(0o755)
    return {
        "exec": {"apiVersion": V1, "command": "bin/login", "interactiveMode": "Never"} | settings
    }


def reply(directory, **status):
    content = {"apiVersion": V1, "kind": "ExecCredential", "status": status}
    write(directory / "reply", json.dumps(content))


def runs(directory):
    return [json.loads(line) for line in (directory / "runs").read_text().splitlines()]


@asynccontextmanager
async def opened(source=None, context=None):
    session = await open_session(source, context)
    try:
        yield session
    finally:
        await session.close()


async def status(session, method="GET", path="/version", **options):
    async with await session.send(method, path, **options) as response:
        await response.read()
        return response.status


async def run(*command):
    """The exit status, output and error output of a command."""
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        *command, stdin=asyncio.subprocess.DEVNULL, stdout=pipe, stderr=pipe
    )
    output, errors = await process.communicate()
    return process.returncode, output.decode(), errors.decode()


async def seen_by_both(server, kubectl, path=None, context=None):
    """What the server saw of us, having checked that it saw the same of kubectl."""
    flags = ([f"--kubeconfig={path}"] if path else []) + (
        [f"--context={context}"] if context else []
    )
    code, _, errors = await run(kubectl, *flags, "version")
    assert code == 0, errors
    theirs = server.seen.pop()
    async with opened(path, context) as session:
        assert await status(session) == 200
    ours = server.seen.pop()
    assert ours == theirs
    return ours
