"""Load OpenShift's own manifests, which are not part of this project."""

import json
import re
from pathlib import Path

import yaml

DATA = Path(__file__).parents[3] / "shared" / "data" / "openshift"
_APIS = {
    "DeploymentConfig": "apps.openshift.io/v1",
    "ImageStream": "image.openshift.io/v1",
    "ReplicationController": "v1",
}


def files():
    return sorted(path for path in DATA.glob("*/*") if path.suffix in (".json", ".yaml"))


def load(path, **parameters):
    """Unwrap Lists and Templates, keep our kinds, and give legacy objects today's apiVersion."""
    text = path.read_text(encoding="utf-8")
    document = json.loads(text) if path.suffix == ".json" else yaml.safe_load(text)
    values = {each["name"]: each.get("value", "") for each in document.get("parameters", ())}
    text = json.dumps(document, default=lambda moment: moment.strftime("%Y-%m-%dT%H:%M:%SZ"))
    values |= parameters
    document = json.loads(re.sub(r"\$\{(\w+)\}", lambda match: values.get(match[1], ""), text))
    objects = document.get("objects") or document.get("items") or [document]
    return [
        {**each, "apiVersion": _APIS[each["kind"]]} for each in objects if each["kind"] in _APIS
    ]
