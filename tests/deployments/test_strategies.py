"""Rolling, Recreate, scaling and history, on a real control plane."""

import json
import time

from informers import to_dict
from informers_examples.deployments import names

from .world import NEVER_READY, Scenarios, hook, recreate, rolling

scenario = Scenarios()


@scenario
async def first_version_is_as_openshift_makes_it(app):
    await app.start(replicas=2, minReadySeconds=1)
    stored, name = await app.stored(1), f"{app.name}-1"
    notes = stored.metadata.annotations
    assert stored.metadata.controller.uid == app.config.metadata.uid
    assert stored.metadata.labels == {names.CONFIG_NAME: app.name}
    selector = {"app": app.name, "deploymentconfig": app.name, "deployment": name}
    assert stored.spec.selector == stored.spec.template.metadata.labels == selector
    assert (stored.spec.min_ready_seconds, stored.status.available_replicas) == (1, 2)
    assert (notes[names.VERSION], notes[names.STATUS_REASON]) == ("1", "config change")
    assert names.DESIRED_REPLICAS not in notes
    assert json.loads(notes[names.ENCODED_CONFIG])["spec"] == to_dict(app.config.spec)
    await app.condition("Progressing", "NewReplicationControllerAvailable")
    status = app.config.status
    counts = status.replicas, status.updated_replicas, status.ready_replicas
    assert (*counts, status.available_replicas, status.unavailable_replicas) == (2, 2, 2, 2, 0)
    assert [cause.type for cause in status.details.causes] == ["ConfigChange"]
    assert (await app.condition("Available", "MinimumReplicasAvailable")).status == "True"
    await app.event("DeploymentCreated")


@scenario
async def rolling_keeps_within_its_margins(app):
    await app.start(replicas=4)
    async with app.recording_sizes() as sizes:
        await app.edit("app:2")
        await app.rolled_out(2)
    assert sizes[-1] == (0, 4)
    assert all(3 <= old + new <= 5 for old, new in sizes), sizes


@scenario
async def rolling_stalls_then_restores_the_last_good(app):
    await app.start(replicas=4)
    generation = app.config.status.observed_generation
    async with app.recording_sizes() as sizes:
        await app.edit(NEVER_READY, strategy=rolling(timeoutSeconds=5))
        await app.reaches(2, "Running")
        await app.condition("Progressing", "ReplicationControllerUpdated")
        assert app.config.status.observed_generation == generation
        await app.reaches(2, "Failed")
    assert (3, 2) in sizes
    assert (min(old for old, _ in sizes), max(new for _, new in sizes)) == (3, 2)
    failure = await app.condition("Progressing", "ProgressDeadlineExceeded")
    assert "no progress for 5 s: 0 of 2" in failure.message
    await app.until(lambda: app.sizes == {1: 4, 2: 0})
    await app.stays_at(2)
    assert app.images == {"main": NEVER_READY}
    assert (await app.event("RolloutFailed")).type == "Warning"


@scenario
async def rolling_rests_for_its_update_period(app):
    await app.start(strategy=rolling(updatePeriodSeconds=3))
    began = time.monotonic()
    await app.edit("app:2")
    await app.rolled_out(2)
    assert time.monotonic() - began >= 3


@scenario
async def min_ready_seconds_holds_the_old_pods(app):
    await app.start()
    await app.edit("app:2", minReadySeconds=500)
    await app.until(lambda: app.config.status.ready_replicas == 2)
    assert (app.sizes, app.config.status.available_replicas) == ({1: 1, 2: 1}, 1)
    assert app.history.latest.phase == "Running"


@scenario
async def recreate_waits_for_old_pods_to_end(app):
    await app.start(replicas=3, strategy=recreate(mid=hook()))
    # Bound to no node that we simulate, it never finishes terminating.
    twin = to_dict((await app.until(lambda: app.pods(1)))[0])
    twin["metadata"] = {
        **{
            field: twin["metadata"][field] for field in ("labels", "annotations", "ownerReferences")
        },
        "name": f"{app.name}-lingering",
    }
    twin["spec"]["nodeName"] = "elsewhere"
    lingering = await app.world.create(twin)
    async with app.recording_sizes() as sizes:
        await app.edit("app:2")
        await app.until(lambda: app.sizes == {1: 0, 2: 0} and len(app.pods(1)) == 1)
        await app.until(lambda: '"step":"stop"' in app.history.latest.note(names.PROGRESS))
        assert app.hook_pod(2, "mid") is None
        await app.cluster.delete(lingering, grace_period=0)
        await app.rolled_out(2)
    assert app.hook_pod(2, "mid").status.phase == "Succeeded"
    assert sizes == [(3, 0), (0, 0), (0, 1), (0, 3)]


@scenario
async def recreate_tries_one_pod_first(app):
    await app.start(replicas=3, strategy=recreate())
    async with app.recording_sizes() as sizes:
        await app.edit(NEVER_READY, strategy=recreate(timeoutSeconds=6))
        await app.reaches(2, "Failed")
        await app.until(lambda: app.sizes == {1: 3, 2: 0})
    assert max(new for _, new in sizes) == 1


@scenario
async def scaling_starts_no_version(app):
    await app.start()
    scale = {"spec": {"replicas": 3}}
    await app.cluster.patch(app.config, scale, subresource="scale", if_unchanged=False)
    await app.edit(strategy={"rollingParams": {"maxSurge": 2}})
    await app.until(lambda: app.config.status.available_replicas == 3)
    await app.stays_at(1)
    await app.event("ReplicationControllerScaled")


@scenario
async def a_test_deployment_ends_with_no_pods(app):
    await app.start(replicas=2, test=True)
    await app.until(lambda: app.sizes == {1: 0})
    await app.edit("app:2")
    await app.rolled_out(2)
    await app.until(lambda: app.sizes == {1: 0, 2: 0})


@scenario
async def history_is_pruned_to_its_limit(app):
    await app.start(replicas=0, revisionHistoryLimit=1)
    for number in (2, 3, 4):
        await app.edit(f"app:{number}")
        await app.rolled_out(number)
    await app.until(lambda: list(app.sizes) == [3, 4])


@scenario
async def a_lost_version_is_made_again(app):
    first = await app.start()
    await app.cluster.delete(first)
    await app.until(lambda: (v := app.history.latest) and v.metadata.uid != first.metadata.uid)
    await app.rolled_out(1)


async def test_strategies(world):
    await world.play(scenario)
