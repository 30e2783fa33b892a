"""How a subject proves its work. go/tally.go is the same for the Go peers."""

import json
from collections.abc import Callable


class Tally:
    """Counts the Pod versions a handler saw, and reports at each of the harness's milestones.

    Making one tells the harness that imports are done, and waits for its orders.
    """

    def __init__(self) -> None:
        report()
        self.orders = json.loads(input())
        self.kubeconfig: str = self.orders["kubeconfig"]
        self.node: str = self.orders["node"]
        self.inspect: Callable[[], dict[str, float]] = dict
        self.finished = False
        self._milestones = frozenset(self.orders["milestones"])
        self._seen = self._checksum = 0

    def saw(self, version: str | None, phase: str | None = "Running") -> None:
        """Takes a field of the metadata and one of the status, so both must be decoded."""
        self._seen += 1
        if version and phase:
            self._checksum += int(version)
        if self._seen in self._milestones:
            report(seen=self._seen, checksum=self._checksum, **self.inspect())
            self.finished = self._seen == max(self._milestones)


def report(**figures: float) -> None:
    print(json.dumps(figures), flush=True)
