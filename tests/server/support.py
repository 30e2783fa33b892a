import contextlib
import json

from aiohttp import web

from informers import connect
from tests.deployments.registries import serving

RBAC = "rbac.authorization.k8s.io"


def manifest(api, kind, name, namespace=None, **fields):
    metadata = {"name": name, **({"namespace": namespace} if namespace else {})}
    return {"apiVersion": api, "kind": kind, "metadata": metadata, **fields}


async def grant(cluster, namespace, account, *rules):
    role = {"apiGroup": RBAC, "kind": "Role", "name": account}
    subject = {"kind": "ServiceAccount", "name": account, "namespace": namespace}
    await cluster.create(manifest(f"{RBAC}/v1", "Role", account, namespace, rules=rules))
    binding = manifest(f"{RBAC}/v1", "RoleBinding", account, namespace)
    await cluster.create(binding | {"roleRef": role, "subjects": [subject]})


def listing(*items, headers=None):
    return web.json_response({"metadata": {}, "items": items}, headers=headers)


@contextlib.asynccontextmanager
async def answered_by(handle, folder, **options):
    """Yields a cluster whose every request goes to `handle`, and the requests so far."""
    async with serving(handle) as (host, requests):
        config = {
            "clusters": [{"name": "c", "cluster": {"server": f"http://{host}"}}],
            "contexts": [{"name": "c", "context": {"cluster": "c"}}],
            "current-context": "c",
        }
        (folder / "kubeconfig").write_text(json.dumps(config))
        async with connect(folder / "kubeconfig", **options) as cluster:
            yield cluster, requests
