"""Plain requests to the real server, so that these tests do not depend on our client."""

import json
import time

from informers.objects import resource_type, to_dict
from informers.testing import ControlPlaneError

CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"


def request(plane, method, path, body=None):
    return json.loads(plane._admin.request(method, path, body))


def collection(cls, namespace):
    about = resource_type(cls)
    root = f"/apis/{about.api}" if about.group else f"/api/{about.api}"
    return root + (f"/namespaces/{namespace}" if about.namespaced else "") + f"/{about.plural}"


def create(plane, namespace, obj):
    return request(plane, "POST", collection(type(obj), namespace), to_dict(obj))


def install(plane, crd):
    request(plane, "POST", f"{CRDS}?fieldValidation=Strict", crd)
    spec = crd["spec"]
    served = f"/apis/{spec['group']}/{spec['versions'][0]['name']}/{spec['names']['plural']}"
    eventually(lambda: request(plane, "GET", served))


def eventually(attempt):
    deadline = time.monotonic() + 60
    while True:
        try:
            return attempt()
        except ControlPlaneError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.05)


def without_noise(value):
    """JSON as it survives a round trip: no nulls and no managedFields."""
    if isinstance(value, list):
        return [without_noise(item) for item in value]
    if isinstance(value, dict):
        kept = {k: v for k, v in value.items() if v is not None and k != "managedFields"}
        return {key: without_noise(item) for key, item in kept.items()}
    return value
