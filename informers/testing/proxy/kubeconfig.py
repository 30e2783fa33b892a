"""Point a kubeconfig at the proxy."""

from pathlib import Path
from typing import Any

import yaml

from informers.errors import ConfigError


def rerouted(kubeconfig: Path, upstream_url: str, proxy_url: str) -> dict[str, Any]:
    """The contents of `kubeconfig`, with the proxy in place of the API server."""
    try:
        config: dict[str, Any] = yaml.safe_load(kubeconfig.read_bytes())
        clusters = [entry["cluster"] for entry in config["clusters"]]
        users = [dict(entry["user"]) for entry in config["users"]]
        elsewhere = [c for c in clusters if c["server"].rstrip("/") != upstream_url]
    except OSError as error:
        raise ConfigError(f"cannot read {kubeconfig}: {error.strerror}") from None
    except (yaml.YAMLError, LookupError, TypeError, ValueError, AttributeError):
        raise ConfigError(f"{kubeconfig} is not a kubeconfig") from None  # the cause may quote it
    if elsewhere or not clusters:
        raise ConfigError(f"{kubeconfig} must name only this control plane, {upstream_url}")
    if any(key.startswith("client-certificate") for user in users for key in user):
        raise ConfigError(f"{kubeconfig} has a client certificate; only a token can pass a proxy")
    for cluster in clusters:
        cluster["server"] = proxy_url
        _anchor(cluster, "certificate-authority", kubeconfig)
    for entry in config["users"]:
        _anchor(entry["user"], "tokenFile", kubeconfig)
    return config


def _anchor(section: dict[str, Any], key: str, kubeconfig: Path) -> None:
    """The copy lives elsewhere, so a relative path would break."""
    if section.get(key):
        section[key] = str(kubeconfig.absolute().parent / section[key])
