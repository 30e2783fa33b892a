"""The flags of `informers manifests` that add to the Pod."""

import functools
import posixpath
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import click

from informers.errors import UsageError
from informers.install.manifests import DEFAULT_REQUESTS, PodExtras
from informers.install.rbac import Manifest
from informers.objects import Quantity

_LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_VOLUMES = {
    "secret": ("secret", "secretName"),
    "configmap": ("configMap", "name"),
    "pvc": ("persistentVolumeClaim", "claimName"),
}
_ENV_SOURCES = {"secret": "secretRef", "configmap": "configMapRef"}
_OPTIONS = {
    "--env": ("NAME=VALUE", "Set a variable. Repeatable, as are the next four."),
    "--env-from": ("SOURCE", "Set the variables in secret/NAME or configmap/NAME."),
    "--requests": ("NAME=AMOUNT,...", "By default cpu=100m,memory=128Mi."),
    "--limits": ("NAME=AMOUNT,...", "Such as memory=512Mi; by default none."),
    "--volume": ("PATH=SOURCE", "Mount secret/NAME, configmap/NAME, pvc/NAME or emptydir."),
}


@dataclass(frozen=True)
class PodOptions:
    env: Sequence[str]
    env_from: Sequence[str]
    requests: Sequence[str]
    limits: Sequence[str]
    volume: Sequence[str]
    run_as_user: int | None

    def first_flag(self) -> str | None:
        """One that was given, if any was."""
        given = (each.name for each in fields(self) if getattr(self, each.name))
        return next((f"--{name.replace('_', '-')}" for name in given), None)

    def variables(self) -> dict[str, str]:
        pairs = [text.partition("=") for text in self.env]
        if not all(
            equals and re.fullmatch(r"[A-Za-z_][-.\w]*", n, re.ASCII) for n, equals, _ in pairs
        ):
            raise UsageError("write --env NAME=VALUE")  # the text may hold a value
        return {name: value for name, _, value in pairs}

    def extras(self, secret_variables: Sequence[Manifest]) -> PodExtras:
        # Kubernetes would expand $(NAME) in a value.
        env = [{"name": n, "value": v.replace("$", "$$")} for n, v in self.variables().items()]
        sources = (_source("--env-from", text, _ENV_SOURCES) for text in self.env_from)
        volumes, mounts = _volumes(self.volume)
        return PodExtras(
            env=[*env, *secret_variables],
            env_from=[{_ENV_SOURCES[kind]: {"name": name}} for kind, name in sources],
            resources=_resources(
                _amounts("--requests", self.requests), _amounts("--limits", self.limits)
            ),
            volumes=volumes,
            mounts=mounts,
            user=self.run_as_user,
        )


def pod_options(function: Callable[..., None]) -> Callable[..., None]:
    """Add the flags to a click command, which gets them as `pod: PodOptions`."""

    @functools.wraps(function)
    def command(**options: Any) -> None:
        pod = PodOptions(**{each.name: options.pop(each.name) for each in fields(PodOptions)})
        function(pod=pod, **options)

    click.option(
        "--run-as-user",
        metavar="UID",
        type=click.IntRange(1, 2**31 - 1),
        help="For an image without a numeric USER. Leave it out on OpenShift.",
    )(command)
    for flag, (metavar, text) in reversed(_OPTIONS.items()):
        click.option(flag, metavar=metavar, multiple=True, help=text)(command)
    return command


def object_name(what: str, text: str) -> str:
    if len(text) > 253 or not re.fullmatch(rf"{_LABEL}(\.{_LABEL})*", text):
        raise UsageError(f"{what}: {text!r} is not the name of an object")
    return text


def _source(flag: str, text: str, kinds: Mapping[str, object], other: str = "") -> tuple[str, str]:
    kind, _, name = text.partition("/")
    if kind.lower() not in kinds:
        choices = ", ".join(f"{each}/NAME" for each in kinds) + other
        raise UsageError(f"{flag}: {text!r} is none of {choices}")
    return kind.lower(), object_name(flag, name)


def _volumes(texts: Sequence[str]) -> tuple[list[Manifest], list[Manifest]]:
    volumes: list[Manifest] = []
    mounts: list[Manifest] = []
    for number, text in enumerate(texts, 1):
        path, _, source = text.rpartition("=")
        path, name = posixpath.normpath(path), f"extra-{number}"
        if not path.startswith("/") or not path.strip("/") or ":" in path:
            raise UsageError(f"--volume {text!r}: write PATH=SOURCE, such as /tmp=emptydir")
        if any(each["mountPath"] == path for each in mounts):
            raise UsageError(f"--volume names {path} twice")
        if source.lower() == "emptydir":
            volumes.append({"name": name, "emptyDir": {}})
        else:
            kind, which = _source("--volume", source, _VOLUMES, ", emptydir")
            volumes.append({"name": name, _VOLUMES[kind][0]: {_VOLUMES[kind][1]: which}})
        mounts.append({"name": name, "mountPath": path})
    return volumes, mounts


def _amounts(flag: str, texts: Sequence[str]) -> dict[str, Quantity]:
    found = {}
    for pair in (pair for text in texts for pair in text.split(",")):
        name, _, amount = pair.strip().partition("=")
        if not re.fullmatch(r"cpu|memory|ephemeral-storage|hugepages-\w+|[-.\w]+/[-.\w]+", name):
            raise UsageError(f"{flag}: {name!r} is no resource; write cpu=500m,memory=1Gi")
        try:
            found[name] = Quantity(amount)
        except ValueError as error:
            raise UsageError(f"{flag} {name}: {error}") from None
        if found[name] < 0:
            raise UsageError(f"{flag} {name}: {amount} is below zero")
    return found


def _resources(requests: dict[str, Quantity], limits: dict[str, Quantity]) -> Manifest:
    for name, amount in requests.items():
        if amount > limits.get(name, amount):
            raise UsageError(f"the request of {amount} {name} is above its limit of {limits[name]}")
    defaults = {name: Quantity(text) for name, text in DEFAULT_REQUESTS.items()}
    requests = {
        name: min(each, limits.get(name, each)) for name, each in defaults.items()
    } | requests
    return {
        side: {name: str(amount) for name, amount in amounts.items()}
        for side, amounts in (("requests", requests), ("limits", limits))
        if amounts
    }
