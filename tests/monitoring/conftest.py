import asyncio
import shutil
from itertools import count

import pytest

from informers import Key, Manager, connect
from informers.api.core_v1 import ConfigMap
from tests.support import config_map, eventually
from tests.writes.support import nothing


@pytest.fixture
def promtool():
    if not (shutil.which("promtool") and shutil.which("prometheus")):
        pytest.skip("needs Prometheus")

    async def run(*arguments, stdin=b""):
        pipe = asyncio.subprocess.PIPE
        child = await asyncio.create_subprocess_exec(
            "promtool", *arguments, stdin=pipe, stdout=pipe, stderr=asyncio.subprocess.STDOUT
        )
        output, _ = await child.communicate(stdin)
        assert child.returncode == 0, output.decode()

    return run


@pytest.fixture
def cluster_name():
    return ""


@pytest.fixture
async def busy_manager(cluster, cluster_name, fault_proxy, namespace):
    """A running manager that has had cause to export every metric, and keeps working."""
    numbers = count()

    async def reconcile(key, ctx):
        await ctx.cluster.apply(
            config_map(namespace, "out", number=str(next(numbers))), field_manager="test"
        )
        ctx.requeue_after(0.1)

    async def allow(request):
        pass

    def has_retried():
        families = manager.registry.collect()
        return "rest_client_request_retries" in {family.name for family in families}

    await cluster.create(config_map(namespace, "in", labels={"role": "in"}))
    lease = f"{namespace}/lock"
    proxied = connect(fault_proxy.kubeconfig, name=cluster_name)
    webhooks = {"install_crds": True, "webhook_listen": "127.0.0.1:0"}
    options = {"listen": "127.0.0.1:0", "lease": lease, "shards": 2, **webhooks}
    manager = Manager(proxied, namespace=namespace, **options)
    manager.validator(ConfigMap, allow)
    manager.key_controller("shop", reconcile, source=manager.informer(ConfigMap, labels="role=in"))
    manager.daemon("idle", manager.informer(ConfigMap, labels="role=in"), nothing)
    manager.informer(ConfigMap, namespaces=[namespace], labels="role=none")
    async with manager:
        fault_proxy.throttle(0, times=1, verb="get", resource="configmaps")
        await proxied.get(ConfigMap, Key(namespace, "in"))
        await eventually(lambda: has_retried() and next(numbers) > 2)
        yield manager
