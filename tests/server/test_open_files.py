"""Many namespaces under a low limit on open files."""

import asyncio
import sys

from informers import LabelSelector
from informers.api.core_v1 import ConfigMap, Secret
from tests.server.support import manifest

LABEL = "tests.example.com/many"


def listed(manager):
    for cls in (ConfigMap, Secret, ConfigMap):  # the third shares the watches of the first
        manager.informer(cls, namespaces=[f"tenant-{number}" for number in range(40)])

    async def finish():
        manager.stop()

    manager.task("finish", finish)


def selected(manager):
    for cls in (ConfigMap, Secret):
        manager.informer(cls, namespaces=LabelSelector(match_labels={LABEL: "yes"}))


async def run(control_plane, setup, limit):
    command = [sys.executable, "-m", "informers", "run", f"{__name__}:{setup}"]
    process = await asyncio.create_subprocess_exec(
        *("sh", "-c", f'ulimit {limit} && exec "$@"', "sh", *command),
        f"--kubeconfig={control_plane.kubeconfig}",
        stderr=asyncio.subprocess.PIPE,
    )
    try:
        _, log = await process.communicate()
    finally:
        if process.returncode is None:
            process.kill()
    return process.returncode, log.decode()


async def test_the_soft_limit_is_raised(control_plane):
    status, log = await run(control_plane, "listed", "-Sn 64")
    assert (status, "open files" in log) == (0, False), log


async def test_watches_that_cannot_fit_are_refused_with_the_numbers(control_plane):
    status, log = await run(control_plane, "listed", "-n 64")
    assert (status, "Traceback" in log) == (1, False)
    assert "80 watches" in log
    assert "the limit is 64" in log


async def test_so_are_those_of_a_selector(control_plane, cluster, namespace):
    for number in range(13):
        body = manifest("v1", "Namespace", f"{namespace}-{number}")
        body["metadata"]["labels"] = {LABEL: "yes"}
        await cluster.create(body)
    status, log = await run(control_plane, "selected", "-n 64")
    assert (status, "26 watches" in log) == (1, True), log
