"""Several versions of a kind, on the real API server."""

import asyncio
import os
import pty
import random
from contextlib import AsyncExitStack

import pytest

from informers import (
    ApiError,
    Denied,
    InformersError,
    InvalidRequest,
    Key,
    Manager,
    Resource,
    UsageError,
    connect,
    replace,
)
from informers.api.apiextensions_v1 import CustomResourceDefinition
from informers.testing import ControlPlane
from tests.docs.blocks import ROOT
from tests.support import eventually, manifests, total
from tests.webhooks.support import (
    INFORMERS,
    Schedule,
    Step,
    TimedStep,
    Times,
    backups,
    kubectl,
    local_manager,
    named,
    refuse,
    run,
)


def nightly(kinds, namespace, name="b"):
    steps = [TimedStep(name="dump", seconds=60), TimedStep(name="upload", seconds=5)]
    spec = Times(minute="0", hour="3", zone="Asia/Tokyo", steps=steps)
    return kinds.V2(metadata=named(namespace, name), spec=spec)


def weekly(kinds, namespace, name="b"):
    spec = Schedule(cron="0 3 * * SUN", steps=[Step(name="dump", command="pg_dump")])
    return kinds.V1(metadata=named(namespace, name), spec=spec)


@pytest.mark.parametrize("declare", ["stored_as_v1", "stored_as_v2"])
async def test_a_round_trip_loses_nothing(manager, cluster, namespace, kinds, declare):
    getattr(kinds, declare)(manager)
    async with manager:
        for original, other in (
            (nightly(kinds, namespace, "new"), kinds.V1),
            (weekly(kinds, namespace, "old"), kinds.V2),
        ):
            await cluster.apply(original)
            seen = await cluster.get(other, original.key)
            await cluster.patch(seen, {"metadata": {"labels": {"touched": "yes"}}})
            back = await cluster.get(type(original), original.key)
            assert (back.spec, back.metadata.labels) == (original.spec, {"touched": "yes"})


async def test_an_edit_wins_over_what_was_kept(manager, cluster, namespace, kinds):
    kinds.stored_as_v1(manager)
    async with manager:
        old = await cluster.get(kinds.V1, (await cluster.apply(nightly(kinds, namespace))).key)
        steps = [Step(name="check"), old.spec.steps[1]]
        await cluster.patch(old, replace(old, spec=Schedule(cron="5 4 * * MON", steps=steps)))
        new = await cluster.get(kinds.V2, old.key)
        steps = [TimedStep(name="check"), TimedStep(name="upload", seconds=5)]
        assert new.spec == Times(minute="5", hour="4", zone="Asia/Tokyo", steps=steps)
        await cluster.patch(new, {"spec": {"hour": "6", "zone": None}})
        assert (await cluster.get(kinds.V1, old.key)).spec.cron == "5 6 * * *"
        assert (await cluster.get(kinds.V2, old.key)).spec.zone is None


async def test_random_edits_in_both_versions_keep_what_they_do_not_touch(
    manager, cluster, namespace, kinds
):
    kinds.stored_as_v1(manager)
    chance, commands, seconds = random.Random(15), {}, {}
    async with manager:
        key = (await cluster.apply(nightly(kinds, namespace))).key
        seconds |= {"dump": 60, "upload": 5}
        for turn in range(30):
            is_old = chance.random() < 0.5
            obj = await cluster.get(kinds.V1 if is_old else kinds.V2, key)
            steps = [each for each in obj.spec.steps if chance.random() < 0.85]
            name = f"s{turn}"
            if is_old:
                steps.append(Step(name=name, command=commands.setdefault(name, f"run {turn}")))
            else:
                steps.append(TimedStep(name=name, seconds=seconds.setdefault(name, turn)))
            chance.shuffle(steps)
            await cluster.patch(obj, {"spec": {"steps": steps}})
            names = [each.name for each in steps]
            old, new = await cluster.get(kinds.V1, key), await cluster.get(kinds.V2, key)
            found = [(each.name, each.command) for each in old.spec.steps]
            assert found == [(name, commands.get(name, "")) for name in names]
            found = [(each.name, each.seconds) for each in new.spec.steps]
            assert found == [(name, seconds.get(name)) for name in names]
            assert new.spec.zone == "Asia/Tokyo"


