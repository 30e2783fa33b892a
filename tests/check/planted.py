"""Small operators with planted bugs. Each is its own repaired twin, unless `bugs` names one."""

import asyncio
import contextlib
import copy
import os
import secrets
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta

from informers import (
    ApiError,
    Blocked,
    Denied,
    Key,
    NotFound,
    ObjectMeta,
    Permission,
    Resource,
    ResourceStatus,
    Struct,
    Unstructured,
    controller_reference,
    replace_at,
)
from informers.api.core_v1 import (
    ConfigMap,
    ResourceQuota,
    ResourceQuotaSpec,
    Secret,
    ServiceAccount,
)
from informers.api.rbac_v1 import PolicyRule, Role


class Settings(Struct):
    bugs: Sequence[str] = ()


class NoteSpec(Struct):
    text: str = "hello"
    footer: str | None = None
    draft: bool = False
    copies: int = 1
    style: Literal["plain", "loud"] = "plain"


class NoteStatus(ResourceStatus):
    done: bool = False
    share: int = 0
    seen: str = ""


class Note(Resource, api="planted.example.com/v1"):
    spec: NoteSpec = NoteSpec()
    status: NoteStatus = NoteStatus()


def named(note, suffix, *, owned=False, **more):
    owners = [controller_reference(note)] if owned else []
    name, namespace = f"{note.metadata.name}-{suffix}", note.metadata.namespace
    return ObjectMeta(name=name, namespace=namespace, owner_references=owners, **more)


