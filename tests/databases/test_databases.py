"""The databases example, on a real PostgreSQL, with no more rights than it declares."""

import json

import psycopg
import pytest

from informers import Key, Manager, connect
from informers.api.core_v1 import Secret
from informers_examples.databases import Database, Settings, setup
from tests.docs.blocks import ROOT
from tests.support import manifests


@pytest.fixture
async def operator(admin, control_plane, fault_proxy, server):
    name, home = admin.namespace, admin.namespace
    printed = manifests("informers_examples.databases:setup", "--name", name, "--install-in", home)
    (file := admin.folder / "install.json").write_text("".join(map(json.dumps, printed)))
    await admin.kubectl("apply", "-f", str(file))
    await admin.kubectl(
        "wait", "--for=condition=Established", "crd/databases.databases.example.com"
    )
    url = f"{server} user=keeper password=operator-password dbname=postgres"

    def make():
        manager = Manager(connect(fault_proxy.kubeconfig_for(home, name)))
        setup(manager, Settings(database_url=url, pool_size=2, measure_every=0.2))
        return manager

    return make


def query(server, login, statement, database=None):
    user, password = login.text["username"], login.text["password"]
    options = {"user": user, "password": password, "dbname": database or login.text["database"]}
    with psycopg.connect(server, **options) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


async def ready(admin, name, **spec):
    await admin.create(Database, name, spec=spec)
    await admin.condition(Database, name, lambda condition: condition.status == "True")
    return await admin.get(Secret, name)


async def accept(admin, target, senders):
    annotation = f"databases.example.com/accept-from={senders}"
    await admin.kubectl("annotate", "--overwrite", "namespace", target, annotation)


async def delete(admin, name):
    await admin.delete(Database, name, propagation="Background")
    await admin.until_gone(Database, name)


async def test_a_database_from_creation_to_deletion(operator, admin, server, other, cluster):
    copy = Key(other, f"{admin.namespace}.shop")
    await accept(admin, other, admin.namespace)
    async with operator():
        login = await ready(admin, "shop", copyTo=other, dropOnDelete=True)
        assert (await cluster.get(Secret, copy)).data == login.data
        small = await admin.until(Database, "shop", lambda it: it.status.size_bytes)
        query(server, login, "CREATE TABLE t AS SELECT generate_series(1, 100000)")
        await admin.until(
            Database, "shop", lambda it: it.status.size_bytes > small.status.size_bytes
        )
    async with operator() as manager:
        await manager.settle()
        assert query(server, login, "SELECT count(*) FROM t") == [(100000,)]
        await delete(admin, "shop")
    assert await cluster.list(Secret, namespace=other) == []
    with psycopg.connect(server, user="root", password="root-password", dbname="postgres") as root:
        name = [login.text["database"]]
        assert not root.execute("SELECT 1 FROM pg_database WHERE datname = %s", name).fetchall()
        assert not root.execute("SELECT 1 FROM pg_roles WHERE rolname = %s", name).fetchall()


async def test_a_copy_exists_only_while_its_namespace_accepts_it(operator, admin, other, cluster):
    async def copies_once(reason):
        await admin.condition(Database, "guest", lambda condition: condition.reason == reason)
        return len(await cluster.list(Secret, namespace=other))

    async with operator():
        await admin.create(Database, "guest", spec={"copyTo": other})
        assert await copies_once("CopyRefused") == 0
        await accept(admin, other, f"first, {admin.namespace}")
        assert await copies_once("Reconciled") == 1
        await accept(admin, other, f"{admin.namespace}-2")
        assert await copies_once("CopyRefused") == 0


async def test_data_outlives_its_object_by_default(operator, admin, server):
    async with operator():
        old = await ready(admin, "kept")
        query(server, old, "CREATE TABLE t AS SELECT 7")
        await delete(admin, "kept")
        with pytest.raises(psycopg.OperationalError, match="not permitted to log in"):
            query(server, old, "SELECT 1")
        await admin.cluster.delete(old)
        new = await ready(admin, "kept")
    assert new.data != old.data and query(server, new, "SELECT * FROM t") == [(7,)]


async def test_tenants_are_kept_apart_even_with_long_names(operator, admin, server):
    async with operator():
        one, two = [await ready(admin, "a" * 100 + end) for end in (".1", ".2")]
    with pytest.raises(psycopg.OperationalError, match="permission denied"):
        query(server, one, "SELECT 1", database=two.text["database"])


def test_it_is_short():
    files = (ROOT / "examples/informers_examples/databases").glob("*.py")
    assert 0 < sum(len(each.read_text().splitlines()) for each in files) < 150