async def test_appliers_of_both_versions_share_an_object(manager, cluster, namespace, kinds):
    kinds.stored_as_v1(manager)
    labelled = {"apiVersion": f"{kinds.group}/v1", "kind": "Backup"}
    labelled["metadata"] = named(namespace, labels={"team": "a"})
    wanted = nightly(kinds, namespace)
    async with manager:
        await cluster.apply(wanted, field_manager="new")
        await cluster.apply(labelled, field_manager="old")
        assert (await cluster.apply(wanted, field_manager="new")).spec == wanted.spec
        await cluster.apply({**labelled, "metadata": named(namespace)}, field_manager="old")
        wanted = replace(wanted, spec=replace(wanted.spec, zone=None))
        stored = await cluster.apply(wanted, field_manager="new")
    assert (stored.spec, stored.metadata.labels) == (wanted.spec, {})


async def test_a_handler_guards_the_other_versions_too(
    manager, cluster, control_plane, namespace, kinds
):
    async def not_too_often(request):
        if request.object.spec.cron.startswith("* "):
            raise Denied("too often", field="spec.cron")

    async def at_night(request):
        return replace(request.object, spec=replace(request.object.spec, cron="0 1 * * *"))

    kinds.stored_as_v1(manager, deprecated="use v1 again")
    manager.validator(kinds.V1, not_too_often)
    manager.mutator(kinds.V1, at_night, labels="night")
    async with manager:
        wanted = nightly(kinds, namespace)
        with pytest.raises(InvalidRequest, match="too often"):
            await cluster.apply(replace(wanted, spec=Times(minute="*", hour="*")))
        made = await cluster.apply(replace(wanted, metadata=named(namespace, labels={"night": ""})))
        assert made.spec == replace(wanted.spec, hour="1")
        _, output = await kubectl(control_plane, "get", f"backups.v2.{kinds.group}", "-A")
        assert "Warning: use v1 again" in output


async def test_a_failed_conversion_is_logged_and_a_garbled_note_ignored(
    manager, cluster, namespace, kinds, caplog
):
    kinds.stored_as_v2(manager)
    async with manager:
        with pytest.raises(ApiError, match="the operator's log has the cause") as failure:
            await cluster.apply(kinds.V1(metadata=named(namespace), spec=Schedule(cron="daily")))
        assert "unpack" in caplog.text
        assert "unpack" not in str(failure.value)
        for number, note in enumerate(["{", "AAAA", '{"fields":{"spec":{"value":7}}}']):
            notes = {"kept.informers/v2": note}
            metadata = named(namespace, f"b{number}", annotations=notes)
            made = await cluster.apply(replace(weekly(kinds, namespace), metadata=metadata))
            assert (await cluster.get(kinds.V2, made.key)).spec.hour == "3"


async def test_versions_of_one_shape_need_no_webhook(control_plane, cluster, namespace, kinds):
    class Same(Resource, api=f"{kinds.group}/v1beta1", kind="Backup"):
        spec: Schedule

    manager = local_manager(control_plane, namespace, webhook_listen=None)
    manager.crd(kinds.V1)
    manager.version(Same)
    async with manager:
        pass
    made = await cluster.apply(weekly(kinds, namespace))
    assert (await cluster.get(Same, made.key)).spec == made.spec


def test_mistakes_in_declaring_are_explained():
    kinds, manager = backups(), Manager()
    with pytest.raises(UsageError, match=r"Call manager\.crd\(\) first"):
        manager.version(kinds.V2)
    manager.crd(kinds.V1)
    with pytest.raises(UsageError, match=r"manager\.version\(\)"):
        manager.crd(kinds.V2)
    with pytest.raises(UsageError, match="different fields"):
        manager.version(kinds.V2)
    with pytest.raises(UsageError, match="give both"):
        manager.version(kinds.V2, to_storage=str)
    with pytest.raises(UsageError, match="already declared"):
        manager.version(kinds.V1)


