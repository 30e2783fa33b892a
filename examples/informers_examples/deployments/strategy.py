"""The defaults and the arithmetic of strategies."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from .api import Hook, RecreateParams, RollingParams, Strategy


class Size(NamedTuple):
    """Pods of one version: asked for, still there, and available."""

    wanted: int
    present: int
    available: int


def is_rolling(strategy: Strategy) -> bool:
    """Rolling is the default."""
    return strategy.type in ("", "Rolling")


def params_of(strategy: Strategy) -> RollingParams | RecreateParams:
    """The parameters that apply to the strategy's type."""
    return strategy.rolling_params if is_rolling(strategy) else strategy.recreate_params


def hooks_of(strategy: Strategy) -> dict[str, Hook]:
    """Those of "pre", "mid" and "post" that are set."""
    params = params_of(strategy)
    return {at: hook for at in ("pre", "mid", "post") if (hook := getattr(params, at, None))}


def timeout_of(strategy: Strategy) -> int:
    """Seconds that a rollout may go without progress."""
    return _given_or(params_of(strategy).timeout_seconds, 600)


def deadline_of(strategy: Strategy) -> int:
    """Seconds that a whole rollout may take, hooks included."""
    return _given_or(strategy.active_deadline_seconds, 21600)


def update_period_of(strategy: Strategy) -> int:
    """Seconds between adding new Pods and removing old ones."""
    return _given_or(strategy.rolling_params.update_period_seconds, 1)


def number_in(amount: int | str) -> int | None:
    """3 for 3 or "3%"; None if it is neither a count nor a percentage."""
    if isinstance(amount, int):
        return amount if amount >= 0 else None
    return int(amount[:-1]) if re.fullmatch(r"[0-9]{1,9}%", amount) else None


def amounts_of(params: RollingParams) -> tuple[int | str, int | str]:
    """`maxSurge` and `maxUnavailable`. With one given, the other is 0 unless both would be."""

    def other_than(given: int | str | None) -> int | str:
        return "25%" if given is None or number_in(given) == 0 else 0

    surge, unavailable = params.max_surge, params.max_unavailable
    return (
        other_than(unavailable) if surge is None else surge,
        other_than(surge) if unavailable is None else unavailable,
    )


def margins(strategy: Strategy, desired: int) -> tuple[int, int]:
    """How many Pods there may be above `desired`, and how many available ones below it."""
    if not is_rolling(strategy):
        return 0, 0
    surge, unavailable = amounts_of(strategy.rolling_params)
    above, below = number_in(surge) or 0, number_in(unavailable) or 0
    if isinstance(surge, str):
        above = -(-above * desired // 100)
    if isinstance(unavailable, str):
        below = below * desired // 100
    return above, min(desired, below if above or below else 1)


def grown(desired: int, surge: int, new: Size, old: Sequence[Size]) -> int:
    """The new version's next size in a Rolling update. It never shrinks."""
    room = desired + surge - sum(max(each.wanted, each.present) for each in old)
    return max(new.wanted, min(desired, room))


def shrunk(desired: int, unavailable: int, new: Size, old: Sequence[Size]) -> list[int]:
    """The old versions' next sizes. The active one comes first, and is the last to give up Pods.

    The others, left by a superseded rollout, keep only Pods that serve.
    """
    needed = max(0, desired - unavailable - new.available)
    sizes: list[int] = []
    for each in old:
        sizes.append(min(each.available if sizes else each.wanted, needed - sum(sizes)))
    return sizes


def _given_or(value: int | None, default: int) -> int:
    return default if value is None else value
