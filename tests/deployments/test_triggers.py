"""What starts a version, and what does not."""

import yaml

from informers import ObjectMeta
from informers.api.core_v1 import Namespace
from informers_examples.deployments import operations
from informers_examples.deployments.validation import image_triggers
from tests.docs.blocks import blocks

from .world import CONFIG_CHANGE, Scenarios, World, controllers, follows, manifest, rolling

scenario = Scenarios()


def last_triggered(app):
    return [each.last_triggered_image for each in image_triggers(app.config.spec)]


@scenario
async def null_triggers_mean_config_change(app):
    await app.start(triggers=None)
    await app.annotate_template("1")
    await app.rolled_out(2)
    assert app.config.status.details.message == "config change"


@scenario
async def empty_triggers_mean_manual_only(app):
    await app.create(triggers=[])
    await app.stays_at(0)
    assert await operations.latest(app.cluster, app.key) == 1
    await app.rolled_out(1)
    assert app.config.status.details.causes[0].type == "Manual"
    await app.edit("app:2")
    await app.stays_at(1)


@scenario
async def the_manuals_sample_follows_its_tag(app):
    (sample,) = blocks("docs/deployments.md", "yaml")
    await app.world.create(yaml.safe_load(sample))
    web = app.world.app("web")
    for number in (1, 2):
        await app.world.tag("web:stable", f"web:{number}")
        await web.rolled_out(number)
        assert web.images == {"web": f"web:{number}"}


@scenario
async def several_triggers_apply_together(app):
    name, tag = app.name, app.world.tag
    pod = {
        "initContainers": [{"name": "init"}],
        "containers": [{"name": "main", "image": " "}, {"name": "side", "image": ""}],
    }
    triggers = [CONFIG_CHANGE, follows(f"{name}:a", "main", "init"), follows(f"{name}:b", "side")]
    await tag(f"{name}:a", "a:1")
    await app.world.tag_points_at(f"{name}:a", "a:1")
    await app.create(pod=pod, triggers=triggers)
    assert f"{name}:b" in (await app.condition("ImagesResolved", "ImageNotFound")).message
    await app.stays_at(0)
    assert (app.images, last_triggered(app)) == ({"init": "", "main": "", "side": ""}, ["", ""])

    await tag(f"{name}:b", "b:1")
    await app.rolled_out(1)
    assert app.images == {"init": "a:1", "main": "a:1", "side": "b:1"}
    assert (app.config.metadata.generation, last_triggered(app)) == (2, ["a:1", "b:1"])
    assert app.config.status.details.message == "config change"

    await tag(f"{name}:a", "a:2")
    await app.rolled_out(2)
    (cause,) = app.config.status.details.causes
    assert (cause.type, cause.image_trigger.from_.name) == ("ImageChange", "a:2")
    assert (await app.stored(2)).spec.template.spec.init_containers[0].image == "a:2"


@scenario
async def hand_edits_are_reverted_with_no_rollout(app):
    triggers = [CONFIG_CHANGE, follows(f"{app.name}:v")]
    await app.world.tag(f"{app.name}:v", "app:1")
    await app.start(" ", triggers=triggers)
    for image in ("by-hand:1", " "):
        await app.edit(image, triggers=triggers)
        await app.stays_at(1)
        assert app.images == {"main": "app:1"}


@scenario
async def a_vanished_tag_keeps_its_image(app):
    await app.world.tag(f"{app.name}:v", "app:1")
    await app.start(" ", triggers=[follows(f"{app.name}:v")])
    await app.cluster.delete(app.world.streams.get(app.name))
    await app.condition("ImagesResolved", "ImageNotFound")
    await app.edit("by-hand:1")
    await app.stays_at(1)
    assert app.images == {"main": "app:1"}
    await app.annotate_template("no ConfigChange trigger")
    await app.stays_at(1)


@scenario
async def creating_clears_last_triggered_image(app):
    trigger = follows(f"{app.name}:v")
    trigger["imageChangeParams"]["lastTriggeredImage"] = "exported:1"
    await app.create("exported:1", triggers=[trigger])
    await app.stays_at(0)
    assert last_triggered(app) == [""]


@scenario
async def a_manual_trigger_resolves_once(app):
    tag, triggers = f"{app.name}:v", [CONFIG_CHANGE, follows(f"{app.name}:v", automatic=False)]
    await app.world.tag(tag, "app:1")
    await app.start(" ", triggers=triggers)
    await app.world.tag(tag, "app:2")
    await app.world.tag_points_at(tag, "app:2")
    await app.edit(" ", triggers=triggers)  # as when the manifest is applied again
    await app.stays_at(1)
    await app.annotate_template("1")
    await app.rolled_out(2)
    assert app.images == {"main": "app:1"}
    assert await operations.latest(app.cluster, app.key) == 3
    await app.rolled_out(3)
    assert app.images == {"main": "app:2"}


