"""Each Database becomes a role and a database on a PostgreSQL server, and a Secret to log in."""

from .controller import Settings, setup
from .resources import Database, DatabaseSpec

__all__ = ["Database", "DatabaseSpec", "Settings", "setup"]
