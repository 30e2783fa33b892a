"""The reconciler alone, with no server."""

from informers import ObjectMeta, controller_reference, find_condition, replace
from informers.api.apps_v1 import Deployment, DeploymentStatus
from informers.testing import reconcile_once
from informers_examples.webapp import WebApp, WebAppSpec, setup
from informers_examples.webapp.children import service_for
from tests.support import config_map

APP = WebApp(
    metadata=ObjectMeta(name="shop", uid="1"),
    spec=WebAppSpec(image="shop:1", config_map="settings", replicas=2),
)
SETTINGS = config_map("default", "settings", THEME="dark")


async def test_it_waits_for_its_config_map():
    outcome = await reconcile_once(setup, APP)
    assert (outcome.error.reason, outcome.applied(Deployment)) == ("ConfigMapMissing", [])
    assert outcome.object.metadata.finalizers == ("finalizers.informers/webapp",)
    assert outcome.events == [("Warning", "ConfigMapMissing", "settings")]


async def test_it_is_ready_once_its_replicas_are():
    first = await reconcile_once(setup, APP, SETTINGS)
    (deployment,) = first.applied(Deployment)
    assert find_condition(first.object.status.conditions, "Ready").message == "0 of 2 ready"
    running = replace(deployment, status=DeploymentStatus(ready_replicas=2))
    status = (await reconcile_once(setup, first.object, SETTINGS, running)).object.status
    assert (status.ready_replicas, status.conditions[0].status) == (2, "True")


async def test_it_deletes_only_a_service_of_its_own():
    deleting = ObjectMeta(
        name="shop",
        uid="1",
        deletion_timestamp="2026-01-01T00:00:00Z",
        finalizers=["other/kept", "finalizers.informers/webapp"],
    )
    app, foreign = replace(APP, metadata=deleting), service_for(APP)
    owned = replace(foreign.metadata, owner_references=[controller_reference(APP)])
    for service, verbs in [
        (foreign, ["patch", "patch"]),
        (replace(foreign, metadata=owned), ["patch", "delete", "patch"]),
    ]:
        outcome = await reconcile_once(setup, app, service)
        assert [write.verb for write in outcome.writes] == verbs
        assert outcome.object.metadata.finalizers == ("other/kept",)
    orphaning = replace(deleting, finalizers=["orphan", "finalizers.informers/webapp"])
    outcome = await reconcile_once(setup, replace(app, metadata=orphaning), service)
    assert [write.verb for write in outcome.writes] == ["patch", "patch"]
