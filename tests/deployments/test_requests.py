"""A request is carried out once, for the object that it was made on."""

from informers import to_dict
from informers_examples.deployments import names, operations

from .test_commands import output_of
from .world import Scenarios, controllers, follows, manifest

scenario = Scenarios()
FORMAT_1 = "latest 722b49a9f963"


def asking(name, request, **spec):
    obj = manifest(name, **spec)
    obj["metadata"]["annotations"] = {names.REQUEST: request}
    return obj


async def ask(app, request):
    annotations = {"metadata": {"annotations": {names.REQUEST: request}}}
    await app.cluster.patch(app.config, annotations, if_unchanged=False)


async def copy_of(app):
    copy, original = app.world.app(f"{app.name}-copy"), to_dict(app.config)
    metadata = {"name": copy.name, "annotations": original["metadata"]["annotations"]}
    await app.world.create({**manifest(copy.name), "metadata": metadata, "spec": original["spec"]})
    return copy


async def refuses(app, staying_at):
    answer = await app.until(lambda: app.config.status.answer)
    assert (answer.version, "another object" in answer.refusal) == (None, True)
    await app.stays_at(staying_at)


@scenario
async def a_commands_request_is_not_copied(app):
    await app.create(triggers=[])
    await operations.latest(app.cluster, app.key)
    await app.rolled_out(1)
    copy = await copy_of(app)
    await refuses(copy, staying_at=0)
    assert await operations.latest(copy.cluster, copy.key) == 1


@scenario
async def a_request_from_kubectl_is_not_copied(app):
    await app.create(triggers=[])
    await ask(app, "latest now")
    await app.rolled_out(1)
    await refuses(await copy_of(app), staying_at=0)


@scenario
async def a_copy_still_follows_its_triggers(app):
    await app.start()
    await operations.latest(app.cluster, app.key)
    await app.rolled_out(2)
    copy = await copy_of(app)
    await copy.rolled_out(1)
    await refuses(copy, staying_at=1)


@scenario
async def a_manifest_may_ask_for_its_first_version(app):
    await app.world.create(asking(app.name, "latest v1", triggers=[]))
    await app.rolled_out(1)


@scenario
async def a_copy_from_format_1_runs_nothing(app):
    await app.world.create(asking(app.name, FORMAT_1, triggers=[]))
    await refuses(app, staying_at=0)


@scenario
async def older_triggers_name_the_stream(app):
    triggers = [follows(app.name, kind="ImageStream"), follows("old:v2", kind="ImageRepository")]
    await app.world.tag(f"{app.name}:latest", "app:7")
    await app.world.tag("old:v2", "app:8")
    for name, trigger, image in zip("ab", triggers, ("app:7", "app:8"), strict=True):
        other = app.world.app(f"{app.name}-{name}")
        await other.start(" ", triggers=[trigger])
        assert other.images == {"main": image}


async def test_requests(world):
    await world.play(scenario)


async def test_what_format_1_left_behind(idle_world, control_plane):
    world = idle_world
    waiting, restored = world.app("waiting"), world.app("restored")
    async with controllers(control_plane.kubeconfig, world.namespace):
        await restored.start()
        await restored.edit("app:2")
        await restored.rolled_out(2)
    for version in restored.history.versions:
        orphan = {"metadata": {"ownerReferences": None}}
        await world.cluster.patch(version, orphan, if_unchanged=False)
    await world.cluster.delete(restored.config)
    await world.create(asking(restored.name, "rollback 1 now", image="app:2"))
    await waiting.create(triggers=[])
    await output_of(
        control_plane.kubectl,
        *("--kubeconfig", control_plane.kubeconfig, "-n", world.namespace),
        *("annotate", "dc/waiting", f"{names.REQUEST}={FORMAT_1}"),
    )

    async with controllers(control_plane.kubeconfig, world.namespace):
        await waiting.rolled_out(1)
        await refuses(restored, staying_at=2)
        assert restored.images == {"main": "app:2"}
