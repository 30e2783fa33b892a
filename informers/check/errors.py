"""The error of a check that could not be made."""

from informers.errors import InformersError


class CannotCheck(InformersError):
    """The operator or its samples cannot be run at all. The message says why."""
