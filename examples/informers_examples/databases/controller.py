"""Run it with `informers run informers_examples.databases:setup`."""

import asyncio
import hashlib
import secrets

from psycopg_pool import AsyncConnectionPool

from informers import Context, Manager, ObjectMeta, Struct, field, generation_changed
from informers.api.core_v1 import Namespace, Secret

from . import postgres
from .resources import Database

LABELS = {"app.kubernetes.io/managed-by": "databases"}
ACCEPT_FROM = "databases.example.com/accept-from"


class Settings(Struct):
    database_url: str = field(secret=True)
    """The server, with a login that may create roles and databases."""
    pool_size: int = 5
    measure_every: float = 30
    """Seconds between two readings of a database's size."""


def name_of(database: Database) -> str:
    """PostgreSQL cuts names at 63 bytes, so a hash keeps long ones apart."""
    digest = hashlib.sha256(str(database.key).encode()).hexdigest()[:16]
    return f"k8s_{database.metadata.name[:40]}_{digest}"


def accepts(target: Namespace | None, sender: str) -> bool:
    named = target.metadata.annotations.get(ACCEPT_FROM, "") if target else ""
    return sender in named.replace(",", " ").split()


def setup(manager: Manager, settings: Settings) -> None:
    def connections() -> AsyncConnectionPool:
        url, size = settings.database_url, settings.pool_size
        return AsyncConnectionPool(url, min_size=size, open=False, kwargs={"autocommit": True})

    manager.crd(Database)
    pool = manager.lifespan(connections)
    databases, logins = manager.informer(Database), manager.informer(Secret, labels=LABELS)
    namespaces, by_target = manager.informer(Namespace), databases.index(lambda d: [d.spec.copy_to])

    async def reconcile(database: Database, ctx: Context) -> None:
        name, key = name_of(database), database.key
        values = {"username": name, "database": name, "password": secrets.token_urlsafe()}
        login = Secret(metadata=ObjectMeta(name=key.name, labels=LABELS)).with_values(values)
        login = await ctx.apply(login, once=True)  # stored before the server hears of it
        async with pool.value.connection() as server:
            await postgres.provide(server, name, login.text["password"])
        if (target := database.spec.copy_to) and not accepts(namespaces.get(target), key.namespace):
            why = f"the annotation {ACCEPT_FROM} of {target} does not name {key.namespace}"
            ctx.set_condition("Ready", False, "CopyRefused", why)  # raising would prune no old copy
        elif target:
            copy = ObjectMeta(namespace=target, name=f"{key.namespace}.{key.name}", labels=LABELS)
            await ctx.apply(Secret(metadata=copy, data=login.data))

    async def finalize(database: Database, ctx: Context) -> None:
        async with pool.value.connection() as server:
            await postgres.retire(server, name_of(database), drop=database.spec.drop_on_delete)

    async def measure(database: Database, ctx: Context) -> None:
        while True:
            async with pool.value.connection() as server:
                ctx.set_status(size_bytes=await postgres.size_of(server, name_of(database)))
            await ctx.flush_status()
            await asyncio.sleep(settings.measure_every)

    manager.daemon("sizes", databases, measure)
    manager.controller(
        "databases",
        databases,
        reconcile,
        finalize=finalize,
        condition="Ready",
        when=generation_changed,
        every=600,  # no watch reports what is changed on the server by hand
        owns=[logins],
        owns_elsewhere=[logins],
        watches={namespaces: lambda namespace: by_target.keys_for(namespace.metadata.name)},
        prune=True,
    )
