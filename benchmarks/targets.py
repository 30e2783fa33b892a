"""The figures that informers is held to, and the verdict on each."""

from dataclasses import dataclass

from benchmarks.results import Measure, Results

UNITS = {"µs": 1.0, "ms": 1e3, "kB": 1e3, "MB": 1e6, "x": 1.0, "": 1.0}


@dataclass(frozen=True)
class Target:
    """An upper limit on a measure, or on its ratio to another measure from the same run."""

    title: str
    unit: str
    must: float
    aim: float
    ours: Measure
    against: Measure | None = None

    def value(self, results: Results) -> float | None:
        """The median in `unit`, or the ratio of the medians. None if a side is missing."""
        ours = results.spread(self.ours)
        if self.against is None:
            return ours.median / UNITS[self.unit] if ours else None
        other = results.spread(self.against)
        return ours.median / other.median if ours and other and other.median > 0 else None

    def verdict(self, results: Results) -> str:
        value = self.value(results)
        if value is None:
            sides = filter(None, (self.ours, self.against))
            failed = any(results.failure(side.scenario, side.subject) for side in sides)
            return "FAILED" if failed else "not run"
        if value > self.must:
            return "MISSED"
        return "reached" if value > self.aim else "reached, aim too"


def _target(title: str, unit: str, must: float, aim: float, *measures: str) -> Target:
    return Target(title, unit, must, aim, *(Measure(*each.split()) for each in measures))


def _whole_operator(scenario: str, *rows: tuple[str, str, str, float, float]) -> list[Target]:
    return [
        _target(
            title, unit, must, aim, f"{scenario} operator {name}", f"{scenario} go-operator {name}"
        )
        for title, name, unit, must, aim in rows
    ]


_PHASES = (
    ("Create", "create", "ms", 1, 0.7),
    ("Change the shared ConfigMap", "change", "ms", 1, 0.7),
    ("Wake with nothing to do", "wake", "ms", 1, 0.5),
    ("Resident", "resident", "MB", 1.25, 1),
)
OPERATOR_TARGETS = {
    "operator": _whole_operator("operator", *_PHASES),
    "operator-large": _whole_operator(
        "operator-large", *_PHASES, ("Restart, imports included", "restart", "ms", 1.5, 1)
    ),
}

TARGETS = (
    _target("CPU per event, whole Pod / client-go protobuf", "µs", 1.0, 0.5,
            "churn whole event", "churn go-protobuf event"),
    _target("CPU per event, projection / client-go protobuf", "µs", 0.5, 0.3,
            "churn projection event", "churn go-protobuf event"),
    _target("Event to finished reconcile / controller-runtime", "µs", 1.0, 0.6,
            "churn reconcile event", "churn go-reconcile event"),
    _target("One by one, to a handler / client-go", "µs", 1.0, 1.0,
            "churn whole paced", "churn go-protobuf paced"),
    _target("One by one, to a reconcile / controller-runtime", "µs", 1.0, 1.0,
            "churn reconcile paced", "churn go-reconcile paced"),
    _target("CPU per event with relabelling / client-go", "µs", 1.0, 1.0,
            "relabel whole event", "relabel go-protobuf event"),
    _target("Resident per whole Pod / client-go", "kB", 0.6, 0.25,
            "churn whole resident", "churn go-protobuf resident"),
    _target("Resident per projected Pod", "kB", 3, 1.5, "churn projection resident"),
    _target("Resident per metadata-only Pod", "kB", 3, 1.5, "churn metadata resident"),
    _target("Queue add, get and done / client-go", "µs", 6, 3,
            "queue queue cycle", "queue go-queue cycle"),
    _target("Ten times the Pods: CPU per event", "µs", 1.2, 1.0,
            "scale timed event", "churn timed event"),
    _target("Ten times the Pods: CPU per Pod in a sync", "µs", 1.2, 1.0,
            "scale timed sync", "churn timed sync"),
    _target("Ten times the Pods: resident per Pod", "kB", 1.2, 1.0,
            "scale timed resident", "churn timed resident"),
    _target("Ten times the records: patch, per record", "µs", 1.5, 1.0,
            "growth growth patch_large", "growth growth patch_small"),
    _target("Ten times the waiting keys: one event", "µs", 1.5, 1.0,
            "growth growth gate_large", "growth growth gate_small"),
    _target("Ten times the namespaces: `index.get`", "µs", 1.5, 1.0,
            "growth growth index_large", "growth growth index_small"),
    _target("Peak memory in a relist, against steady", "x", 1.3, 1.1, "relist whole peak"),
    _target("Longest stall in a sync, relist or resync", "ms", 50, 10, "scale timed stall"),
    _target("Idle process with one informer", "MB", 60, 45, "idle whole process"),
)  # fmt: skip
