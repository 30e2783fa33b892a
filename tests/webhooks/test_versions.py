"""Several versions of a kind, on the real API server."""

import asyncio
import os
import pty
import random
import signal

import pytest

from informers import (
    ApiError,
    Denied,
    InformersError,
    InvalidRequest,
    Manager,
    Resource,
    Unstructured,
    UsageError,
    replace,
)
from informers.api.apiextensions_v1 import CustomResourceDefinition
from tests.docs.blocks import ROOT
from tests.support import eventually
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


@pytest.fixture
async def kinds(cluster):
    kinds = backups()
    yield kinds
    # With its webhook gone, the server would go on trying to list the objects.
    for crd in await cluster.list(CustomResourceDefinition, fields=f"metadata.name={kinds.crd}"):
        plain = {"spec": {"conversion": {"strategy": "None", "webhook": None}}}
        await cluster.patch(crd, plain, if_unchanged=False)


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
            await cluster.create(original)
            seen = await cluster.get(other, original.key)
            await cluster.patch(seen, {"metadata": {"labels": {"touched": "yes"}}})
            back = await cluster.get(type(original), original.key)
            assert (back.spec, back.metadata.labels) == (original.spec, {"touched": "yes"})


async def test_an_edit_wins_over_what_was_kept(manager, cluster, namespace, kinds):
    kinds.stored_as_v1(manager)
    async with manager:
        old = await cluster.get(kinds.V1, (await cluster.create(nightly(kinds, namespace))).key)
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
        key = (await cluster.create(nightly(kinds, namespace))).key
        seconds |= {"dump": 60, "upload": 5}
        for turn in range(60):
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
            await cluster.create(replace(wanted, spec=Times(minute="*", hour="*")))
        made = await cluster.create(
            replace(wanted, metadata=named(namespace, labels={"night": ""}))
        )
        assert made.spec == replace(wanted.spec, hour="1")
        _, output = await kubectl(control_plane, "get", f"backups.v2.{kinds.group}", "-A")
        assert "Warning: use v1 again" in output


async def test_a_failed_conversion_is_logged_and_a_garbled_note_ignored(
    manager, cluster, namespace, kinds, caplog
):
    kinds.stored_as_v2(manager)
    async with manager:
        with pytest.raises(ApiError, match="the operator's log has the cause") as failure:
            await cluster.create(kinds.V1(metadata=named(namespace), spec=Schedule(cron="daily")))
        assert "unpack" in caplog.text
        assert "unpack" not in str(failure.value)
        for number, note in enumerate(["{", "AAAA", '{"fields":{"spec":{"value":7}}}']):
            notes = {"kept.informers/v2": note}
            metadata = named(namespace, f"b{number}", annotations=notes)
            made = await cluster.create(replace(weekly(kinds, namespace), metadata=metadata))
            assert (await cluster.get(kinds.V2, made.key)).spec.hour == "3"


async def test_versions_of_one_shape_need_no_webhook(control_plane, cluster, namespace, kinds):
    class Same(Resource, api=f"{kinds.group}/v1beta1", kind="Backup"):
        spec: Schedule

    manager = local_manager(control_plane, namespace, webhook_listen=None)
    manager.crd(kinds.V1)
    manager.version(Same)
    async with manager:
        pass
    made = await cluster.create(weekly(kinds, namespace))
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


async def test_a_migration_can_be_interrupted_and_then_the_version_dropped(
    control_plane, cluster, namespace, kinds, monkeypatch
):
    def only(cls):
        manager = local_manager(control_plane, namespace)
        manager.crd(cls)
        return manager

    async def stored_versions():
        return (await cluster.get(CustomResourceDefinition, kinds.crd)).status.stored_versions

    async def versions():
        found = await cluster.list(kinds.V2, namespace=namespace)
        return {each.metadata.resource_version for each in found}

    monkeypatch.setenv("BACKUP_GROUP", kinds.group)
    command = [*INFORMERS, "migrate", "tests.webhooks.operators:stored_as_v2"]
    command += ["--kubeconfig", control_plane.kubeconfig]
    async with only(kinds.V1):
        for number in range(430):
            await cluster.apply(weekly(kinds, namespace, f"b{number}"), field_manager="old")
    assert "install the new CRD first" in (await run(*command))[1]
    manager = local_manager(control_plane, namespace)
    kinds.stored_as_v2(manager)
    manager.validator(kinds.V2, refuse)
    async with manager:
        with pytest.raises(InformersError, match="`informers migrate MODULE:setup`"):
            await only(kinds.V2).run()
        before = await versions()

        async def has_begun():
            return await versions() != before

        screen, terminal = pty.openpty()
        slowly = await asyncio.create_subprocess_exec(
            *command, "--qps=0.1", cwd=ROOT, stderr=terminal, env=os.environ | {"TERM": "xterm"}
        )
        os.close(terminal)
        shown = b""
        while b"/430" not in shown:
            shown += await asyncio.to_thread(os.read, screen, 4096)
        await eventually(has_begun)
        slowly.send_signal(signal.SIGKILL)
        await slowly.wait()
        os.close(screen)
        assert await stored_versions() == ("v1", "v2")
        assert await run(*command) == (
            0,
            f"{kinds.crd}: 430 objects rewritten; only v2 is stored\n",
        )
        assert not await versions() & before
        assert await stored_versions() == ("v2",)
    async with only(kinds.V2):
        found = await cluster.list(Unstructured.of(f"{kinds.group}/v2", "Backup"))
        assert {each["spec"]["hour"] for each in found} == {"3"}
        await asyncio.sleep(2)
        for manager_name in ("old", "new"):
            wanted = nightly(kinds, namespace, "b1")
            applied = await cluster.apply(wanted, field_manager=manager_name, force=True)
            assert applied.spec == wanted.spec
