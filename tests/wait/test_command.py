"""The command, in a process of its own."""

import asyncio
import json
import os
import pty
import signal
import socket

import pytest
import yaml

from tests.wait.support import account, run, start, wait_command, workload

pytestmark = pytest.mark.usefixtures("node")


@pytest.fixture
def command(control_plane, namespace):
    return lambda *arguments: wait_command(control_plane.kubeconfig, "-n", namespace, *arguments)


async def test_ready_exits_with_0_in_the_contexts_namespace(cluster, control_plane, namespace):
    kubeconfig = await account(cluster, control_plane, namespace, ["list"], ["*"])
    process = await start(*wait_command(kubeconfig, "deployment", "web", "web", "--poll"))
    first = await process.stdout.readline()
    assert first.decode() == f"deployment/web: waiting: it does not exist in {namespace} yet\n"
    await cluster.apply(workload("Deployment", namespace))
    out, err = await process.communicate()
    assert (process.returncode, err, out.count(b": ready: ")) == (0, b"", 1)

    status, _, err = await run(*wait_command(kubeconfig, "deploy/other"))
    assert (status, err.count("\n")) == (2, 1)
    assert "cannot watch deployments" in err and "--poll" in err


async def test_a_failure_exits_with_1_and_json_says_why(cluster, namespace, command, tmp_path):
    job = workload("Job", namespace, fail="exit", message="no \x1b[31mtable", backoffLimit=0)
    pod = workload("Pod", namespace)
    await cluster.apply(job)
    await cluster.apply(pod)
    (tmp_path / "pod.json").write_text(json.dumps(pod))
    arguments = command("-f", "-", "-f", str(tmp_path), "-o", "json")
    status, out, err = await run(*arguments, stdin=yaml.safe_dump(job).encode())
    last = {line["kind"]: line for line in map(json.loads, out.splitlines())}
    assert (status, err, last["Pod"]["state"]) == (1, "", "ready")
    assert last["Job"]["blockers"][0].pop("objects")[0].startswith("pod/web-")
    assert last["Job"] == {
        "kind": "Job",
        "name": "web",
        "namespace": namespace,
        "state": "failed",
        "summary": "BackoffLimitExceeded: Job has reached the specified backoff limit",
        "done": 0,
        "wanted": 1,
        "blockers": [
            {
                "reason": "Error",
                "message": 'container "main" exited with code 7: no \x1b[31mtable',
                "container": "main",
                "exitCode": 7,
                "routine": False,
            }
        ],
        "warnings": [],
    }


async def test_a_timeout_exits_with_3_even_if_nobody_reads(command):
    reader, writer = os.pipe()
    os.close(reader)
    arguments = command("deploy/web", "--timeout", "0.3")
    process = await asyncio.create_subprocess_exec(*arguments, stdout=writer)
    os.close(writer)
    assert await process.wait() == 3


async def test_a_deletion_exits_with_1(cluster, namespace, command):
    made = await cluster.apply(workload("Deployment", namespace, paused=True))
    process = await start(*command("deploy/web"))
    await process.stdout.readline()
    await cluster.delete(made)
    out, _ = await process.communicate()
    assert process.returncode == 1
    assert out.endswith(b"deployment/web: deleted: it no longer exists\n")


async def test_a_server_that_cannot_be_reached_exits_with_2(control_plane, tmp_path):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        address = f"https://127.0.0.1:{unheard.getsockname()[1]}"
        kubeconfig = tmp_path / "kubeconfig"
        kubeconfig.write_text(
            control_plane.kubeconfig.read_text().replace(control_plane.url, address)
        )
        status, out, err = await run(*wait_command(kubeconfig, "deploy/a", "job/b"))
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert "cannot be reached" in err


async def test_a_terminal_gets_live_progress_and_its_cursor_back(cluster, namespace, command):
    await cluster.apply(workload("Pod", namespace, fail="crash-loop", message="\x1b]0;pwned\x07"))
    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "COLUMNS": "200", "PYTHONUTF8": "1"}
    arguments = command("pod/web", "--timeout", "60")
    process = await asyncio.create_subprocess_exec(*arguments, stdout=theirs, env=environment)
    os.close(theirs)
    screen = bytearray()

    def read_until(text):
        while text not in screen:
            screen.extend(os.read(ours, 65536))

    try:
        await asyncio.to_thread(read_until, rb"code 7: \x1b]0;pwned\x07")
        process.send_signal(signal.SIGINT)
        await asyncio.to_thread(read_until, b"\x1b[?25h")
        assert await process.wait() == 130
    finally:
        os.close(ours)
    assert b"0 of 1 ready" in screen and b"\x1b]" not in screen
