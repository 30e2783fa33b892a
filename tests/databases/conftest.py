import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from tests.life.conftest import admin, other  # noqa: F401

psycopg = pytest.importorskip("psycopg", reason="needs the databases extra")


@pytest.fixture(scope="module")
def server():
    """The connection string, less a login, of a PostgreSQL that has only a private socket."""
    programs = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    if not programs:
        pytest.skip("needs Debian's postgresql")
    folder = programs[-1].parent
    account = {"user": "nobody"} if os.geteuid() == 0 else {}  # it refuses to run as root
    with tempfile.TemporaryDirectory(prefix="postgres-") as directory:
        (password := Path(directory, "password")).write_text("root-password")
        if account:
            shutil.chown(directory, **account)
        data, options = Path(directory, "data"), {"cwd": directory, **account}
        login = ["--username=root", f"--pwfile={password}", "--auth=scram-sha-256"]
        command = [folder / "initdb", "--no-sync", "--locale=C", "--encoding=UTF8", *login, data]
        subprocess.run(command, check=True, capture_output=True, **options)
        command = [folder / "postgres", "-D", data, "-F", "-k", directory, "-h", ""]
        with subprocess.Popen(command, **options) as process:
            try:
                for _ in range(600):
                    if not subprocess.call([folder / "pg_isready", "-q", "-h", directory]):
                        break
                    time.sleep(0.05)
                root = f"host={directory} user=root password=root-password dbname=postgres"
                with psycopg.connect(root, autocommit=True) as connection:
                    rights = "LOGIN CREATEROLE CREATEDB PASSWORD 'operator-password'"
                    connection.execute(f"CREATE ROLE keeper {rights}")
                yield f"host={directory}"
            finally:
                process.send_signal(subprocess.signal.SIGQUIT)
