"""Decides a Gateway's `Programmed` condition from what all its replicas report."""

from typing import NamedTuple

from informers import Condition

from ..builder.verdict import Verdict, fine
from .hub import Channel

RECONNECT_SECONDS = 15
_ERRORS_SHOWN = 5


class Programmed(NamedTuple):
    """`recheck_after` is set if the verdict may change through time alone."""

    verdict: Verdict
    recheck_after: float | None = None


def judge_replicas(
    channel: Channel, ready_pods: int, written: Condition | None, now: float
) -> Programmed:
    """True only if at least one replica, and every ready one, serves the current generation.

    `written` stands while agents have yet to find a new leader, or to reconnect.
    """
    generation = channel.plan.gateway.metadata.generation
    errors = sorted(f"{each.name}: {each.error}" for each in channel.replicas if each.error)
    if errors:
        return Programmed(_failed("Invalid", "; ".join(errors[:_ERRORS_SHOWN])))

    heard = [each for each in channel.replicas if each.generation is not None]
    expected = max(ready_pods, len(heard), 1)
    serving = sum(each.generation == generation for each in heard)
    if serving == expected:
        return Programmed(fine("Programmed"))

    if written is not None and written.observed_generation == generation:
        holds = written.status == "True"
        since = channel.last_left_at if holds else channel.opened_at
        patience = since + RECONNECT_SECONDS - now
        # An error that this process saw has left with its replica; an earlier leader's may return.
        inherited = written.reason == "Invalid" and channel.last_left_at == channel.opened_at
        if patience > 0 and (holds or inherited):
            verdict = Verdict("Programmed", holds, written.reason, written.message)
            return Programmed(verdict, patience)
    return Programmed(_failed("Pending", f"{serving} of {expected} agents serve this generation"))


def _failed(reason: str, message: str) -> Verdict:
    return Verdict("Programmed", False, reason, message)
