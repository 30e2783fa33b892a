"""The keys that need attention: ordered, filtered, and grouped by their cause."""

from collections.abc import Iterable
from itertools import chain, groupby, islice, zip_longest
from typing import NamedTuple

from informers.debug.shapes import Group
from informers.objects import Key

GRAVEST_FIRST = (
    "running", "hot_loop", "backing_off", "terminal", "set_aside", "awaiting_own_writes", "blocked",
)  # fmt: skip


class Trouble(NamedTuple):
    """Its state stays the same while a failing key is tried again, so lists keep their order."""

    state: str
    controller: str
    cause: str
    key: Key
    details: str = ""

    @property
    def group(self) -> tuple[str, str, str]:
        return self.state, self.controller, self.cause


class Filter(NamedTuple):
    """An empty field lets everything through."""

    controller: str = ""
    namespace: str = ""
    state: str = ""
    cause: str = ""
    text: str = ""

    def admits(self, trouble: Trouble) -> bool:
        return (
            self.controller in ("", trouble.controller)
            and self.namespace in ("", trouble.key.namespace)
            and self.state in ("", trouble.state)
            and self.cause in ("", trouble.cause)
            and self.text.lower() in f"{trouble.key}\n{trouble.cause}\n{trouble.details}".lower()
        )


def in_order(troubles: Iterable[Trouble]) -> list[Trouble]:
    return sorted(troubles, key=lambda each: (GRAVEST_FIRST.index(each.state), each))


def grouped(ordered: Iterable[Trouble]) -> list[Group]:
    return [Group(*group, sum(1 for _ in each)) for group, each in groupby(ordered, _group)]


def sample(ordered: Iterable[Trouble], count: int) -> list[Trouble]:
    """From each group in turn, so that a thousand keys with one cause do not hide another."""
    groups = [list(each) for _, each in groupby(ordered, _group)]
    return in_order(islice(filter(None, chain.from_iterable(zip_longest(*groups))), count))


def _group(trouble: Trouble) -> tuple[str, str, str]:
    return trouble.group
