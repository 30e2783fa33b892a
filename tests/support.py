"""Small things that many tests need."""

import asyncio
import gc
import inspect
import json
from collections.abc import Mapping, Sequence
from importlib.metadata import entry_points

import aiohttp
import yaml
from click.testing import CliRunner

from informers import Key, Manager, ObjectMeta, Resource, ResourceStatus, Struct
from informers.api.core_v1 import ConfigMap

main = entry_points(group="console_scripts")["informers"].load()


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


def manifests(*arguments):
    """The objects that `informers manifests` prints."""
    result = CliRunner().invoke(main, ["manifests", *arguments], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return list(yaml.safe_load_all(result.stdout))


async def fetch(manager, path, **query):
    """The status and the text of the answer from a manager's server."""
    async with aiohttp.request("GET", manager.url + path, params=query) as response:
        return response.status, await response.text()


async def probe(manager, path):
    """What `/healthz` or `/readyz` says: "ok", or the reasons."""
    status, text = await fetch(manager, path)
    assert status == (200 if text == "ok\n" else 503)
    return text.strip()


async def debug_state(manager):
    return json.loads((await fetch(manager, "/debug/state"))[1])


def total(registry, name):
    """The sum of a metric over all its labels."""
    samples = (sample for family in registry.collect() for sample in family.samples)
    return sum(sample.value for sample in samples if sample.name == name)


def names_in_memory(namespace):
    """The names of the keys in `namespace` that anything in this process still refers to."""
    gc.collect()
    held = gc.get_referents(*gc.get_objects())
    return {each.name for each in held if type(each) is Key and each.namespace == namespace}


async def cancel_until_done(task):
    """Cancel `task` again and again, for as long as it runs."""
    async with asyncio.timeout(150):
        while task.cancel():
            await asyncio.wait([task], timeout=0.001)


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
