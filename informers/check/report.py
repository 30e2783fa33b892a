"""What a check has found."""

from collections.abc import Iterator

import msgspec

from informers.text import printable

_OTHERS_SHOWN = 3


class Finding(msgspec.Struct, kw_only=True):
    """One bug, or in `Report.hints` something that may be meant."""

    id: str
    """For `replay`. It stays the same from one check to the next."""
    problem: str
    """The kind of bug, such as "half-done"."""
    summary: str
    disturbance: str
    writes: list[str]
    """The operator's last writes, each with the line that made it."""
    differences: list[str]
    fix: str
    also: list[str] = []
    """The other disturbances that showed the same."""

    def __str__(self) -> str:
        return "\n".join(map(printable, self._lines()))

    def _lines(self) -> Iterator[str]:
        yield f"{self.problem}: {self.summary}"
        more = len(self.also) - _OTHERS_SHOWN
        for title, lines in (
            ("When", [self.disturbance]),
            ("Writes", self.writes),
            ("Result", self.differences),
            ("Also", [*self.also[:_OTHERS_SHOWN], *[f"and {more} more"] * (more > 0)]),
            ("Fix", [self.fix]),
            ("Replay", [f"--replay {self.id}"]),
        ):
            for number, line in enumerate(lines):
                yield f"  {'' if number else title:<7}{line}"


class Report(msgspec.Struct, kw_only=True):
    """The result of `check`. As text it is what the command prints."""

    findings: list[Finding] = []
    hints: list[Finding] = []
    tried: dict[str, int] = {}
    """How many runs there were of each sort."""
    left_out: list[str] = []
    """The disturbances that were not tried. The notes say why."""
    notes: list[str] = []
    seconds: float = 0
    log: str = ""
    """The operator's log, after a replay."""

    def __str__(self) -> str:
        log = "\n".join(map(printable, self.log.splitlines()))
        hints = (f"hint, {each}" for each in self.hints)
        parts = [log, *map(str, self.findings), *hints, "\n".join(map(printable, self._summary()))]
        return "\n\n".join(filter(None, parts))

    def _summary(self) -> Iterator[str]:
        yield from self.notes
        yield f"Tried in {self.seconds:.0f} s: {counts(self.tried)}."
        if self.left_out:
            sorts = [each.partition(":")[0] for each in self.left_out]
            yield f"Left out: {counts({each: sorts.count(each) for each in sorts})}."
        count = len(self.findings)
        yield f"{count or 'No'} finding{'s' * (count != 1)}."


def counts(by_sort: dict[str, int]) -> str:
    return ", ".join(f"{count} {name}" for name, count in by_sort.items())
