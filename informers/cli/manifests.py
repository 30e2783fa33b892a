"""`informers manifests`: what to apply so that a cluster runs your controllers."""

import contextlib
import re
import sys
from collections.abc import Sequence
from typing import Any

import click

from informers.cli.loading import load_setup
from informers.cli.options import selected_namespaces
from informers.cli.run import run
from informers.errors import InformersError, UsageError
from informers.install.manifests import PORT, access, deployment
from informers.manager.manager import Manager
from informers.objects import is_dns_label
from informers.schema.yaml_text import dump_documents

_FLAGS_THAT_AFFECT_RBAC = ("namespace", "namespace_selector", "lease", "shards")


@click.command()
@click.argument("setup", metavar="MODULE:setup")
@click.argument("run_flags", metavar="[-- RUN_FLAGS]", nargs=-1)
@click.option("--image", help="Also print a Deployment of this image, which holds your module.")
@click.option("--name", help="For the account, roles and Deployment; by default the module's.")
@click.option("-n", "--namespace", metavar="NAME", help="Work only in this namespace.")
@click.option("--namespace-selector", metavar="LABELS", help="Or only in those with these labels.")
@click.option("--install-in", metavar="NAMESPACE", help="Where it runs; by default -n, or default.")
@click.option("--lease", metavar="NAME", help="The Lease to use; with --image, --name by default.")
@click.option(
    "--shards", type=click.IntRange(1), metavar="N", help="Divide the keys into N shards."
)
@click.option("--replicas", type=click.IntRange(0), default=2, show_default=True)
def manifests(
    setup: str,
    run_flags: tuple[str, ...],
    image: str | None,
    name: str | None,
    namespace: str | None,
    namespace_selector: str | None,
    install_in: str | None,
    lease: str | None,
    shards: int | None,
    replicas: int,
) -> None:
    """Print the CRDs, the least RBAC and, given an image, a Deployment. Contacts no cluster.

    Flags after -- go to the Deployment's `informers run`: -- --qps 50
    """
    try:
        if run_flags and not image:
            raise UsageError("flags after -- are for the Deployment, so give --image too")
        given = _parse_run_flags(setup, run_flags)
        name = _label("--name", name or _name_for(setup))
        home = _label("the namespace", install_in or namespace or "default")
        lease = lease or (name if image or shards else None)
        lease = lease if lease is None or "/" in lease else f"{home}/{lease}"
        selector = selected_namespaces(namespace_selector, namespace)
        manager = Manager(
            namespace=namespace,
            namespaces=selector,
            lease=lease,
            shards=shards,
            grace_period=given["grace_period"],
            lease_duration=given["lease_duration"],
        )
        with contextlib.redirect_stdout(sys.stderr):  # a stray print would end up in kubectl
            load_setup(setup)(manager)
        plan = manager.plan
        documents = [*plan.crds.values(), *access(plan, name, home)]
    except InformersError as error:
        raise click.ClickException(str(error)) from None
    if image:
        flags = {"--namespace": namespace, "--lease": lease, "--shards": shards}
        flags["--namespace-selector"] = namespace_selector
        arguments = [setup, *(f"{flag}={value}" for flag, value in flags.items() if value)]
        arguments += run_flags
        documents.append(deployment(name, home, image, arguments, replicas, given["grace_period"]))
    click.echo(dump_documents(documents), nl=False)


def _parse_run_flags(setup: str, flags: Sequence[str]) -> dict[str, Any]:
    """Parse flags as `informers run` will, so that a mistake shows before a Pod crashes."""
    if "--" in flags:
        raise UsageError("give -- only once")
    given = run.make_context("informers run", [setup, *flags]).params
    if given["listen"] is not None:
        raise UsageError(f"leave out --listen: the Deployment's probes need port {PORT}")
    if given["all_namespaces"]:
        raise UsageError("leave out -A: without -n, it works in all namespaces")
    for name in _FLAGS_THAT_AFFECT_RBAC:
        if given[name] is not None:
            raise UsageError(f"the roles depend on --{name.replace('_', '-')}: give it before --")
    return given


def _name_for(setup: str) -> str:
    module = setup.partition(":")[0].removesuffix(".py").rpartition("/")[2]
    return re.sub(r"[^a-z0-9]+", "-", module.lower())[-63:].strip("-")


def _label(what: str, text: str) -> str:
    if not is_dns_label(text):
        raise UsageError(f"{what} is {text!r}: use up to 63 lower-case letters, digits and '-'")
    return text
