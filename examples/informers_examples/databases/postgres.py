"""What is done on the server. Each function may be cut short and run again."""

from psycopg import AsyncConnection
from psycopg.sql import SQL, Identifier, Literal


async def provide(server: AsyncConnection, name: str, password: str) -> None:
    # Only a hash is sent, so that the password cannot reach the server's log.
    hashed = server.pgconn.encrypt_password(password.encode(), name.encode(), b"scram-sha-256")
    if not await _select(server, "SELECT 1 FROM pg_roles WHERE rolname = %s", name):
        await _run(server, "CREATE ROLE {0} ROLE CURRENT_USER", name)
    await _run(server, "ALTER ROLE {0} LOGIN PASSWORD {1}", name, hashed.decode())
    if not await _select(server, "SELECT 1 FROM pg_database WHERE datname = %s", name):
        await _run(server, "CREATE DATABASE {0} OWNER {0} ALLOW_CONNECTIONS false", name)
    await _run(server, "REVOKE ALL ON DATABASE {0} FROM PUBLIC", name)
    await _run(server, "ALTER DATABASE {0} ALLOW_CONNECTIONS true", name)


async def retire(server: AsyncConnection, name: str, *, drop: bool) -> None:
    if drop:
        await _run(server, "DROP DATABASE IF EXISTS {0} WITH (FORCE)", name)
        await _run(server, "DROP ROLE IF EXISTS {0}", name)
    elif await _select(server, "SELECT 1 FROM pg_roles WHERE rolname = %s", name):
        await _run(server, "ALTER ROLE {0} NOLOGIN", name)


async def size_of(server: AsyncConnection, name: str) -> int:
    query = "SELECT pg_database_size(oid) FROM pg_database WHERE datname = %s"
    return await _select(server, query, name)


async def _select(server: AsyncConnection, query: str, name: str) -> int:
    row = await (await server.execute(query, [name])).fetchone()
    return int(row[0] or 0) if row else 0


async def _run(server: AsyncConnection, statement: str, name: str, *values: str) -> None:
    await server.execute(SQL(statement).format(Identifier(name), *map(Literal, values)))
