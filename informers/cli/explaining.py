"""What `informers explain` prints."""

from collections.abc import Iterator

import click

from informers.debug.describing import duration
from informers.debug.shapes import Explanation, Listing, Overview, Pass, Raised
from informers.text import printable

_COLOURS = {
    "success": "green", "idle": "green", "scheduled": "green", "running": "blue", "queued": "blue",
    "error": "red", "terminal": "red", "backing_off": "red", "set_aside": "red",
}  # fmt: skip


def caveats(state: Overview) -> Iterator[str]:
    """Why this replica's answers are not the whole, present truth."""
    if behind := [each for each in state.informers if each.state in ("reconnecting", "stale")]:
        age = duration(max(each.last_contact_ago for each in behind))
        yield f"Stale: the cache of {behind[0].name} last heard from the API server {age} ago."
    yield from (f"Not ready: {why}" for why in state.unready)
    if (owners := state.ownership) and owners.shards:
        here = ", ".join(str(each.shard) for each in owners.shards if each.held_here) or "none"
        yield f"Of {len(owners.shards)} shards, {owners.identity} holds {here}."
    elif owners and not owners.is_leader:
        who = owners.leader or "nobody"
        yield f"This replica does no work: {who} holds the Lease. Use --lease {owners.lease}."


def attention_report(found: Listing) -> Iterator[str]:
    at_least = "at least " if found.is_incomplete else ""
    yield f"Keys that need attention on this replica: {at_least}{found.total}"
    for group in found.groups:
        about = printable(f"{group.controller}: {group.cause}")
        yield f"{group.count:>6}  {_coloured(group.state)}  {about}"
    if found.keys:
        yield from ("", f"The gravest {len(found.keys)}:")
    for each in found.keys:
        yield printable(f"  {each.controller} {each.key}: {each.hot_loop or each.summary}")


def key_report(found: Explanation) -> Iterator[str]:
    title = click.style(printable(f"{found.controller} {found.key}"), bold=True)
    yield f"{title}: {_coloured(found.state)}"
    yield printable(found.summary)
    if found.hot_loop:
        yield f"{click.style('Hot loop:', fg='red', bold=True)} {printable(found.hot_loop)}"
    if found.next_triggers:
        yield printable(f"Next run because: {'; '.join(found.next_triggers)}")
    if found.children:
        yield printable(f"Children: {', '.join(found.children)}")
    for daemon in found.daemons:
        yield printable(f"Daemon {daemon.controller}: {daemon.summary}")
    if found.awaiting:
        yield from ("", "Awaiting, innermost last:")
        for frame in found.awaiting:
            yield printable(f"  {frame}")
            yield click.style(printable(f"    {frame.code}"), dim=True)
    if reconciles := [*filter(None, [found.running]), *found.history]:
        shown = sum(each.repeats for each in reconciles)
        yield from ("", f"Reconciles, newest first ({shown} of {found.attempts}):")
        for each in reconciles:
            yield from _reconcile_lines(each)


def _reconcile_lines(each: Pass) -> Iterator[str]:
    timing = f"{duration(each.started_ago)} ago, for {duration(each.duration_seconds)}"
    tag = click.style(printable(f"  id {each.reconcile_id}"), dim=True) if each.reconcile_id else ""
    times = f" {each.repeats} times with no write, the last" if each.repeats > 1 else ","
    yield f"  {_coloured(each.result)}{times} {timing}{tag}"
    lines = [("because", text) for text in each.triggers]
    lines += [("wrote", text) for text in each.writes]
    lines += [("changed", text) for text in each.changed]
    for raised in each.chain or ([Raised(each.error, each.raised_at)] if each.error else []):
        lines.append(("raised", raised.error))
        lines += [("at", str(raised.raised_at))] if raised.raised_at else []
    yield from (f"    {label:<8}{printable(text)}" for label, text in lines)


def _coloured(word: str) -> str:
    return click.style(printable(word.replace("_", " ")), fg=_COLOURS.get(word, "yellow"))
