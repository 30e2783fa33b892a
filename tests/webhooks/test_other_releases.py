"""A replica whose configurations are those of another release."""

import pytest

from informers import ApiError, Denied, InvalidRequest, replace, to_dict
from informers.api.core_v1 import ConfigMap
from tests.support import config_map, eventually
from tests.webhooks.support import (
    Step,
    TimedStep,
    Times,
    configurations,
    direct_calls,
    named,
    refuse,
)


def renamed(entry, name, **changes):
    url = f"{entry['clientConfig']['url'].rpartition('/')[0]}/{name}"
    return {**entry, "name": name, "clientConfig": {**entry["clientConfig"], "url": url}, **changes}


async def release(cluster, namespace, change):
    """Replace each entry with those that `change` makes of it."""
    for each in await configurations(cluster, namespace):
        entries = [new for old in to_dict(each)["webhooks"] for new in change(old)]
        await cluster.patch(each, {"webhooks": entries}, if_unchanged=False)


async def test_it_answers_for_a_new_and_a_renamed_webhook(manager, cluster, namespace):
    async def refusal(**labels):
        try:
            await cluster.delete(await cluster.create(config_map(namespace, "c", labels)))
        except ApiError as error:
            return str(error)
        return ""

    async def is_refused_with(text):
        return text in await refusal(guard="yes")

    def add_and_rename(entry):
        return [renamed(entry, "new.a.b", objectSelector={}), renamed(entry, "renamed.a.b")]

    manager.validator(ConfigMap, refuse, labels="guard")
    async with manager:
        await release(cluster, namespace, add_and_rename)
        await eventually(lambda: is_refused_with('"renamed.a.b" denied the request: not here'))
        assert await refusal() == ""
        labels = {"webhook": "unknown", "result": "denied"}
        assert manager.registry.get_sample_value("webhook_reviews_total", labels) == 1
        async with direct_calls(cluster, namespace) as (session, url):
            review = {"request": {"uid": "1", "operation": "CREATE", "object": {}}}
            answer = await (await session.post(url, json=review)).json()
            assert answer["response"]["warnings"][0].startswith("new.a.b was skipped")
            assert (await session.post(url + "x", json=review)).status == 404
        # Nothing tells which of the two stands for the handler now, so neither may pass a write.
        await release(cluster, namespace, lambda entry: [{**entry, "objectSelector": {}}])
        await eventually(lambda: is_refused_with("failed calling webhook"))


async def test_it_answers_for_handlers_that_moved_to_another_version(
    manager, cluster, namespace, kinds
):
    async def not_too_often(request):
        if request.object.spec.cron.startswith("* "):
            raise Denied("too often", field="spec.cron")

    async def rearrange(request):
        first, _, last = (spec := request.object.spec).steps
        steps = [last, Step(name="check", command="test"), first]
        return replace(request.object, spec=replace(spec, cron=spec.cron[:2] + "1", steps=steps))

    def on_v2(entry):
        rules = [{**entry["rules"][0], "apiVersions": ["v2"]}]
        return [renamed(entry, f"v2-{entry['name']}", rules=rules)]

    async def has_moved():
        with pytest.raises(InvalidRequest, match="too often") as refusal:
            await cluster.create(replace(wanted, spec=replace(wanted.spec, minute="*")))
        return "v2-not-too-often" in str(refusal.value)

    steps = [TimedStep(name=name, seconds=at) for at, name in enumerate("abc")]
    spec = Times(minute="0", hour="3", zone="Asia/Tokyo", steps=steps)
    wanted = kinds.V2(metadata=named(namespace), spec=spec)
    kinds.stored_as_v1(manager)
    manager.validator(kinds.V1, not_too_often)
    manager.mutator(kinds.V1, rearrange)
    async with manager:
        await release(cluster, namespace, on_v2)
        await eventually(has_moved)
        made = await cluster.create(wanted)
        assert (await cluster.get(kinds.V1, made.key)).spec.steps[1].command == "test"
    assert made.spec == replace(spec, hour="1", steps=[steps[2], TimedStep(name="check"), steps[0]])
