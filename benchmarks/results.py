"""The samples and failures of one run."""

import contextlib
import statistics
import sys
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from benchmarks.process import Failed


class Measure(NamedTuple):
    scenario: str
    subject: str
    name: str


class Spread(NamedTuple):
    median: float
    least: float
    most: float


class Results:
    def __init__(self) -> None:
        self.samples: dict[Measure, list[float]] = {}
        self.failures: dict[tuple[str, str], str] = {}
        self.cut_short: dict[tuple[str, str], int] = {}
        """The number of samples, where time ran out before all were taken."""

    def add(self, scenario: str, subject: str, figures: Mapping[str, float]) -> None:
        for name, figure in figures.items():
            self.samples.setdefault(Measure(scenario, subject, name), []).append(figure)

    def spread(self, measure: Measure) -> Spread | None:
        """None if it was not measured, or if any run of its subject in that scenario failed."""
        samples = self.samples.get(measure)
        if not samples or self.failure(measure.scenario, measure.subject):
            return None
        return Spread(statistics.median(samples), min(samples), max(samples))

    def failure(self, scenario: str, subject: str) -> str | None:
        return self.failures.get((scenario, subject))

    @contextlib.contextmanager
    def recording_failure(self, scenario: str, *subjects: str) -> Iterator[None]:
        """Whatever goes wrong inside is put down to these subjects, and the run goes on."""
        try:
            yield
        except Exception as error:
            cause = str(error) if isinstance(error, Failed) else repr(error)
            for subject in subjects:
                self.failures.setdefault((scenario, subject), cause)
            print(f"FAILED {scenario} {' '.join(subjects)}: {cause}", file=sys.stderr)
