"""Hooks, cancel, supersede, retry, rollback and pause."""

import pytest

from informers import to_dict
from informers_examples.deployments import names, operations
from informers_examples.deployments.operations import Refused
from informers_examples.deployments.validation import image_triggers

from .world import CONFIG_CHANGE, NEVER_READY, Scenarios, follows, hook, recreate, rolling

scenario = Scenarios()


async def stall(app):
    await app.start(replicas=2)
    await app.edit(NEVER_READY)
    await app.until(lambda: app.sizes == {1: 2, 2: 1})


@scenario
async def cancel_restores_and_retry_starts_over(app):
    await stall(app)
    with pytest.raises(Refused, match="version 2 is still rolling out"):
        await operations.latest(app.cluster, app.key)
    with pytest.raises(Refused, match="has not failed"):
        await operations.retry(app.cluster, app.key)
    await app.edit(replicas=3)  # waits for the end
    assert await operations.cancel(app.cluster, app.key) == 2
    await app.condition("Progressing", "RolloutCancelled")
    await app.until(lambda: app.sizes == {1: 3, 2: 0})
    with pytest.raises(Refused, match="no rollout in progress"):
        await operations.cancel(app.cluster, app.key)
    assert await operations.retry(app.cluster, app.key) == 2
    retried = await app.reaches(2, "Running")
    assert (retried.cancelled, retried.note(names.DESIRED_REPLICAS)) == (False, "3")
    assert app.config.status.latest_version == 2


@scenario
async def a_version_outlives_edits_of_its_annotations(app):
    version = await app.start()
    edits = {"metadata": {"annotations": {names.CONFIG_NAME: "other", names.VERSION: "99"}}}
    await app.cluster.patch(version, edits, if_unchanged=False)
    await app.edit(replicas=2)
    await app.until(lambda: len(app.pods(1)) == 2)
    await app.stays_at(1)
    notes = (await app.cluster.get(type(version), version.key)).metadata.annotations
    assert (notes[names.CONFIG_NAME], notes[names.VERSION]) == (app.config.metadata.name, "1")


@scenario
async def a_newer_version_supersedes(app):
    await stall(app)
    await app.edit("app:3")
    await app.until(lambda: app.history.numbered(3))
    superseded = app.history.numbered(2)
    assert (superseded.phase, superseded.cancelled) == ("Failed", True)
    await app.rolled_out(3)
    assert app.sizes == {1: 0, 2: 0, 3: 2}


@scenario
async def rollback_turns_image_triggers_off(app):
    tag = f"{app.name}:v"
    await app.world.tag(tag, "app:1")
    await app.start(" ", triggers=[CONFIG_CHANGE, follows(tag)])
    with pytest.raises(Refused, match="no earlier version"):
        await operations.rollback(app.cluster, app.key)
    with pytest.raises(Refused, match="there is no version 7"):
        await operations.rollback(app.cluster, app.key, 7)
    await app.world.tag(tag, NEVER_READY)
    await app.reaches(2, "Running")
    assert await operations.rollback(app.cluster, app.key) == (3, 1)
    assert (await app.rolled_out(3)).template == app.history.numbered(1).template
    assert [each.automatic for each in image_triggers(app.config.spec)] == [False]


@scenario
async def rollback_needs_no_trigger(app):
    await app.create(triggers=[])
    await operations.latest(app.cluster, app.key)
    await app.rolled_out(1)
    await app.annotate_template("added")
    await operations.latest(app.cluster, app.key)
    await app.rolled_out(2)
    await operations.rollback(app.cluster, app.key, 1)
    assert "added" not in str((await app.rolled_out(3)).template)


@scenario
async def a_rollback_never_reuses_a_number(app):
    await app.start(replicas=0)
    await app.edit(template={"spec": {"restartPolicy": "Never"}})
    await app.condition("Progressing", "ReplicationControllerCreateError")
    request = {"metadata": {"annotations": {names.REQUEST: "rollback 1 now"}}}
    await app.cluster.patch(app.config, request, if_unchanged=False)
    assert (await app.until(lambda: app.config.status.answer)).version == 3
    await app.rolled_out(3)
    assert list(app.sizes) == [1, 3]


@scenario
async def a_rollback_that_would_be_invalid_is_refused(app):
    await app.start(replicas=0)
    await app.edit(selector={"tier": "web"}, template={"metadata": {"labels": {"tier": "web"}}})
    await app.rolled_out(2)
    with pytest.raises(Refused, match="selector does not match"):
        await operations.rollback(app.cluster, app.key)
    await app.stays_at(2)


@scenario
async def a_hook_that_may_not_start_says_why(app):
    strategy = {**rolling(pre=hook()), "activeDeadlineSeconds": 8}
    await app.create(pod={"priorityClassName": "missing"}, strategy=strategy)
    assert "PriorityClass" in (await app.event("HookRefused")).message
    assert "within 8 s" in (await app.reaches(1, "Failed")).note(names.STATUS_REASON)


