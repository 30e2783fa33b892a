"""The bundled controllers pass the whole check. `make test-check` runs these."""

import math

import pytest

from informers.check import check
from informers_examples import cronjob, deployments, webapp
from informers_examples.gateway.control.declare import declare
from informers_examples.gateway.control.settings import Settings as GatewaySettings
from tests.check.cases import SAMPLES
from tests.databases.conftest import psycopg, server  # noqa: F401

pytestmark = pytest.mark.timeout(1800)


def assert_passes(setup, folder, **options):
    steps = [SAMPLES / folder / name for name in ("1-create.yaml", "2-change.yaml")]
    report = check(setup, *steps, budget=math.inf, **options)
    print(report)
    assert not report.findings
    assert report.tried["killed"] and report.tried["varied"]


def test_webapp():
    assert_passes(webapp.setup, ".")


def test_cronjob():
    assert_passes(cronjob.setup, "cronjob")


def test_databases(server):  # noqa: F811
    from informers_examples.databases.controller import Settings, setup

    url = f"{server} user=keeper password=operator-password dbname=postgres"

    def on_the_server():
        with psycopg.connect(url) as connection:
            roles = connection.execute("SELECT rolname, rolcanlogin FROM pg_roles")
            databases = connection.execute("SELECT datname, datallowconn FROM pg_database")
            return {"roles": dict(roles), "databases": dict(databases)}

    assert_passes(setup, "databases", settings=Settings(database_url=url), observe=on_the_server)


def test_deployments():
    # As in a Deployment's ReplicaSet, an edit of a version's template is the editor's business.
    assert_passes(deployments.setup, "deployments", ignore=["ReplicationController:spec.template"])


def test_gateway(unused_tcp_port):
    settings = GatewaySettings(agent_listen=f"127.0.0.1:{unused_tcp_port}")
    assert_passes(lambda manager: declare(manager, settings, own_crds=True), "gateway")
