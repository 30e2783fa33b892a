"""The right state after each step, and what varies by itself. Undisturbed runs teach both."""

import fnmatch
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from informers.check.errors import CannotCheck
from informers.check.leaves import Path, dotted
from informers.check.states import OUTSIDE, Item, State

ANY_NAME = "*"
Spot = tuple[str, str, Path]
"""A kind, a name and a path. The empty path stands for whether the object exists."""
_SHORTEST_LINKED = 8
_CLOCK = re.compile(r"\d\d:\d\d|^[-\d_TZ]+$")
"""Two times in a format of the user's own are equal only by chance."""


@dataclass(frozen=True)
class Difference:
    spot: Spot
    right: Any
    found: Any
    item: Item
    other: Spot | None = None
    """If set, the value may be anything, but must contain the one there."""

    @property
    def is_surplus(self) -> bool:
        """Whether there are more such objects than there should be."""
        return not self.spot[2] and bool(self.found > self.right)


class Ignored:
    def __init__(self, rules: Sequence[str]) -> None:
        self._rules = []
        for rule in rules:
            what, _, path = rule.partition(":")
            if not re.fullmatch(r"[A-Za-z*][\w*]*(/.+)?", what):
                raise CannotCheck(f"cannot ignore {rule!r}: write KIND or KIND:path.to.field")
            kind, _, name = what.partition("/")
            pattern = ".*".join(map(re.escape, path.lstrip(".").split("*")))
            below = re.compile(pattern + r"($|[.\[])" if path else "")
            self._rules.append((kind.lower(), name or "*", below))

    def __call__(self, kind: str, name: str, path: Path = ()) -> bool:
        return any(below.match(dotted(path)) for below in self._rules_for(kind, name))

    def touches(self, kind: str, name: str) -> bool:
        """Whether any part of the object is ignored."""
        return bool(self._rules_for(kind, name))

    def _rules_for(self, kind: str, name: str) -> list[re.Pattern[str]]:
        return [
            below
            for kinds, names, below in self._rules
            if fnmatch.fnmatchcase(kind.lower(), kinds) and fnmatch.fnmatchcase(name, names)
        ]


