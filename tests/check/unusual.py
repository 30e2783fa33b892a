"""Right operators that do what could be taken for a bug."""

import asyncio
import contextlib
import secrets
from datetime import UTC, datetime

from informers import (
    ObjectMeta,
    Permission,
    connect,
    from_dict,
    generation_changed,
)
from informers.api.apps_v1 import Deployment
from informers.api.batch_v1 import Job
from informers.api.core_v1 import (
    ConfigMap,
    Namespace,
    PersistentVolumeClaim,
    Secret,
)
from tests.check.planted import Note, named


def busy(manager):
    """Right, with all that varies by itself: a daemon, a lifespan, timers, chance and the clock."""

    @contextlib.asynccontextmanager
    async def connection():
        async with connect("/no/such/kubeconfig", context="production") as cluster:
            yield cluster

    async def measure(note, ctx):
        while True:
            ctx.set_status(share=secrets.randbelow(1000))
            await ctx.flush_status()
            await asyncio.sleep(0.4)

    async def reconcile(note, ctx):
        await own.value.list(Note, namespace=note.metadata.namespace)
        await ctx.watch(Secret)
        values = {"password": secrets.token_hex(12), "text": note.spec.text}
        await ctx.apply(Secret(metadata=named(note, "login")).with_values(values), once=True)
        fixed = ConfigMap(metadata=named(note, "fixed"), data={"t": note.spec.text}, immutable=True)
        await ctx.apply(fixed, recreate=True)
        ctx.set_status(seen=datetime.now(UTC).isoformat())

    manager.crd(Note)
    own, notes = manager.lifespan(connection), manager.informer(Note)
    manager.daemon("measure", notes, measure)
    manager.controller(
        "busy",
        notes,
        reconcile,
        owns=[manager.informer(ConfigMap)],
        when=generation_changed,
        every=30,
        condition="Ready",
        permissions=[Permission(Secret, "get", "list", "watch", "create", "patch")],
    )


def tenants(manager):
    """A cluster-scoped child, and another inside that."""

    async def reconcile(note, ctx):
        name = f"tenant-{note.metadata.name}"
        await ctx.apply(Namespace(metadata=ObjectMeta(name=name)))
        inside = ObjectMeta(namespace=name, name="welcome")
        await ctx.apply(ConfigMap(metadata=inside, data={"text": note.spec.text}))

    manager.crd(Note)
    elsewhere = [manager.informer(Namespace), manager.informer(ConfigMap)]
    manager.controller("tenants", manager.informer(Note), reconcile, owns_elsewhere=elsewhere)


def migrations(manager):
    """Right: it polls a Job that is made again, counts its rounds, and names a child by chance."""

    async def reconcile(note, ctx):
        if not note.status.seen:
            ctx.set_status(seen=f"store-{secrets.token_hex(4)}")
            ctx.requeue_after(0.1)
            return
        await ctx.apply(ConfigMap(metadata=ObjectMeta(name=note.status.seen), data={"a": "b"}))
        container = {"name": "run", "image": "migrate:1", "args": [note.spec.text]}
        pod = {"restartPolicy": "Never", "containers": [container]}
        metadata = {"name": note.metadata.name[:40]}
        job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata}
        job = await ctx.apply({**job, "spec": {"template": {"spec": pod}}}, recreate=True)
        ctx.set_status(done=bool(job.status.succeeded), share=note.status.share + 1)
        ctx.requeue_after(20)

    manager.crd(Note)
    owns = [manager.informer(Job), manager.informer(ConfigMap)]
    manager.controller(
        "jobs", manager.informer(Note), reconcile, owns=owns, when=generation_changed
    )


def volumes(manager):
    """Right: Kubernetes holds on to its volume claim, as a Pod uses that."""

    async def reconcile(note, ctx):
        metadata, labels = {"name": note.metadata.name}, {"app": note.metadata.uid}
        size = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
        claim = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata}
        await ctx.apply({**claim, "spec": size}, once=True)
        pod = {
            "containers": [{"name": "app", "image": "app:1", "args": [note.spec.text]}],
            "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": note.key.name}}],
        }
        template = {"metadata": {"labels": labels}, "spec": pod}
        spec = {"selector": {"matchLabels": labels}, "template": template}
        await ctx.apply(from_dict(Deployment, {"metadata": metadata, "spec": spec}))

    manager.crd(Note)
    owns = [manager.informer(PersistentVolumeClaim), manager.informer(Deployment)]
    manager.controller("volumes", manager.informer(Note), reconcile, owns=owns)
