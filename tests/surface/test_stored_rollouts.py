"""A rollout that an earlier release left at any point goes on from there."""

import json
import time

import pytest

from informers import from_dict, to_dict
from informers.testing import reconcile_once
from informers_examples.deployments import DeploymentConfig, ImageStream, setup

from .samples import stored

PHASE = "openshift.io/deployment.phase"
CANCELLED = "openshift.io/deployment.cancelled"
RETRY = "deployments.informers/retry"
PROGRESS = "deployments.informers/progress"


async def reconcile(controller, objects):
    others = dict(objects)
    config = from_dict(DeploymentConfig, others.pop("DeploymentConfig/web"))
    return await reconcile_once(setup, config, *others.values(), controller=controller)


async def version_after_a_step(objects):
    (write,) = (await reconcile("rollout", objects)).writes
    return write.object.metadata


@pytest.fixture
def running_for(monkeypatch):
    """Version 3 in mid-rollout, with the clock this many seconds past its last progress."""

    def running_for(seconds):
        objects = stored("rollout-running")
        notes = objects["ReplicationController/web-3"]["metadata"]["annotations"]
        now = json.loads(notes[PROGRESS])["progressed"] + seconds
        monkeypatch.setattr(time, "time", lambda: now)
        return objects

    return running_for


@pytest.mark.parametrize("controller", ["config-change", "rollout", "status"])
async def test_an_upgrade_in_mid_rollout_writes_nothing(running_for, controller):
    outcome = await reconcile(controller, running_for(10))
    assert (outcome.error, outcome.writes) == (None, [])


async def test_an_upgrade_only_adds_the_origin_of_an_answered_request(running_for):
    objects = running_for(10)
    before = objects["DeploymentConfig/web"]
    (write,) = (await reconcile("image-change", objects)).writes
    after = to_dict(write.object)
    origin = after["metadata"]["annotations"].pop("deployments.informers/request-origin")
    assert origin == f"{before['metadata']['uid']} {before['status']['answer']['request']}"
    assert after["metadata"]["annotations"] == before["metadata"]["annotations"]
    assert after["spec"] == before["spec"]


async def test_an_upgrade_leaves_a_tags_history_alone():
    stream = from_dict(ImageStream, stored("rollout-running")["ImageStream/app"])
    outcome = await reconcile_once(setup, stream, controller="image-stream")
    assert (outcome.error, outcome.writes) == (None, [])


async def test_the_timeout_runs_from_the_stored_progress(running_for):
    assert (await reconcile("rollout", running_for(590))).requeue_after == pytest.approx(10, 0.01)
    failed = await version_after_a_step(running_for(610))
    assert (failed.name, failed.annotations[PHASE]) == ("web-3", "Failed")


async def test_a_request_to_cancel_is_carried_out():
    outcome = await reconcile("rollout", stored("rollout-cancel"))
    assert [write.object.metadata.annotations[PHASE] for write in outcome.writes] == ["Failed"]
    assert outcome.events == [("Normal", "RolloutCancelled", "web-2: cancelled by the user")]


async def test_a_request_to_retry_is_carried_out():
    retried = await version_after_a_step(stored("rollout-retry"))
    assert (retried.name, retried.annotations[PHASE]) == ("web-2", "New")
    assert not {RETRY, CANCELLED} & set(retried.annotations)


async def test_a_request_to_roll_back_restores_the_stored_template():
    objects = stored("rollout-running") | stored("rollout-rollback")
    (write,) = (await reconcile("image-change", objects)).writes
    assert write.object.spec.template["spec"]["containers"][0]["image"] == "app:1"
    objects["DeploymentConfig/web"] = to_dict(write.object)
    status = (await reconcile("config-change", objects)).object.status
    assert status.answer.request.startswith("rollback 1 ")
    assert status.answer.version == status.latest_version == 4
