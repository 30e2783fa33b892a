"""A small operator, for the tests of the commands that load one."""

from informers import Permission
from informers.api.core_v1 import ConfigMap, Pod
from tests.support import Widget, config_map


def setup(manager):
    manager.crd(Widget)

    async def reconcile(widget, ctx):
        ctx.log.info("size is %s\nforged line", widget.spec.size)
        await ctx.apply(config_map("", widget.metadata.name, size=str(widget.spec.size)))

    manager.controller(
        "shop",
        manager.informer(Widget),
        reconcile,
        owns=[manager.informer(ConfigMap)],
        condition="Ready",
        permissions=[Permission(Pod, "create", subresource="eviction")],
    )