async def test_an_informer_resumes_after_a_conversion_outage_without_a_list(unused_tcp_port):
    def converter():
        manager = local_manager(plane, "default", webhook_listen=f"127.0.0.1:{unused_tcp_port}")
        kinds.stored_as_v1(manager)
        return manager

    # The watch cache would hide the first half minute of the outage.
    plane = ControlPlane(apiserver_flags=["--watch-cache=false"], controller_manager=False)
    kinds = backups()
    async with plane, connect(plane.kubeconfig) as cluster, AsyncExitStack() as stack:
        async with converter():
            informer = await stack.enter_async_context(cluster.informer(kinds.V2))
        await cluster.apply(weekly(kinds, "default"))
        await eventually(lambda: total(cluster.registry, "informer_watch_restarts_total") >= 2)
        async with converter():
            await eventually(lambda: len(informer) == 1)
        assert total(cluster.registry, "informer_lists_total") == 1


async def test_a_local_run_does_not_take_the_conversions_of_an_installed_operator(
    control_plane, cluster, namespace, kinds
):
    await cluster.create(manifests("tests.webhooks.operators:stored_as_v2")[0])
    manager = local_manager(control_plane, namespace)
    kinds.stored_as_v2(manager)
    with pytest.raises(InformersError, match="would leave the installed operator"):
        await manager.run()


async def test_a_migration_can_be_interrupted_and_then_the_version_dropped(
    control_plane, cluster, fault_proxy, namespace, kinds
):
    def only(cls):
        manager = local_manager(control_plane, namespace)
        manager.crd(cls)
        return manager

    async def stored_versions():
        return (await cluster.get(CustomResourceDefinition, kinds.crd)).status.stored_versions

    command = [*INFORMERS, "migrate", "tests.webhooks.operators:stored_as_v2"]
    command += ["--kubeconfig", fault_proxy.kubeconfig]
    async with only(kinds.V1):
        for number in range(20):
            await cluster.apply(weekly(kinds, namespace, f"b{number}"), field_manager="old")
    manager = local_manager(control_plane, namespace)
    kinds.stored_as_v2(manager)
    manager.validator(kinds.V2, refuse)
    async with manager:
        with pytest.raises(InformersError, match="`informers migrate MODULE:setup`"):
            await only(kinds.V2).run()
        with fault_proxy.stall(name="b7"):
            await kill_when_shown(command, b"19/20")
        assert await stored_versions() == ("v1", "v2")
        assert await run(*command) == (0, f"{kinds.crd}: 20 objects rewritten; only v2 is stored\n")
        assert await stored_versions() == ("v2",)
        assert (await cluster.get(kinds.V1, Key(namespace, "b7"))).spec.cron == "0 3 * * SUN"
    async with only(kinds.V2):
        found = await cluster.list(kinds.V2)
        assert [each.spec.hour for each in found] == ["3"] * 20
        # This fails if the object's managedFields still name v1.
        wanted = nightly(kinds, namespace, "b7")
        assert (await cluster.apply(wanted, field_manager="old")).spec == wanted.spec


async def kill_when_shown(command, text):
    screen, terminal = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "120"}
    process = await asyncio.create_subprocess_exec(
        *command, cwd=ROOT, stderr=terminal, env=environment
    )
    os.close(terminal)
    try:
        shown = b""
        while text not in shown:
            shown += await asyncio.to_thread(os.read, screen, 4096)
    finally:
        process.kill()
        await process.wait()
        os.close(screen)


def test_what_was_kept_stays_out_of_a_repr():
    assert "hunter22" not in repr(named("shop", annotations={"kept.informers/v2": "hunter22"}))
