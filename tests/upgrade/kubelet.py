"""A kubelet that runs each agent from the release that its image names."""

import asyncio
from contextlib import suppress

from tests.gateway.conformance.kubelet import Kubelet

from .releases import NEW, OLD


class TwoReleaseKubelet(Kubelet):
    """`exits` holds the exit status of each Pod that has ended."""

    def __init__(self, site):
        super().__init__(site)
        self.exits = {}

    def executable(self, container):
        [release] = (each for each in (OLD, NEW) if each.image == container.image)
        return release.programs / container.command[0]

    async def end(self, pod, process):
        """As a real kubelet does: the preStop hook, SIGTERM, and SIGKILL after the grace period."""
        output = asyncio.create_task(process.stdout.read())  # A full pipe would block nginx.
        with suppress(TimeoutError, ProcessLookupError):
            async with asyncio.timeout(pod.spec.termination_grace_period_seconds):
                _sleep, seconds = pod.spec.containers[0].lifecycle.pre_stop.exec.command
                await asyncio.sleep(int(seconds))
                process.terminate()
                await process.wait()
        await super().end(pod, process)
        await output
        self.exits[pod.metadata.uid] = process.returncode
