"""The image-change reconciler. It alone writes a DeploymentConfig's spec and metadata."""

from informers import Context, Manager, Permission, replace

from .api import DeploymentConfig
from .caches import Caches
from .images import wanted_spec
from .origins import lacks_origin, with_found_origin


def declare(manager: Manager, caches: Caches) -> None:
    async def reconcile(config: DeploymentConfig, ctx: Context) -> None:
        wanted = config
        if lacks_origin(config):
            wanted = await with_found_origin(config, caches.history(config), ctx.cluster)
        wanted = replace(wanted, spec=wanted_spec(wanted, caches))
        if wanted != config:
            await ctx.cluster.patch(config, wanted)

    manager.controller(
        "image-change",
        caches.configs,
        reconcile,
        workers=4,
        watches=caches.config_watches,
        permissions=[Permission(DeploymentConfig, "get", "patch")],
    )