@scenario
async def pause_holds_versions_and_scaling(app):
    tag = f"{app.name}:v"
    await app.world.tag(tag, "app:1")
    await app.start(" ", triggers=[CONFIG_CHANGE, follows(tag)])
    await operations.set_paused(app.cluster, app.key, True)
    await app.edit(replicas=2)
    await app.annotate_template("1")
    await app.world.tag(tag, "app:2")
    await app.until(lambda: app.images == {"main": "app:2"})
    with pytest.raises(Refused, match="paused"):
        await operations.latest(app.cluster, app.key)
    await app.stays_at(1)
    assert app.sizes == {1: 1}
    await operations.set_paused(app.cluster, app.key, False)
    await app.rolled_out(2)
    assert app.sizes == {1: 0, 2: 2}


@scenario
async def pause_lets_a_rollout_finish(app):
    await app.create(strategy=rolling(pre=hook("hang")))
    pod = await app.until(
        lambda: (p := app.hook_pod(1, "pre")) and p.status.phase == "Running" and p
    )
    await operations.set_paused(app.cluster, app.key, True)
    done = {"status": {"phase": "Succeeded"}}
    await app.cluster.patch(pod, done, subresource="status", if_unchanged=False)
    await app.rolled_out(1)


@scenario
async def latest_is_refused_while_unresolved(app):
    await app.create(" ", triggers=[follows(f"{app.name}:v")])
    with pytest.raises(Refused, match="there is no ImageStream"):
        await operations.latest(app.cluster, app.key)
    await app.event("RequestRefused")


@scenario
async def a_hook_pod_is_made_from_the_container(app):
    main = {
        "name": "main",
        "image": "app:1",
        "env": [{"name": "KEPT", "value": "1"}, {"name": "CHANGED", "value": "1"}],
        "volumeMounts": [{"name": name, "mountPath": f"/{name}"} for name in ("data", "cache")],
    }
    volumes = [{"name": name, "emptyDir": {}} for name in ("data", "cache")]
    post = hook(env=[{"name": "CHANGED", "value": "2"}], volumes=["data"])
    strategy = {**rolling(post=post), "labels": {"team": "a"}}
    await app.start(pod={"containers": [main], "volumes": volumes}, strategy=strategy)
    pod = await app.until(lambda: app.hook_pod(1, "post"))
    (container,) = pod.spec.containers
    env = {each.name: each.value for each in container.env}
    assert (container.image, env["KEPT"], env["CHANGED"]) == ("app:1", "1", "2")
    assert [each.name for each in (*pod.spec.volumes, *container.volume_mounts)] == ["data"] * 2
    assert (pod.metadata.labels["team"], "app" in pod.metadata.labels) == ("a", False)


@scenario
async def abort_fails_and_retry_runs_the_hook_again(app):
    await app.create(strategy=rolling(pre=hook("/bin/false")))
    assert "the pre hook failed" in (await app.reaches(1, "Failed")).note(names.STATUS_REASON)
    assert app.sizes == {1: 0}
    first = (await app.until(lambda: app.hook_pod(1, "pre"))).metadata.uid
    await operations.retry(app.cluster, app.key)
    await app.until(lambda: (pod := app.hook_pod(1, "pre")) and pod.metadata.uid != first)


@scenario
async def a_failed_post_hook_restores_the_last_good(app):
    await app.start()
    await app.edit("app:2", strategy=rolling(post=hook("/bin/false")))
    await app.reaches(2, "Failed")
    await app.until(lambda: app.sizes == {1: 1, 2: 0})


@scenario
async def ignore_goes_on(app):
    await app.start(strategy=recreate(mid=hook("/bin/false", "Ignore")))
    await app.event("HookFailed")


@scenario
async def retry_restarts_until_the_deadline(app):
    strategy = {**rolling(pre=hook("/bin/false", "Retry")), "activeDeadlineSeconds": 8}
    await app.create(strategy=strategy)
    pod = await app.until(lambda: app.hook_pod(1, "pre"))
    assert pod.spec.restart_policy == "OnFailure"
    assert pod.spec.active_deadline_seconds <= 8
    await app.reaches(1, "Failed")


@scenario
async def cancel_stops_a_running_hook(app):
    await app.create(strategy=rolling(pre=hook("hang")))
    await app.until(lambda: app.hook_pod(1, "pre"))
    await operations.cancel(app.cluster, app.key)
    await app.reaches(1, "Failed")
    await app.until(lambda: app.hook_pod(1, "pre") is None)


@scenario
async def a_garbled_request_is_refused(app):
    await app.start()
    garbled = {"metadata": {"annotations": {names.REQUEST: "rollback soon"}}}
    await app.cluster.patch(app.config, garbled, if_unchanged=False)
    answer = await app.until(lambda: app.config.status.answer)
    assert to_dict(answer).keys() == {"request", "refusal"}
    await app.stays_at(1)


async def test_interruptions(world):
    await world.play(scenario)
