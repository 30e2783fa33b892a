"""Objects as the server has them, to show that an upgrade left them alone."""

import asyncio
import difflib
import json

import yaml

from tests.support import eventually

TOUCHED = "tests.example.com/touched"
"""An annotation that a user changes, so that an object is reconciled with nothing to do."""


async def snapshot(site, namespace, kinds, prefix="", ignored=()):
    """Each object whose name has this prefix, without the `ignored` annotations.

    A Pod that restarted has another UID, and a rollout leaves another object behind.
    """
    listed = json.loads(await site.kubectl("get", kinds, f"--namespace={namespace}", "-o=json"))
    found = {}
    for each in listed["items"]:
        metadata = each["metadata"]
        if metadata["name"].startswith(prefix):
            del metadata["resourceVersion"]
            annotations = metadata.setdefault("annotations", {})
            for name in (TOUCHED, *ignored):
                annotations.pop(name, None)
            found[f"{each['kind']}/{metadata['name']}"] = each
    assert found
    return found


async def at_rest(take_snapshot):
    """The first snapshot that stays the same for a second, as statuses trail behind the work."""

    async def unchanged():
        first = await take_snapshot()
        await asyncio.sleep(1)
        return first == await take_snapshot() and first

    return await eventually(unchanged)


def assert_same(after, before):
    lines = (yaml.safe_dump(each).splitlines() for each in (before, after))
    assert after == before, "\n".join(difflib.unified_diff(*lines, "before", "after", lineterm=""))


async def annotate(cluster, obj, name, value):
    change = {"metadata": {"annotations": {name: str(value)}}}
    await cluster.patch(obj, change, if_unchanged=False)
