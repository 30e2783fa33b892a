"""`informers types`: classes for custom resources."""

import os
from pathlib import Path
from typing import Any

import click

from informers.cli.commands import async_command
from informers.cli.options import ClusterOptions, cluster_options
from informers.client.errors import NotFound
from informers.cluster import Cluster
from informers.errors import ConfigError
from informers.objects import Unstructured, resource_type, to_dict
from informers.objects.builtin_kinds import BUILTIN_KINDS
from informers.schema.custom_types import source_for
from informers.schema.documents import read_documents

_CRD = "CustomResourceDefinition"
_SUFFIXES = (".yaml", ".yml", ".json")


@click.command()
@click.argument("sources", metavar="RESOURCE_OR_FILE...", nargs=-1, required=True)
@click.option("--api-version", metavar="VERSION", help="Such as v1beta1. Default: the stored one.")
@cluster_options
@async_command
async def types(sources: tuple[str, ...], api_version: str | None, target: ClusterOptions) -> None:
    """Print Python classes for CustomResourceDefinitions.

    Each argument is a YAML or JSON file, a folder of them, - for standard input, or a resource
    of the cluster, such as httproutes.
    """
    crds = [crd for source in sources if _is_file(source) for crd in _read_crds(source)]
    if resources := [source for source in sources if not _is_file(source)]:
        async with target.connect() as cluster:
            crds += [await _fetch_crd(cluster, resource) for resource in resources]
    distinct = [crd for index, crd in enumerate(crds) if crd not in crds[:index]]
    version = api_version.rpartition("/")[2] if api_version else None
    click.echo(source_for(distinct, version), nl=False)


def _is_file(source: str) -> bool:
    """A mistyped file name must be reported as one, not looked up in a cluster."""
    looks_like_one = source == "-" or os.sep in source or source.lower().endswith(_SUFFIXES)
    return looks_like_one or os.path.exists(source)


def _read_crds(source: str) -> list[dict[str, Any]]:
    files = [source]
    if os.path.isdir(source):
        entries = sorted(Path(source).glob("[!.]*"))
        files = [str(entry) for entry in entries if entry.suffix.lower() in _SUFFIXES]
    crds = [each for file in files for each in read_documents(file) if each.get("kind") == _CRD]
    if not crds:
        raise ConfigError(f"{'standard input' if source == '-' else source} holds no {_CRD}")
    return crds


async def _fetch_crd(cluster: Cluster, resource: str) -> dict[str, Any]:
    about = resource_type(await cluster.discover(resource))
    if (about.api, about.kind) in BUILTIN_KINDS:
        module = f"{about.group.partition('.')[0] or 'core'}_{about.version}"
        raise ConfigError(
            f"{about} is built in: write `from informers.api.{module} import {about.kind}`"
        )
    try:
        crd = await cluster.get(Unstructured.of("apiextensions.k8s.io/v1", _CRD), str(about))
    except NotFound:
        raise ConfigError(
            f"{about} is served without a CRD: declare a Resource class for it, or use Unstructured"
        ) from None
    return to_dict(crd)
