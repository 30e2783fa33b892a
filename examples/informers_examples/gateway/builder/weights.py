"""Describes what split.lua does with a route's weights, for Events."""

from collections.abc import Mapping

from ..protocol import Backend, Split


def describe_weights(
    splits: Mapping[str, Split], backends: Mapping[str, Backend]
) -> tuple[str, bool]:
    """Where weight has moved, and whether every rule with several backends still has one."""
    moved, flowing = [], True
    for rule, split in splits.items():
        valid = [share.backend for share in split.shares if share.backend]
        healthy = [name for name in valid if backends[name].endpoints]
        empty = [name for name in valid if name not in healthy]
        if healthy and empty and not split.strict:
            moved.append(
                f"rule {rule.rpartition('/')[2]}: no endpoint of {', '.join(empty)} is ready, "
                f"so its weight has moved to {', '.join(healthy)}"
            )
        elif len(split.shares) > 1 and not healthy:
            flowing = False
    return "; ".join(moved), flowing
