"""`informers manifests`: what to apply so that a cluster runs your controllers."""

import contextlib
import re
import sys
from collections.abc import Sequence
from pathlib import Path

import click
from click.core import ParameterSource

from informers.cli import pod_settings
from informers.cli.files import write_folder
from informers.cli.hiding import hiding_secrets
from informers.cli.options import selected_namespaces
from informers.cli.pod_options import PodOptions, object_name, pod_options
from informers.cli.run import RunParser, run
from informers.cli.setups import Setup, flags_of
from informers.errors import InformersError, UsageError
from informers.install.helm import Chart
from informers.install.manifests import PORT, access, deployment
from informers.install.webhook_manifests import with_webhooks
from informers.manager.manager import Manager
from informers.objects import is_dns_label
from informers.schema.yaml_text import dump_documents

_FLAGS_THAT_AFFECT_RBAC = ("namespace", "namespace_selector", "lease", "shards")
_CLAIM_NOTE = (
    "Note: outside OpenShift, only root may be able to write to the claim. "
    "--run-as-user UID also makes it writable for that user."
)
_RUN = RunParser("run", params=run.params)


@click.command(cls=pod_settings.CarryingCommand)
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
@click.option(
    "--settings-secret", metavar="NAME", help="Holds the secret settings; by default NAME-settings."
)
@click.option(
    "--helm",
    metavar="DIR",
    type=click.Path(path_type=Path),
    help="Write a Helm chart into this new folder, and print nothing.",
)
@pod_options
def manifests(
    setup: Setup,
    run_flags: tuple[str, ...],
    image: str | None,
    name: str | None,
    namespace: str | None,
    namespace_selector: str | None,
    install_in: str | None,
    lease: str | None,
    shards: int | None,
    replicas: int,
    settings_secret: str | None,
    helm: Path | None,
    pod: PodOptions,
) -> None:
    """Print the CRDs, the least RBAC and, given an image, a Deployment. Contacts no cluster.

    Flags after -- go to the Deployment's `informers run`: -- --qps 50

    So do the flags of your settings, which may also come before --.
    """
    try:
        name = _label("--name", name or _name_for(setup.module_name))
        secret = object_name("--settings-secret", settings_secret or f"{name}-settings")
        if not image and (flag := "--helm" if helm else pod.first_flag()):
            raise UsageError(f"{flag} is for the Deployment, so give --image too")
        extras = pod.extras(pod_settings.secret_variables(setup.target, secret))
        chart = Chart()
        anywhere = chart.release_namespace if helm else "default"
        home = _label("the namespace", install_in or namespace or anywhere)
        lease = lease or (name if image or shards else None)
        lease = lease if lease is None or "/" in lease else f"{home}/{lease}"
        selector = selected_namespaces(namespace_selector, namespace)
        with (
            contextlib.redirect_stdout(sys.stderr),  # a stray print would end up in kubectl
            pod_settings.environment_of_the_pod(setup.target, pod.variables()),
            _parse_run_flags(setup.reference, run_flags, image) as parsed,
            hiding_secrets(parsed),
        ):
            pod_settings.refuse_secret_flags(setup.target, parsed, secret)
            given = parsed.params
            manager = Manager(
                namespace=namespace,
                namespaces=selector,
                lease=lease,
                shards=shards,
                grace_period=given["grace_period"],
                lease_duration=given["lease_duration"],
                webhook_url=given["webhook_url"],
                webhook_certs=given["webhook_certs"],
                webhook_service=f"{home}/{name}",
            )
            _RUN.setup_of(parsed)(manager)
        plan = manager.plan
        documents = [*plan.crds.values(), *access(plan, name, home)]
    except InformersError as error:
        raise click.ClickException(str(error)) from None
    if image:
        flags = {"--namespace": namespace, "--lease": lease, "--shards": shards}
        flags["--namespace-selector"] = namespace_selector
        arguments = [
            setup.reference,
            *(f"{flag}={value}" for flag, value in flags.items() if value),
        ]
        arguments += run_flags
        grace = given["grace_period"]
        documents.append(deployment(name, home, image, arguments, replicas, grace, extras))
        if extras.has_claim and extras.user is None:
            click.echo(_CLAIM_NOTE, err=True)
    documents = with_webhooks(plan, documents)
    if helm is None:
        click.echo(dump_documents(documents), nl=False)
        return
    try:
        write_folder(helm, chart.files(name, documents))
    except InformersError as error:
        raise click.ClickException(str(error)) from None


def _parse_run_flags(setup: str, flags: Sequence[str], image: str | None) -> click.Context:
    """Parse flags as `informers run` will, so that a mistake shows before a Pod crashes."""
    if "--" in flags:
        raise UsageError("give -- only once")
    parsed = _RUN.make_context("informers run", [setup, *flags])
    given = parsed.params
    sources = (parsed.get_parameter_source(str(each.name)) for each in run.params if flags_of(each))
    if not image and ParameterSource.COMMANDLINE in sources:
        raise UsageError("flags after -- are for the Deployment, so give --image too")
    if given["listen"] is not None:
        raise UsageError(f"leave out --listen: the Deployment's probes need port {PORT}")
    if given["reload"]:
        raise UsageError("leave out --reload: the files in an image never change")
    if given["webhook_listen"] or given["webhook_service"]:
        raise UsageError("leave out --webhook-listen and --webhook-service: the Service sets both")
    if given["all_namespaces"]:
        raise UsageError("leave out -A: without -n, it works in all namespaces")
    for name in _FLAGS_THAT_AFFECT_RBAC:
        if given[name] is not None:
            raise UsageError(f"the roles depend on --{name.replace('_', '-')}: give it before --")
    return parsed


def _name_for(module: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", module.lower())[-63:].strip("-")


def _label(what: str, text: str) -> str:
    if not is_dns_label(text):
        raise UsageError(f"{what} is {text!r}: use up to 63 lower-case letters, digits and '-'")
    return text
