"""The replayed cluster's Pods, the changes made to them, and what a watcher should make of them."""

import threading

from benchmarks.replay.pods import PodState, node_number

FIRST_VERSION = 100_000_000
EVENTS_PER_REPLACEMENT = 10


def versions_in(events: int) -> int:
    """How many of a round's events carry a live Pod: the others are deletions."""
    return events - events // EVENTS_PER_REPLACEMENT


class History:
    """Of ten events, eight are status updates and two replace a Pod by a new one.

    A round of no more events than there are Pods touches no Pod twice. So a watcher that merges
    changes per key must still see every one, and its counts can be checked exactly.
    """

    def __init__(self, size: int) -> None:
        self.changed = threading.Condition()
        self.pods = [PodState(serial, 0, FIRST_VERSION + serial) for serial in range(size)]
        self.version = self.oldest_version = FIRST_VERSION + size
        self.events: list[tuple[str, PodState]] = []
        self.events_per_second = 0.0
        self._serials = self._seen = size
        self._checksum = sum(pod.version for pod in self.pods)
        self._cursor = 0

    def churn(self, events: int, events_per_second: float = 0) -> None:
        """Makes a round of changes, which watches send at the given rate or else at full speed."""
        if events > len(self.pods) or events % EVENTS_PER_REPLACEMENT:
            raise ValueError(f"a round is a multiple of 10 events, at most {len(self.pods)}")
        with self.changed:
            self.events_per_second = events_per_second
            for _ in range(events // EVENTS_PER_REPLACEMENT):
                self._replace_one()
                for _ in range(EVENTS_PER_REPLACEMENT - 2):
                    self._update_one()
            self.changed.notify_all()

    def expire(self, events: int) -> None:
        """Makes changes that no watch will send: watchers get 410 Gone and must list again."""
        with self.changed:
            self.churn(events)
            self.version = self.oldest_version = self.version + 1
            self.events = []

    def events_after(self, version: int) -> list[tuple[str, PodState]]:
        return self.events[version - self.oldest_version :]

    def proof(self) -> dict[str, int]:
        """What a subject that has handled everything so far must report."""
        size = len(self.pods)
        indexed = sum(node_number(pod.serial, size) == 0 for pod in self.pods)
        return {"seen": self._seen, "checksum": self._checksum, "cached": size, "indexed": indexed}

    def _replace_one(self) -> None:
        slot = self._next_slot()
        self.version += 1
        self.events.append(("DELETED", self.pods[slot]._replace(version=self.version)))
        self._write("ADDED", slot, self._serials, 0)
        self._serials += 1

    def _update_one(self) -> None:
        slot = self._next_slot()
        self._write("MODIFIED", slot, self.pods[slot].serial, self.pods[slot].updates + 1)

    def _write(self, change: str, slot: int, serial: int, updates: int) -> None:
        self.version += 1
        self.pods[slot] = PodState(serial, updates, self.version)
        self.events.append((change, self.pods[slot]))
        self._seen += 1
        self._checksum += self.version

    def _next_slot(self) -> int:
        # A large prime stride visits every slot once, in an order no memory cache can foresee.
        self._cursor = (self._cursor + 1_000_003) % len(self.pods)
        return self._cursor