def pages(manager, settings: Settings):
    """A page for each note, and a draft on request."""
    bugs = settings.bugs

    async def reconcile(note, ctx):
        spec = note.spec
        data = {"text": spec.text.upper() if spec.style == "loud" else spec.text}
        if spec.footer is not None:
            data["footer"] = spec.footer
        elif "stuck" in bugs and (
            old := maps.get(Key(note.key.namespace, f"{note.key.name}-page"))
        ):
            data = {**old.data, **data}
        try:
            await ctx.apply(ConfigMap(metadata=named(note, "page"), data=data))
        except ApiError:
            if "swallowed" not in bugs:
                raise
        if spec.draft:
            await ctx.apply(ConfigMap(metadata=named(note, "draft"), data={"state": "draft"}))
        if "zero" in bugs or spec.copies:
            ctx.set_status(share=100 // spec.copies)
        if "hot" in bugs:
            ctx.set_status(seen=secrets.token_hex(4))
        if "stamp" in bugs or not note.status.seen:
            ctx.set_status(seen=datetime.now(UTC).isoformat(timespec="seconds"))
        if "blocking" in bugs and not note.status.seen:
            time.sleep(0.7)  # noqa: ASYNC251
        if "forbidden" in bugs:
            await ctx.cluster.list(Secret, namespace=note.metadata.namespace)
        if "stray" in bugs:
            await ctx.apply(ConfigMap(metadata=named(note, "stray")), owned=False)

    manager.crd(Note)
    notes, maps = manager.informer(Note), manager.informer(ConfigMap)
    manager.controller("pages", notes, reconcile, owns=[maps], prune="leftover" not in bugs)


def letters(manager, settings: Settings):
    """Slow, woken again by its own second write, and with a retry loop of its own."""

    async def reconcile(note, ctx):
        await asyncio.sleep(1.2)
        while True:
            try:
                await ctx.apply(ConfigMap(metadata=named(note, "letter"), data={"a": "b"}))
                break
            except ApiError as error:
                if "swallowed" in settings.bugs:
                    break
                if error.status not in (409, 500):
                    raise
                await asyncio.sleep(0.5)
        await ctx.apply(Secret(metadata=named(note, "stamp")))

    manager.crd(Note)
    children = [manager.informer(ConfigMap), manager.informer(Secret)]
    manager.controller("letters", manager.informer(Note), reconcile, owns=children)


def logins(manager, settings: Settings):
    """A password that is made once, a copy of it, and an account with a generated name."""
    bugs = settings.bugs
    passwords = {}

    async def reconcile(note, ctx):
        fresh = passwords.setdefault(note.metadata.uid, secrets.token_hex(12))
        login = Secret(metadata=named(note, "login")).with_values({"password": fresh})
        login = await ctx.apply(login, once="anew" not in bugs)
        await ctx.apply(Secret(metadata=named(note, "copy"), data=login.data))
        if "leak" in bugs:
            print("the password is", login.text["password"])
        if "shown" in bugs:
            ctx.set_status(seen=login.text["password"])
        if "twice" in bugs:
            is_there = note.status.done
        else:
            found = await ctx.cluster.list(ServiceAccount, namespace=note.metadata.namespace)
            is_there = any(each.metadata.controller == controller_reference(note) for each in found)
        if not is_there:
            owners, namespace = [controller_reference(note)], note.metadata.namespace
            metadata = ObjectMeta(generate_name="a-", namespace=namespace, owner_references=owners)
            await ctx.cluster.create(ServiceAccount(metadata=metadata))
        ctx.set_status(done=True)

    manager.crd(Note)
    owns = [manager.informer(Secret), manager.informer(ServiceAccount)]
    manager.controller("logins", manager.informer(Note), reconcile, owns=owns)


def grants(manager, settings: Settings):
    """A role, a quota, a password with a copy, and a short-lived child with a name of its own."""
    bugs = settings.bugs
    first_logins = {}

    async def apply(child, informer, bug, ctx):
        if bug not in bugs or not informer.get(child.key):
            await ctx.apply(child)

    async def reconcile(note, ctx):
        rule = PolicyRule(api_groups=[""], resources=["configmaps"], verbs=["list"])
        await apply(Role(metadata=named(note, "role"), rules=[rule]), roles, "rules", ctx)
        limits = ResourceQuotaSpec(hard={"pods": "10"})
        await apply(ResourceQuota(metadata=named(note, "quota"), spec=limits), quotas, "quota", ctx)
        login = Secret(metadata=named(note, "login"))
        is_edited = note.metadata.generation != note.status.observed_generation
        login = login.with_values({"password": secrets.token_hex(12)})
        login = await ctx.apply(login, once=not ("rotated" in bugs and is_edited))
        if "copy" in bugs:
            login = first_logins.setdefault(note.metadata.uid, login)
        url = f"db://app:{login.text['password']}@db"
        await ctx.apply(Secret(metadata=named(note, "copy")).with_values({"url": url}))
        await run_the_errand(note, ctx)

    async def run_the_errand(note, ctx):
        errand = ConfigMap(metadata=named(note, note.metadata.uid[:8]))
        if not note.status.done:
            await ctx.apply(errand)
            ctx.set_status(done=True)
        elif found := maps.get(errand.key):
            with contextlib.suppress(ApiError if "swallowed" in bugs else NotFound):
                await ctx.cluster.delete(found)

    manager.crd(Note)
    roles, quotas, maps = map(manager.informer, (Role, ResourceQuota, ConfigMap))
    manager.controller(
        "grants",
        manager.informer(Note),
        reconcile,
        condition="Ready",
        owns=[roles, quotas, maps, manager.informer(Secret)],
        permissions=[Permission(ConfigMap, "delete")],
    )


def themes(manager, settings: Settings):
    """Copies the ConfigMap `theme`, which it only reads, into a Secret."""
    bugs = settings.bugs
    uids = {}

    async def reconcile(note, ctx):
        theme = configs.get(Key(note.metadata.namespace, "theme"))
        if theme is None and "stale" in bugs and not note.status.done:
            ctx.set_status(done=True, seen="there was no theme")
        if theme is None:
            raise Blocked("NoTheme")
        if "mutation" in bugs:
            theme.content["data"]["touched"] = "yes"
        first_uid = uids.setdefault(note.key, note.metadata.uid)
        uid = first_uid if "name" in bugs else note.metadata.uid
        child = Secret(metadata=named(note, "theme", owned=True, labels={"note": uid})).with_values(
            theme["data"]
        )
        if "drift" in bugs:
            await write_if_changed(child, ctx)
        else:
            await ctx.apply(child)
        ctx.set_status(done=True)
        if "banner" in bugs and note.spec.text == "first":
            ctx.set_status(seen="the first")

    async def write_if_changed(child, ctx):
        with contextlib.suppress(NotFound):
            if (await ctx.cluster.get(Secret, child.key)).data == child.data:
                return
        await ctx.cluster.apply(child, force=True)

    manager.crd(Note)
    notes = manager.informer(Note)
    # A deep copy is open to change, as the models of kubernetes_asyncio are.
    configs = manager.informer(Unstructured.of("v1", "ConfigMap"), transform=copy.deepcopy)
    watches = {configs: lambda config: [each.key for each in notes]}
    manager.controller(
        "themes",
        notes,
        reconcile,
        owns=[manager.informer(Secret)] if "drift" not in bugs else [],
        watches={} if "unwatched" in bugs else watches,
        permissions=[Permission(Secret, "get", "create", "patch")],
    )


def folder():
    return Path(os.environ["PLANTED_FOLDER"])


def files():
    """The world outside, for `observe`."""
    return sorted(each.name for each in folder().iterdir())


def archives(manager, settings: Settings):
    """A file outside Kubernetes for each note."""
    bugs = settings.bugs

    def path_of(key):
        return folder() / f"{key.namespace}.{key.name[:100]}"

    async def reconcile(note, ctx):
        if "early" in bugs:
            if note.status.done:
                return
            ctx.set_status(done=True)
            await ctx.flush_status()
        await asyncio.to_thread(path_of(note.key).touch)
        ctx.set_status(done=True)

    async def finalize(note, ctx):
        if "stuck" in bugs:
            raise RuntimeError("the archive is busy")
        await asyncio.to_thread(path_of(note.key).unlink, missing_ok="strict" not in bugs)

    async def on_event(key, ctx):
        if notes.get(key):
            await asyncio.to_thread(path_of(key).touch)
        else:
            await asyncio.to_thread(path_of(key).unlink, missing_ok=True)

    manager.crd(Note)
    notes = manager.informer(Note)
    if "edge" in bugs:
        manager.key_controller("archives", on_event, source=notes)
    else:
        manager.controller("archives", notes, reconcile, finalize=finalize)


class Times(Struct):
    minute: int = 0
    hour: int = 0
    zone: str | None = None


class Alarm(Resource, api="planted.example.com/v2"):
    spec: Times = Times()
    status: ResourceStatus = ResourceStatus()


class Clock(Struct):
    at: Annotated[str, Meta(pattern=r"^-?[0-9]{1,9}:-?[0-9]{1,9}$")] = "0:0"


class AlarmV1(Resource, api="planted.example.com/v1", kind="Alarm"):
    spec: Clock = Clock()
    status: ResourceStatus = ResourceStatus()


def alarms(manager, settings: Settings):
    """Two versions, of which the older lacks a field, with a mutator and a validator."""
    bugs = settings.bugs

    def to_v1(new):
        first, second = new.spec.hour, new.spec.minute
        at = f"{second}:{first}" if "swapped" in bugs else f"{first}:{second}"
        return AlarmV1(metadata=new.metadata, spec=Clock(at=at), status=new.status)

    def from_v1(old):
        hour, minute = map(int, old.spec.at.split(":"))
        return Alarm(metadata=old.metadata, spec=Times(minute=minute, hour=hour), status=old.status)

    async def label(request):
        return replace_at(request.object, lambda alarm: alarm.metadata.labels, {"rings": "yes"})

    async def not_at_midnight(request):
        spec = request.object.spec
        if "validator" in bugs and spec.zone is not None:
            spec.zone[0]
        if spec.hour == 0:
            raise Denied("people sleep then", field="spec.hour")

    async def reconcile(alarm, ctx):
        await ctx.apply(ConfigMap(metadata=named(alarm, "bell"), data={"h": str(alarm.spec.hour)}))

    manager.crd(Alarm)
    manager.version(AlarmV1, to_storage=from_v1, from_storage=to_v1)
    manager.mutator(Alarm, label)
    manager.validator(Alarm, not_at_midnight)
    manager.controller(
        "alarms", manager.informer(Alarm), reconcile, owns=[manager.informer(ConfigMap)]
    )
