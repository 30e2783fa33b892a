"""The image-change reconciler. It writes a DeploymentConfig's spec, and nothing else does."""

from informers import Context, Manager, Permission, replace

from .api import DeploymentConfig
from .caches import Caches
from .images import wanted_spec


def declare(manager: Manager, caches: Caches) -> None:
    async def reconcile(config: DeploymentConfig, ctx: Context) -> None:
        spec = wanted_spec(config, caches)
        if spec != config.spec:
            await ctx.cluster.patch(config, replace(config, spec=spec))

    manager.controller(
        "image-change",
        caches.configs,
        reconcile,
        workers=4,
        watches=caches.config_watches,
        permissions=[Permission(DeploymentConfig, "patch")],
    )
