"""What an earlier release stored still loads whole, and means the same."""

import json
import shutil

import msgspec
import pytest

from informers import Key, Manager, from_dict, to_dict
from informers.api.apps_v1 import Deployment
from informers.api.core_v1 import ConfigMap
from informers.schema.narrowing import narrowings
from informers.testing import reconcile_once
from informers_examples import webapp
from informers_examples.deployments import DeploymentConfig, ImageStream
from informers_examples.gateway.agent.saved import StateDirectory
from informers_examples.gateway.commands import gateway
from informers_examples.gateway.control import agent_objects
from informers_examples.gateway.control.settings import Settings
from tests.scaling.support import shard_of
from tests.support import debug_state, eventually, total
from tests.webhooks.support import backups, stop_converting

from .samples import STORED, stored
from .subjects import crds, gateway_plan, versioned_objects


def leaves(value, path=()):
    """An empty or false value is left out, as writing it back may do."""
    if isinstance(value, dict | list | tuple):
        parts = value.items() if isinstance(value, dict) else enumerate(value)
        return {leaf for name, part in parts for leaf in leaves(part, (*path, name))}
    return {(path, value)} if value else set()


def test_every_custom_object_loads_whole():
    classes = {cls.__name__: cls for cls in (webapp.WebApp, DeploymentConfig, ImageStream)}
    objects = [each for path in STORED.glob("*.yaml") for each in stored(path.stem).values()]
    ours = [each for each in objects if each["kind"] in classes]
    assert {each["kind"] for each in ours} == set(classes)
    for each in ours:
        assert leaves(each) - leaves(to_dict(from_dict(classes[each["kind"]], each))) == set()


def test_no_crd_is_narrowed():
    released = list(map(json.loads, (STORED / "crds.jsonl").read_text().splitlines()))
    today = crds()
    assert sorted(crd["metadata"]["name"] for crd in released) == sorted(today)
    for crd in released:
        assert narrowings(crd, today[crd["metadata"]["name"]]) == []


async def test_what_a_conversion_kept_is_restored(manager, cluster, namespace):
    kinds, samples = backups("stored.example.com"), stored("versions")
    kinds.stored_as_v1(manager)
    try:
        async with manager:
            for original, _ in versioned_objects(kinds, namespace):
                sample = samples[f"Backup/{original.metadata.name}"]
                sample["metadata"] |= {"namespace": namespace, "resourceVersion": "", "uid": ""}
                await cluster.apply(sample)
                assert (await cluster.get(type(original), original.key)).spec == original.spec
    finally:
        await stop_converting(cluster, kinds.crd)


async def reconcile_webapp(objects):
    app = from_dict(webapp.WebApp, objects.pop("WebApp/front"))
    return await reconcile_once(webapp.setup, app, *objects.values())


async def test_an_upgrade_rewrites_no_child_finalizer_or_status():
    outcome = await reconcile_webapp(stored("webapp"))
    assert (outcome.error, outcome.writes) == (None, [])


async def test_the_same_child_gets_the_same_hash():
    objects = stored("webapp")
    annotations = objects.pop("Deployment/front")["metadata"]["annotations"]
    (applied,) = (await reconcile_webapp(objects)).applied(Deployment)
    name = "applied.informers/webapp"
    assert applied.metadata.annotations == {name: annotations[name]}


async def test_the_stored_finalizer_is_still_ours():
    objects = stored("webapp")
    objects["WebApp/front"]["metadata"]["deletionTimestamp"] = "2030-01-01T00:00:00Z"
    outcome = await reconcile_webapp(objects)
    assert [write.verb for write in outcome.writes] == ["patch", "delete", "patch"]
    assert not outcome.object.metadata.finalizers


async def nothing(key, ctx):
    pass


def replica(cluster, namespace, shards):
    options = {"lease": f"{namespace}/operator", "shards": shards, "listen": "127.0.0.1:0"}
    manager = Manager(cluster, namespace=namespace, **options)
    manager.key_controller("c", nothing, source=manager.informer(ConfigMap))
    return manager


async def create_stored_leases(cluster, namespace):
    """Returns their holder. They last an hour, however slowly the test runs."""
    for each in stored("leases").values():
        each["metadata"] |= {"namespace": namespace, "resourceVersion": "", "uid": ""}
        await cluster.create(each | {"spec": each["spec"] | {"leaseDurationSeconds": 3600}})
    return each["spec"]["holderIdentity"]


async def test_the_leases_are_held_in_the_same_roles(cluster, namespace):
    holder = await create_stored_leases(cluster, namespace)
    async with replica(cluster, namespace, shards=2) as manager:
        seen = (await debug_state(manager))["ownership"]
    assert (seen["leader"], seen["is_leader"], seen["problem"]) == (holder, False, None)
    assert set(seen["members"]) - {seen["identity"]} == {holder}
    assert [each["holder"] for each in seen["shards"]] == [holder, holder]


async def test_the_leases_still_say_how_many_shards_there_are(cluster, namespace):
    await create_stored_leases(cluster, namespace)
    async with replica(cluster, namespace, shards=3) as manager:
        await eventually(lambda: total(manager.registry, "shard_count_conflict"))
        assert "runs with --shards 2" in (await debug_state(manager))["ownership"]["problem"]


@pytest.mark.parametrize(
    ("key", "of_2_7_and_256"),
    [("shop/front", [0, 0, 0]), ("default/web-1", [1, 1, 223]), ("node-7", [1, 1, 105])],
)
def test_a_key_stays_in_its_shard(key, of_2_7_and_256):
    assert [shard_of(Key.parse(key), shards) for shards in (2, 7, 256)] == of_2_7_and_256


def test_the_agents_file_loads_whole_and_routes_the_same(tmp_path):
    file = STORED / "configuration.json"
    shutil.copy(file, tmp_path)
    configuration = StateDirectory(tmp_path, "shop/edge").read()
    saved = json.loads(file.read_text())["configuration"]
    assert leaves(saved) - leaves(msgspec.to_builtins(configuration)) == set()
    assert configuration == gateway_plan().configuration


@pytest.mark.parametrize("name", ["configuration.json", "configuration-2.json"])
def test_an_agents_file_of_any_format_is_saved_again_whole(tmp_path, name):
    state = StateDirectory(tmp_path, "shop/edge")
    shutil.copy(STORED / name, state.file)
    state.write(state.read())
    old, new = (json.loads(file.read_text()) for file in (STORED / name, state.file))
    assert leaves(old["configuration"]) <= leaves(new["configuration"])
    assert new["format"] == 2


def test_running_agents_keep_their_names_selectors_and_flags():
    plan, (deployment, service) = gateway_plan(), stored("gateway-agent").values()
    today = to_dict(agent_objects.deployment(plan.gateway, Settings(), "a certificate"))
    for old, new in (
        (deployment, today),
        (service, to_dict(agent_objects.service(plan, Settings()))),
    ):
        assert new["metadata"]["name"] == old["metadata"]["name"]
        assert new["spec"]["selector"] == old["spec"]["selector"]
    template = deployment["spec"]["template"]
    assert leaves(template["metadata"]) <= leaves(today["spec"]["template"]["metadata"])
    flags = {flag for each in gateway.commands["agent"].params for flag in each.opts}
    assert {each.partition("=")[0] for each in template["spec"]["containers"][0]["args"]} <= flags
