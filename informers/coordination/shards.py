"""Which shard a key is in, and which replica should hold each shard."""

from collections.abc import Iterable, Mapping
from hashlib import blake2b

from informers.objects import Key


def shard_of(key: Key, shards: int) -> int:
    """Replicas of different versions must agree on this: never change it."""
    digest = blake2b(f"{key.namespace}/{key.name}".encode(), digest_size=8).digest()
    return int.from_bytes(digest) % shards


def divide(shards: int, members: Iterable[str], holders: Mapping[int, str]) -> dict[str, list[int]]:
    """What each member should hold next: an even share, reached with the fewest moves.

    A shard that must move goes to nobody until its holder has let go. Members that act on this
    one after another, each on its own view, never undo each other's moves.
    """
    wanted: dict[str, list[int]] = {member: [] for member in sorted(members)}
    if not wanted:
        return wanted
    for shard, holder in sorted(holders.items()):
        if holder in wanted:
            wanted[holder].append(shard)
    each, left_over = divmod(shards, len(wanted))
    free = [shard for shard in range(shards) if shard not in holders]
    # Those who already have more than `each` are first to keep one of the shards left over.
    for rank, member in enumerate(sorted(wanted, key=lambda one: len(wanted[one]) <= each)):
        quota, held = each + (rank < left_over), wanted[member]
        del held[quota:]
        while free and len(held) < quota:
            held.append(free.pop(0))
    return wanted
