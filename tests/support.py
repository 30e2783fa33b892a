"""Small things that many tests need."""

import asyncio
import inspect
from collections.abc import Mapping, Sequence

from informers import Manager, ObjectMeta, Resource, ResourceStatus, Struct
from informers.api.core_v1 import ConfigMap


async def eventually(check, timeout=45):
    """Wait until `check`, sync or async, returns something true, and return that."""
    try:
        async with asyncio.timeout(timeout):
            while True:
                found = check()
                if found := (await found if inspect.isawaitable(found) else found):
                    return found
                await asyncio.sleep(0.02)
    except TimeoutError:
        raise AssertionError(f"never true: {inspect.getsource(check).strip()}") from None


def config_map(namespace, name, labels=None, **data):
    return ConfigMap(metadata=ObjectMeta(namespace=namespace, name=name, labels=labels), data=data)


class WidgetSpec(Struct):
    size: int = 1
    parts: Sequence[str] = ()
    settings: Mapping[str, str] = {}


class WidgetStatus(ResourceStatus):
    size: int = 0
    note: str = ""


class Widget(Resource, api="tests.example.com/v1"):
    spec: WidgetSpec = WidgetSpec()
    status: WidgetStatus = WidgetStatus()


def widget(namespace, name="w", **spec):
    return Widget(metadata=ObjectMeta(namespace=namespace, name=name), spec=WidgetSpec(**spec))


async def install(cluster, *classes):
    manager = Manager(cluster, install_crds=True)
    for cls in classes:
        manager.crd(cls)
    async with manager:
        pass
