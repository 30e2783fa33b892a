"""What to watch. Users whose specs are equal share one watch and one store."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from informers.errors import UsageError
from informers.objects import Key, ObjectMeta, is_dns_label

Mode = Literal["watch", "stream", "poll"]


class WatchSpec(NamedTuple):
    cls: type
    namespace: str = ""
    labels: str = ""
    fields: str = ""
    transform: Callable[[Any], Any] | None = None
    mode: Mode = "watch"
    poll_interval: float = 5.0
    accepts: Callable[[ObjectMeta], bool] | None = None
    """Keeps only some objects, judged before the rest of each is decoded."""
    deleted_elsewhere: Callable[[Key], None] | None = None
    """Told when an object that is not accepted is deleted."""

    def __str__(self) -> str:
        selectors = ",".join(filter(None, (self.labels, self.fields)))
        where = f" in {self.namespace}" if self.namespace else ""
        return self.cls.__name__ + where + (f" where {selectors}" if selectors else "")


def check_namespace(name: object) -> None:
    if not isinstance(name, str) or not is_dns_label(name):
        raise UsageError(f"{name!r} is not the name of a namespace")
