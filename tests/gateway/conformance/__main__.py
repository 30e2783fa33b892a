"""Runs the official suite in a private network namespace, and says how it went."""

import asyncio
import os
import re
import sys
from contextlib import AsyncExitStack

import anyio
import click
import yaml

from informers.api.core_v1 import Pod, Service
from informers.cli import async_command
from informers_examples.gateway.control.settings import HOME_NAMESPACE as HOME
from informers_examples.gateway.sandbox import manifests
from informers_examples.gateway.sandbox.network import is_isolated
from informers_examples.gateway.sandbox.site import open_site, run_isolated

from .balancer import LoadBalancer
from .building import BUILT, CRDS, SUITE, VERSION, build
from .following import for_each
from .kubelet import Kubelet

CORE_TESTS, FEWEST_EXTENDED_TESTS = 37, 33
REPORT, LOG = BUILT / "report.yaml", BUILT / "suite.log"
INSTALL = f"manifests informers_examples.gateway:setup --image x --name {HOME} --install-in {HOME}"


@click.command()
@click.option("--test", help="Run only this one, such as HTTPRouteCORS.")
@async_command
async def main(test):
    """Build and run the Gateway API's conformance suite."""
    if not is_isolated():
        await asyncio.to_thread(build)
        return await run_isolated([sys.executable, "-m", __package__, *sys.argv[1:]])
    REPORT.unlink(missing_ok=True)
    async with open_site() as site, AsyncExitStack() as stack:
        kubelet = await stack.enter_async_context(Kubelet(site).running())
        control_plane = await install(site)
        stack.callback(save_logs, control_plane, kubelet)
        pods = await stack.enter_async_context(site.cluster.informer(Pod))
        services = await stack.enter_async_context(site.cluster.informer(Service))
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(for_each, pods, kubelet.run, lambda pod: None)
            balancer = LoadBalancer(site.cluster, pods)
            tasks.start_soon(for_each, services, balancer.run, lambda service: service.spec)
            status, failed = await run_suite(site.plane.kubeconfig, test)
            tasks.cancel_scope.cancel()
    print(f"The logs and the suite's report are in {BUILT}.")
    return status if test else summarise(failed) or status


async def install(site):
    """The control plane has only the rights that `informers manifests` gives it."""
    await site.kubectl("create", "-f", str(CRDS))
    printed = await anyio.run_process([sys.executable, "-m", "informers", *INSTALL.split()])
    rights = [each for each in yaml.safe_load_all(printed.stdout) if each["kind"] != "Deployment"]
    await site.apply(*rights)
    await site.kubectl("wait", "--for=condition=Established", "crd", "--all")
    await site.apply(manifests.gateway_class())
    program = await site.start_control_plane(kubeconfig=site.plane.kubeconfig_for(HOME, HOME))
    await site.until_leading(program)
    accepted = "--for=condition=Accepted", f"gatewayclass/{manifests.CLASS_NAME}"
    await site.kubectl("wait", *accepted)
    return program


async def run_suite(kubeconfig, test):
    """It takes the features from the GatewayClass. Returns its exit status, and what failed."""
    process = await asyncio.create_subprocess_exec(
        *("setpriv", "--pdeathsig", "KILL", SUITE, "-test.v", "-test.run=^TestConformance$"),
        *("-test.timeout=30m", "-test.parallel=3", f"--gateway-class={manifests.CLASS_NAME}"),
        *("--conformance-profiles=GATEWAY-HTTP", f"--report-output={REPORT}"),
        *("--organization=informers", "--project=informers", "--version=unreleased"),
        *("--url=https://informers.invalid", "--contact=none", "--cleanup-base-resources=false"),
        *([f"--run-test={test}"] if test else []),
        env={"KUBECONFIG": str(kubeconfig), "PATH": os.environ["PATH"]},
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
        limit=2**24,
    )
    failed = []
    with LOG.open("wb", buffering=0) as log:
        async for line in process.stdout:
            log.write(line)
            if found := re.match(rb" *--- (PASS|FAIL): TestConformance/(\w+) ", line):
                print(found[1].decode(), found[2].decode(), flush=True)
                failed += [found[2].decode()] if found[1] == b"FAIL" else []
    return await process.wait(), failed


def save_logs(control_plane, kubelet):
    (BUILT / "control-plane.log").write_bytes(control_plane.log.read_bytes())
    lines = (f"{pod}: ".encode() + line for pod, log in kubelet.logs.items() for _, line in log)
    (BUILT / "pods.log").write_bytes(b"".join(lines))


def summarise(failed):
    """Returns 0 only if enough tests ran, and none failed or was skipped."""
    if failed:  # the report counts a parallel test as passed before it has ended
        REPORT.unlink(missing_ok=True)
        print(f"These tests failed: {', '.join(failed)}")
        return 1
    if not REPORT.exists():
        print("The suite ended before it wrote its report.")
        return 1
    [profile] = yaml.safe_load(REPORT.read_text())["profiles"]
    good = True
    for level, fewest in (("core", CORE_TESTS), ("extended", FEWEST_EXTENDED_TESTS)):
        counts = profile[level]["statistics"]
        listed = ", ".join(f"{counts[k]} {k.lower()}" for k in ("Passed", "Failed", "Skipped"))
        print(f"Gateway API {VERSION}, {level}: {listed}")
        good &= counts["Passed"] >= fewest and not counts["Failed"] + counts["Skipped"]
    return 0 if good else 1


if __name__ == "__main__":
    main()
