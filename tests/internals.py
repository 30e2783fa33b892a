"""Control over scheduling that tests of behaviour need, and that no public API gives."""

from unittest import mock

from informers.tasks import Pacer


class _RestsAfterEveryObject(Pacer):
    SLICE = -1


def relists_yield_after_every_object():
    return mock.patch("informers.cache.store.Pacer", _RestsAfterEveryObject)


def replay_keys_one_at_a_time(monkeypatch):
    """Let workers run between any two keys that a new leader queues."""
    monkeypatch.setattr(Pacer, "SLICE", -1)
