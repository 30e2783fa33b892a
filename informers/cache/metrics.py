"""The `informer_*` metrics of one watch."""

from collections.abc import Mapping

from informers.cache.changes import Backlog
from informers.cache.watches import Watch
from workqueue.exposition import Report

_EVENT_TYPES = ("ADDED", "MODIFIED", "DELETED")


def report_watch(report: Report, watch: Watch, where: Mapping[str, str]) -> None:
    reflector = watch.reflector
    store, health, kind = reflector.store, reflector.health, reflector.codec.kind
    labels = {
        "name": watch.name, "group": kind.group, "version": kind.version, "resource": kind.plural,
        **where,
    }  # fmt: skip
    backlog = sum(len(each) for each in store.subscribers if isinstance(each, Backlog))
    version = store.resource_version[-15:]  # all that a float holds exactly
    for name, summary, value in (
        ("objects", "Objects in the cache", len(store.objects)),
        ("objects_set_aside", "Objects that do not fit their class", len(store.misfits)),
        ("healthy", "1 while synced and not stale", store.synced and not health.staleness()),
        ("last_contact_age_seconds", "Time since the cache was known current", health.contact_age),
        ("queued_items", "Changes that subscribers have yet to read", backlog),
        ("store_resource_version", "Last version seen", int(version) if version.isdecimal() else 0),
    ):
        report.gauge(f"informer_{name}", summary, labels, float(value))
    events = {name: reflector.intake.events[name] for name in _EVENT_TYPES}
    for name, summary, label, counts in (
        ("events_total", "Watch events received", "type", events),
        ("lists_total", "Completed lists", "cause", {"initial": 0, **health.lists}),
        (
            "watch_restarts_total",
            "Ended or failed watches",
            "cause",
            {"closed": 0, **health.restarts},
        ),
    ):
        for which, count in counts.items():
            report.counter(f"informer_{name}", summary, {**labels, label: which}, count)
    report.histogram("informer_list_duration_seconds", "Time to list", labels, health.list_seconds)