@scenario
async def aliases_follow_their_target(app):
    world, name = app.world, app.name
    await world.tag(f"{name}:v1", "app:1")
    await world.tag(f"{name}:latest", "v1", "ImageStreamTag")
    await world.tag(f"{name}-prod:live", f"{name}:latest", "ImageStreamTag")
    await app.start(" ", triggers=[follows(f"{name}-prod:live")])
    await world.tag(f"{name}:v1", "app:2")
    await app.rolled_out(2)
    items = world.tag_history(f"{name}-prod:live").items
    assert [each.docker_image_reference for each in items] == ["app:2", "app:1"]
    await world.tag(f"{name}:v1", f"{name}-prod:live", "ImageStreamTag")
    await world.tag_fails(f"{name}:v1", "AliasLoop")
    await app.stays_at(2)


@scenario
async def a_local_tag_uses_the_streams_repository(app):
    digest = "sha256:" + "a" * 64
    source = {"kind": "DockerImage", "name": f"far.example.com/app@{digest}"}
    tags = [{"name": "v", "from": source, "referencePolicy": {"type": "Local"}}]
    stream = {"apiVersion": "image.openshift.io/v1", "kind": "ImageStream"}
    made = await app.world.create(
        {**stream, "metadata": {"name": app.name}, "spec": {"tags": tags}}
    )
    await app.start(" ", triggers=[follows(f"{app.name}:v")])
    assert app.images == {"main": source["name"]}
    status = {"status": {"dockerImageRepository": "near.example.com/app"}}
    await app.cluster.patch(made, status, subresource="status", if_unchanged=False)
    await app.rolled_out(2)
    assert app.images == {"main": f"near.example.com/app@{digest}"}


@scenario
async def invalid_ones_say_why_and_can_be_fixed(app):
    await app.create(strategy=rolling(maxSurge=0, maxUnavailable="0%"))
    assert "cannot both be 0" in (await app.condition("Valid", "InvalidSpec")).message
    assert (await app.event("InvalidSpec")).type == "Warning"
    await app.edit(strategy={"type": "Custom", "customParams": {"image": "deployer:1"}})
    assert (await app.condition("Valid", "UnsupportedStrategy")).status == "False"
    await app.stays_at(0)
    await app.edit(strategy={"type": "Recreate"})
    await app.rolled_out(1)


@scenario
async def a_malformed_template_is_only_invalid(app):
    await app.create(pod={"containers": "main"})
    assert "containers" in (await app.condition("Valid", "InvalidSpec")).message


@scenario
async def a_template_that_the_server_refuses(app):
    await app.create(pod={"restartPolicy": "Never"})
    error = await app.condition("Progressing", "ReplicationControllerCreateError")
    assert "restartPolicy" in error.message
    await app.event("DeploymentCreationFailed")
    resources = {"limits": {"cpu": 1}}  # people do not quote quantities
    containers = [{"name": "main", "image": "app:1", "resources": resources}]
    await app.edit(template={"spec": {"restartPolicy": None, "containers": containers}})
    await app.rolled_out(1)
    await app.until(lambda: not app.config.status.create_error)


@scenario
async def a_bad_tag_stops_no_other(app):
    await app.world.tag(f"{app.name}:bad", "Not An Image")
    await app.world.tag(f"{app.name}:good", "app:1")
    await app.world.tag_fails(f"{app.name}:bad", "InvalidTag")
    await app.world.tag_points_at(f"{app.name}:good", "app:1")
    await app.event("InvalidTag")


@scenario
async def orphans_are_adopted_and_the_count_catches_up(app):
    await app.start(replicas=0)
    await app.edit("app:2")
    await app.rolled_out(2)
    for version in app.history.versions:  # what `--cascade=orphan` does
        await app.cluster.patch(
            version, {"metadata": {"ownerReferences": None}}, if_unchanged=False
        )
    await app.until(lambda: all(each.metadata.controller for each in app.history.versions))
    await app.cluster.patch(
        app.config, {"status": {"latestVersion": 0}}, subresource="status", if_unchanged=False
    )
    await app.edit(replicas=1)
    await app.stays_at(2)
    await app.until(lambda: app.sizes == {1: 0, 2: 1})


async def test_triggers(world):
    await world.play(scenario)


async def test_other_namespaces_are_read_only_if_allowed(idle_world, cluster, control_plane):
    world, kubeconfig = idle_world, control_plane.kubeconfig
    shared, private = f"{world.namespace}-shared", f"{world.namespace}-private"
    for name in (shared, private):
        await cluster.create(Namespace(metadata=ObjectMeta(name=name)))
        await World(cluster, name).tag("base:v", f"{name}:1")
        await world.create(manifest(name, " ", triggers=[follows("base:v", namespace=name)]))
    await world.tag("copy:v", "base:v", "ImageStreamTag", namespace=private)
    await World(cluster, shared).tag("base:latest", "base:v", "ImageStreamTag")
    await world.tag("copy:chained", "base:latest", "ImageStreamTag", namespace=shared)
    async with (
        controllers(kubeconfig, shared),
        controllers(kubeconfig, private),
        controllers(kubeconfig, world.namespace, allow_namespaces=[shared]),
    ):
        await world.app(shared).rolled_out(1)
        await World(cluster, shared).tag("base:v", "app:2")
        await world.app(shared).rolled_out(2)
        await world.tag_points_at("copy:chained", "app:2")
        await world.app(private).condition("ImagesResolved", "NamespaceNotAllowed")
        await world.app(private).stays_at(0)
        await world.tag_fails("copy:v", "NamespaceNotAllowed")
