"""The Database kind."""

from informers import Resource, ResourceStatus, Struct


class DatabaseSpec(Struct):
    copy_to: str | None = None
    """A namespace that gets a copy of the Secret, named NAMESPACE.NAME, if it accepts one."""
    drop_on_delete: bool = False
    """By default the data outlives this object, and another of the same name gets it back."""


class DatabaseStatus(ResourceStatus):
    size_bytes: int = 0


class Database(Resource, api="databases.example.com/v1"):
    spec: DatabaseSpec = DatabaseSpec()
    status: DatabaseStatus = DatabaseStatus()
