"""Children that another operator made become ours, field by field."""

import json

import pytest

from informers import Resource, ResourceStatus, controller_reference, to_dict
from informers.api.apps_v1 import Deployment
from informers.api.core_v1 import ConfigMap, Service
from tests.writes.support import applying, nothing, parent_of, run_once
from tests.writes.test_convergence import service, workload

CREATE, APPLY = ["create"], ["apply", "--server-side"]


async def made_by_another(admin, manifest, verb, *, owned=True):
    reference = to_dict(controller_reference(await admin.create(ConfigMap, "owner")))
    metadata = {**manifest["metadata"], "ownerReferences": [reference] if owned else None}
    (file := admin.folder / "child.json").write_text(json.dumps({**manifest, "metadata": metadata}))
    await admin.kubectl(*verb, "-f", str(file), "--field-manager=old-operator")


async def apply_in_turn(admin, cls, *manifests, **options):
    for manifest in manifests:
        parent_of(manager := admin.manager(), cls, applying(manifest, **options))
        await run_once(manager)


def with_variables(*names):
    return workload(container={"env": [{"name": name, "value": "1"} for name in names]})


async def variables(admin):
    (container,) = (await admin.get(Deployment, "web")).spec.template.spec.containers
    return {each.name for each in container.env}


@pytest.mark.parametrize("verb", [CREATE, APPLY], ids=["update", "apply"])
async def test_a_field_of_the_old_operator_goes_once_we_stop_applying_it(admin, verb):
    await made_by_another(admin, with_variables("KEPT", "DROPPED", "NEVER_APPLIED"), verb)
    await apply_in_turn(admin, Deployment, with_variables("KEPT", "DROPPED"))
    assert (await admin.get(Deployment, "web")).spec.template.spec.containers[0].env[1].value == "1"
    await apply_in_turn(admin, Deployment, with_variables("KEPT"))
    assert await variables(admin) == {"KEPT", "NEVER_APPLIED"}


@pytest.mark.parametrize(
    ("verb", "left"), [(CREATE, {"KEPT"}), (APPLY, {"KEPT", "DROPPED"})], ids=["update", "apply"]
)
async def test_so_does_one_of_an_adopted_object_unless_someone_else_applies_it(admin, verb, left):
    await made_by_another(admin, with_variables("KEPT", "DROPPED"), verb, owned=False)
    both, one = with_variables("KEPT", "DROPPED"), with_variables("KEPT")
    await apply_in_turn(admin, Deployment, both, one, adopt=True)
    assert await variables(admin) == left


async def test_a_list_item_goes_with_the_defaults_that_the_old_operator_holds(admin):
    http, extra = {"name": "http", "port": 80}, {"name": "extra", "port": 81}
    await made_by_another(admin, service(http, extra), CREATE)
    await apply_in_turn(admin, Service, service(http, extra), service(http))
    assert [each.port for each in (await admin.get(Service, "web")).spec.ports] == [80]


async def test_a_shared_field_stays_on_an_object_that_we_do_not_own(admin):
    await made_by_another(admin, with_variables("KEPT", "THEIRS"), CREATE, owned=False)
    both, one = with_variables("KEPT", "THEIRS"), with_variables("KEPT")
    await apply_in_turn(admin, Deployment, both, one, owned=False)
    assert await variables(admin) == {"KEPT", "THEIRS"}


async def test_two_controllers_of_one_owner_share_a_field_in_peace(admin, fault_proxy):
    async def run(first, second):
        manager = admin.manager()
        owners, children = manager.informer(ConfigMap), manager.informer(Deployment)
        for name, names in (("first", first), ("second", second)):
            manager.controller(name, owners, applying(with_variables(*names)), owns=[children])
        await run_once(manager)

    await admin.create(ConfigMap, "owner")
    await run(["SHARED", "A"], ["SHARED", "B"])
    fault_proxy.writes.clear()
    await run(["A"], ["SHARED", "B"])
    assert await variables(admin) == {"SHARED", "A", "B"}
    assert [write.verb for write in fault_proxy.writes] == ["patch"]


async def test_a_condition_fits_the_schema_that_kubebuilder_writes(admin, manager):
    class Built(Resource, api="kubebuilder.example.com/v1"):
        status: ResourceStatus = ResourceStatus()

    required = ["lastTransitionTime", "message", "reason", "status", "type"]
    fields = {name: {"type": "string"} for name in required}
    fields["observedGeneration"] = {"type": "integer", "minimum": 0}
    condition = {"type": "object", "properties": fields, "required": required}
    conditions = {"type": "array", "items": condition}
    await admin.define(Built, status={"type": "object", "properties": {"conditions": conditions}})
    await admin.create(Built, "old")
    manager.controller("new", manager.informer(Built), nothing, condition="Ready")
    await run_once(manager)
    assert [each.status for each in (await admin.get(Built, "old")).status.conditions] == ["True"]
