"""`make bench-admission`: prints the table of docs/webhooks.md."""

import json
import os
import platform
import re
import socket
import ssl
import sys
import tempfile
from collections import defaultdict
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import median

import click

from benchmarks import peers
from benchmarks.admission.load import PATHS, Sample, connect, measure, review_of
from benchmarks.process import ROOT, SAMPLE_POD, Failed, Process, start
from informers import InformersError
from informers.testing import ControlPlane
from informers.webhooks.certificates import Material, renewed

PAGE = ROOT / "docs/webhooks.md"
_FIGURES = re.compile(r"(<!-- figures: [^\n]*-->\n).*(<!-- end of figures -->)", re.DOTALL)
OURS = "informers"
GO_THREADS = {"controller-runtime": "", "controller-runtime, one thread": "1"}
AT_ONCE = (1, 8)
Samples = dict[tuple[str, int], dict[str, list[Sample]]]


def start_subject(stack: ExitStack, name: str, certs: str, kubeconfig: Path) -> tuple[Process, int]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command: list[str | Path] = [peers.GO_PEER, "admission"]
    environment = {"WEBHOOK_PORT": str(port), "WEBHOOK_CERTS": certs}
    if name == OURS:
        command = [sys.executable, "-m", "informers", "run", "benchmarks.admission.subject:setup"]
        command += [f"--webhook-listen=127.0.0.1:{port}", f"--webhook-certs={certs}"]
        command += [f"--kubeconfig={kubeconfig}"]
    else:
        environment["GOMAXPROCS"] = GO_THREADS[name]
    return stack.enter_context(start(command, 60, environment)), port


def run(kubeconfig: Path, body: bytes, names: list[str], rounds: int, reviews: int) -> Samples:
    samples: Samples = defaultdict(lambda: defaultdict(list))
    with ExitStack() as stack:
        certs = stack.enter_context(tempfile.TemporaryDirectory())
        for file, content in renewed(Material(), Material(), ["127.0.0.1"], ()).files().items():
            Path(certs, file).write_bytes(content)
        tls = ssl.create_default_context(cafile=Path(certs, "ca.crt"))
        subjects = {}
        for name in names:
            process, port = start_subject(stack, name, certs, kubeconfig)
            links = [stack.enter_context(closing(connect(port, tls))) for _ in range(max(AT_ONCE))]
            subjects[name] = process, links
            for role in PATHS:  # This warms it up.
                measure(process, links, role, body, max(reviews // 4, len(links)))
        for _ in range(rounds):
            for role, at_once in ((role, count) for role in PATHS for count in AT_ONCE):
                for name, (process, links) in subjects.items():
                    sample = measure(process, links[:at_once], role, body, reviews)
                    samples[role, at_once][name].append(sample)
    return samples


def table(samples: Samples) -> list[str]:
    lines = ["| Review | At once | Server | Median latency | 99th percentile | CPU per review |"]
    lines.append("|---|---|---|---|---|---|")
    missed = []
    for (role, at_once), by_name in samples.items():
        medians = {
            name: Sample(*map(median, zip(*found, strict=True))) for name, found in by_name.items()
        }
        for name, sample in medians.items():
            cells = " | ".join(f"{seconds * 1e6:,.0f} µs" for seconds in sample)
            lines.append(f"| {role} | {at_once} | {name} | {cells} |")
        for what, ours, *theirs in zip(Sample._fields, *medians.values(), strict=True):
            if ours > min(theirs, default=ours):
                missed.append(f"{what} of {role} with {at_once} at once")
    verdict = f"missed for {'; '.join(missed)}" if missed else "met in every row"
    return [*lines, "", f"The target is to be no worse than either Go setting. It is {verdict}."]


@click.command()
@click.option(
    "--pod",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    default=SAMPLE_POD,
    help="The Pod to review, as JSON.",
)
@click.option("--rounds", type=click.IntRange(1), default=5, show_default=True)
@click.option("--reviews", type=click.IntRange(8), default=1000, show_default=True)
@click.option("--write", is_flag=True, help="Also put the table in docs/webhooks.md.")
def main(pod: Path, rounds: int, reviews: int, write: bool) -> None:
    load, body = os.getloadavg()[0], review_of(json.loads(pod.read_bytes()))
    try:
        peers.build_go_peer()
        with ControlPlane(controller_manager=False) as plane:
            samples = run(plane.kubeconfig, body, [OURS, *GO_THREADS], rounds, reviews)
    except (Failed, InformersError) as error:
        raise click.ClickException(str(error)) from None
    setting = (
        f"Reviews of {len(body) / 1000:.1f} kB; the medians of {rounds} rounds of {reviews:,}. "
        f"Python {platform.python_version()} on {os.cpu_count()} {platform.machine()} cores,\n"
        f"with a load average of {load:.1f} before the run."
    )
    text = "\n".join([*table(samples), setting, ""])
    click.echo(text, nl=False)
    if write:
        PAGE.write_text(_FIGURES.sub(lambda found: found[1] + text + found[2], PAGE.read_text()))


if __name__ == "__main__":
    main()
