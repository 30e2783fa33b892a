import base64

from informers import ObjectMeta
from informers.api.core_v1 import ConfigMap, Secret


async def nothing(obj, ctx):
    pass


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def login(password="ours", name="login", **metadata):
    return Secret(metadata=ObjectMeta(name=name, **metadata), data={"password": encoded(password)})


def parent_of(manager, child, reconcile, *, owner=ConfigMap, children=(), **options):
    """The owners are built in by default, as the garbage collector is slow to learn of a CRD."""
    owns = [manager.informer(child, **dict(children))]
    return manager.controller("parent", manager.informer(owner), reconcile, owns=owns, **options)


def applying(*children, **options):
    async def reconcile(owner, ctx):
        for child in children:
            await ctx.apply(child(owner) if callable(child) else child, **options)

    return reconcile


async def run_once(manager):
    async with manager:
        await manager.settle()
