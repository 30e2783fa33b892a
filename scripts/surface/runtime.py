"""What a running process serves, reads from its environment, and names on stored objects."""

import re
from collections.abc import Iterator
from functools import cache

from informers_examples.deployments import names
from informers_examples.gateway import protocol
from informers_examples.gateway.agent.metrics import Metrics

from . import ROOT, commands, manual

_GATEWAY_AGENT = "examples/informers_examples/gateway/agent"
_PUT_TOGETHER = {  # variables whose names no string holds whole
    r'f"KUBERNETES_SERVICE_\{': ("KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT"),
    r'\}_PROXY"': ("HTTP_PROXY", "HTTPS_PROXY"),
}


def metrics() -> Iterator[str]:
    for server, found in ("manager", manual.manager_metrics()), ("gateway agent", _agent_metrics()):
        for name, (kind, labels) in found.items():
            yield f"{server}: {name} is a {kind}"
            yield from (f"{server}: {name} has the label {label}" for label in labels)
    for name, (_, labels) in manual.manager_metrics(named_cluster=True).items():
        if "cluster" in labels:
            yield f"manager: {name} has the label cluster, if the cluster has a name"


def routes() -> Iterator[str]:
    yield from (f"manager: GET {path}" for path in manual.manager_routes())
    for path in re.findall(r'web\.get\(\s*"(/.*?)"', _sources(_GATEWAY_AGENT)):
        yield f"gateway agent: GET {path}"
    yield f"gateway control plane: GET {protocol.PATH}"


def environment() -> Iterator[str]:
    text = _sources("informers", "examples")
    yield from set(re.findall(r'(?:environ\.get\(|environ\[|getenv\()"(\w+)"', text)) - {"PATH"}
    for pattern, variables in _PUT_TOGETHER.items():
        yield from variables if re.search(pattern, text) else ()
    for context in commands.commands():
        for given in filter(None, (each.envvar for each in context.command.params)):
            yield from [given] if isinstance(given, str) else given


def stored_names() -> Iterator[str]:
    """Labels, annotations, finalizers and controller names. One that ends in / is a prefix."""
    yield from re.findall(r'"(\w+\.informers/[-.\w]*)"', _sources("informers", "examples"))
    yield from (value for name, value in vars(names).items() if name.isupper())


def _agent_metrics() -> dict[str, tuple[str, set[str]]]:
    return {
        family.name + "_total" * (family.type == "counter"): (
            family.type,
            {label for sample in family.samples for label in sample.labels},
        )
        for family in Metrics().collect()
    }


@cache
def _sources(*directories: str) -> str:
    paths = (path for each in directories for path in (ROOT / each).rglob("*.py"))
    return "\n".join(path.read_text(encoding="utf-8") for path in paths)