class Reference:
    def __init__(self, ignored: Ignored) -> None:
        self.states: dict[int, State] = {}
        self.ignored = ignored
        self._varying: set[Spot] = set()
        self._restless: set[Spot] = set()
        """What periodic work changes, even within one run."""
        self._names: defaultdict[str, set[str]] = defaultdict(set)
        self._generated: defaultdict[str, set[str]] = defaultdict(set)
        self._links: dict[int, set[tuple[Spot, Spot]]] = {}

    def learn(self, stage: int, state: State) -> None:
        if stage not in self.states:
            self.states[stage] = [each for each in state if not each.is_inherited]
            for item in self.states[stage]:
                self._names[item.kind].add(item.name)
            self._links[stage] = set()
            return
        right = self.states[stage]
        self._learn_names(right, state)
        self._varying.update(_with_generated_keys(list(self._compare(right, state))))
        found = self._copies(right) & self._copies(state)
        self._links[stage] = (self._links[stage] & found) or found

    def learn_created(self, one: set[tuple[str, str]], other: set[tuple[str, str]]) -> None:
        """Takes the kinds and names that two runs created, as no state shows a short-lived one."""
        kinds = {kind for kind, _ in one - other} & {kind for kind, _ in other - one}
        for kind, name in one & other:
            self._names[kind].add(name)
        for kind, name in one ^ other:
            self._generated[kind].update([name] if kind in kinds else [])

    def learn_restless(self, before: State, after: State) -> None:
        self._learn_names(before, after)
        self._restless.update(_with_generated_keys(list(self._compare(before, after))))

    def mark_restless(self, kind: str, name: str, path: Path) -> None:
        self._restless.add((kind, self.name_of(kind, name), path))

    def name_of(self, kind: str, name: str) -> str:
        """An object whose name is generated is known only by its kind."""
        generated = self._generated[kind]
        is_fixed = not generated or (name in self._names[kind] and name not in generated)
        return name if is_fixed else ANY_NAME

    def varies(self, kind: str, name: str, path: Path) -> bool:
        spot = kind, self.name_of(kind, name), path
        return _covers(self._varying, spot) or _covers(self._restless, spot)

    def differences(self, stage: int, state: State) -> list[Difference]:
        return [*self.changes(self.states[stage], state), *self.broken_links(stage, state)]

    def changes(self, before: State, after: State) -> list[Difference]:
        return [each for each in self._compare(before, after) if self._counts(each, self._varying)]

    def exact_changes(self, before: State, after: State) -> list[Difference]:
        """Within one run, even a random value must stay as it is."""
        return [each for each in self._compare(before, after, exact=True) if self._counts(each)]

    def _counts(self, difference: Difference, *excuses: set[Spot]) -> bool:
        kind, _, path = spot = difference.spot
        is_excused = any(_covers(each, spot) for each in (self._restless, *excuses))
        return not (is_excused or self.ignored(kind, difference.item.name, path))

    def _learn_names(self, one: State, other: State) -> None:
        ours, theirs = ({(each.kind, each.name) for each in state} for state in (one, other))
        new = {each.kind for each in other if (each.kind, each.name) not in ours}
        for kind, name in ours - theirs:
            self._generated[kind].update([name] if kind in new else [])
        for item in other:
            if (item.kind, item.name) not in ours and not item.is_inherited:
                self._generated[item.kind].add(item.name)

    def _groups(self, state: State) -> dict[tuple[str, str], list[Item]]:
        groups = defaultdict(list)
        for item in state:
            groups[item.kind, self.name_of(item.kind, item.name)].append(item)
        return groups

    def _compare(self, right: State, found: State, exact: bool = False) -> Iterator[Difference]:
        wanted, present = self._groups(right), self._groups(found)
        for group in dict.fromkeys([*wanted, *present]):
            ours, theirs = wanted.get(group, []), list(present.get(group, ()))
            # What an earlier run left outside can stand in for a thing, and is never one too many.
            fresh = [[each for each in side if not each.is_inherited] for side in (ours, theirs)]
            if group[1] == ANY_NAME:
                ours, theirs = fresh
            if len(fresh[0]) > len(theirs) or len(fresh[1]) > len(ours):
                yield Difference((*group, ()), len(ours), len(theirs), (theirs or ours)[-1])
            for item in ours[: len(theirs)]:
                options = [_unequal(group, item, each, exact) for each in theirs]
                best = min(range(len(options)), key=lambda at: self._distance(options[at]))
                del theirs[best]
                yield from options[best]

    def _distance(self, differences: list[Difference]) -> tuple[int, int]:
        return sum(self._counts(each, self._varying) for each in differences), len(differences)

    def _values(self, state: State) -> dict[Spot, tuple[Any, Item]]:
        values = {}
        for group, (item, *others) in self._groups(state).items():
            if not (others or item.is_inherited):
                values.update({(*group, p): (value, item) for p, value in item.exact.items()})
                name = item.raw.get("metadata", {}).get("name", item.name)
                values[*group, ("metadata", "name")] = name, item
        return values

    def _copies(self, state: State) -> set[tuple[Spot, Spot]]:
        """Where a generated value is, and where it is again: as a copy, or inside a URL."""
        places: defaultdict[str, list[Spot]] = defaultdict(list)
        for spot, (value, item) in self._values(state).items():
            is_name = spot[2] == ("metadata", "name") and ANY_NAME in spot[1]
            if (
                isinstance(value, str)
                and len(value) >= _SHORTEST_LINKED
                and not _CLOCK.search(value)
            ):
                is_random = spot in self._varying and "<time>" not in str(item.leaves.get(spot[2]))
                places[value] += [spot] * (is_name or is_random)
        links = {(min(spots), s) for spots in places.values() for s in spots if s != min(spots)}
        for value, spots in places.items():
            if source := min((each for each in spots if each[0] == "Secret"), default=None):
                around = (places[each] for each in places if value in each and value != each)
                links.update((source, spot) for each in around for spot in each)
        return links

    def broken_links(self, stage: int, state: State) -> Iterator[Difference]:
        values = self._values(state) if self._links[stage] else {}
        for one, other in sorted(self._links[stage]):
            is_there = one in values and other in values
            if is_there and str(values[one][0]) not in str(values[other][0]):
                ends = [Difference(spot, None, None, values[spot][1]) for spot in (one, other)]
                if all(map(self._counts, ends)):
                    yield Difference(other, None, None, values[other][1], one)


def _unequal(group: tuple[str, str], one: Item, other: Item, exact: bool) -> list[Difference]:
    ours, theirs = (one.exact, other.exact) if exact else (one.leaves, other.leaves)
    paths = [] if ours == theirs else dict.fromkeys([*ours, *theirs])
    return [
        Difference((*group, path), ours.get(path), theirs.get(path), other)
        for path in paths
        if ours.get(path) != theirs.get(path)
    ]


def _covers(spots: set[Spot], spot: Spot) -> bool:
    kind, name, path = spot
    lengths = range(1, len(path) + 1) if path else [0]
    return any((kind, name, path[:length]) in spots for length in lengths)


def _with_generated_keys(differences: list[Difference]) -> Iterator[Spot]:
    """Where one side has a key that the other lacks, and the reverse, the keys are generated."""
    lacking: list[set[Spot]] = [set(), set()]
    for each in differences:
        yield each.spot
        kind, name, path = each.spot
        if kind != OUTSIDE and (each.right is None or each.found is None):
            is_item = [step.startswith("[") for step in path]
            parent = (
                path[: len(path) - 1 - is_item[::-1].index(True)] if any(is_item) else path[:-1]
            )
            lacking[each.right is None].add((kind, name, parent))
    yield from (spot for spot in lacking[0] & lacking[1] if spot[2] and spot[2] != ("status",))
