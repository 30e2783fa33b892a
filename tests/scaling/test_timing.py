"""The bounds that hold with the default 15 s Lease."""

import asyncio
import random
from itertools import combinations

import looptime
import pytest
from hypothesis import given
from hypothesis import strategies as st

from informers import Key
from informers.coordination.ownership import divide, shard_of
from tests.scaling.virtual import World, now


def virtually(test):
    """Runs `test(world)`, and then checks that no two replicas ever had the same keys."""

    async def run(**parameters):
        # looptime counts whole microseconds, and would never reach a timer that lies between two.
        asyncio.get_running_loop()._clock_resolution = 1e-6
        world = World()
        await test(world, **parameters)
        await world.close()
        assert world.failure is None
        for one, other in combinations(world.spells, 2):
            if one[0] is not other[0] and share_keys(one, other):
                assert (one[3] or now()) <= other[2]

    def run_on_a_new_loop(case=None):
        random.seed(0)
        with asyncio.Runner(loop_factory=lambda: looptime.new_event_loop(noop_cycles=0)) as runner:
            runner.run(run(**({} if case is None else {"case": case})))

    return run_on_a_new_loop


def share_keys(one, other):
    if one[1].name == other[1].name:
        return True
    reconciling = all(
        tenure.shard is not None or not who.shards for who, tenure, *_ in (one, other)
    )
    return reconciling and one[0].shards != other[0].shards


def cases(*values):
    def decorate(test):
        @pytest.mark.parametrize("case", values, ids=str)
        def run(case):
            virtually(test)(case)

        return run

    return decorate


async def seconds_until(condition):
    start = now()
    while not condition():
        assert now() - start < 120
        await asyncio.sleep(0.01)
    return now() - start


@cases(0.1, 1, 1.9)
async def test_a_released_lease_is_taken_at_once(world, case):
    leader, standby = await world.join(), await world.join()
    await asyncio.sleep(60 + case)
    assert (leader.working, standby.working) == ({None}, set())
    await leader.election.resign()
    assert await seconds_until(lambda: standby.working) < 0.2


@cases(*[(phase, watching) for phase in (0.02, 0.7, 1.4, 2.1) for watching in (True, False)])
async def test_a_killed_leader_is_replaced_within_17_s(world, case):
    leader, standby = await world.join(), await world.join()
    phase, standby.watching = case
    await asyncio.sleep(30 + phase)
    await leader.kill()
    assert 12.7 < await seconds_until(lambda: standby.working) < 17


@virtually
async def test_a_leader_that_is_cut_off_stops_5_s_before_another_starts(world):
    leader, standby = await world.join(), await world.join()
    await asyncio.sleep(30)
    leader.connected = False
    assert 7.7 < await seconds_until(lambda: not leader.working) <= 10.01
    assert await seconds_until(lambda: standby.working) >= 5
    leader.connected = True
    await standby.election.resign()
    await seconds_until(lambda: leader.working)


@virtually
async def test_a_short_outage_costs_nothing_and_a_quiet_group_asks_little(world):
    leader, standby = await world.join(), await world.join()
    leader.requests.clear()
    standby.requests.clear()
    await asyncio.sleep(60)
    assert (set(leader.requests), standby.requests) == ({"patch"}, [])
    assert 27 <= len(leader.requests) <= 33
    leader.connected = False
    await asyncio.sleep(5)
    leader.connected = True
    await asyncio.sleep(30)
    assert (len(world.spells), leader.working) == (1, {None})


@virtually
async def test_time_spent_suspended_counts(world):
    leader = await world.join()
    [[_, tenure, _, _]] = world.spells
    leader.suspended_for = 10
    assert not tenure.valid()
    await asyncio.sleep(5)
    assert not tenure.valid()
    assert [spell[3] is None for spell in world.spells] == [False, True]


@virtually
async def test_another_librarys_lease_is_judged_by_its_duration_on_our_clock(world):
    spec = {"holderIdentity": "go", "leaseDurationSeconds": 40, "renewTime": "1999-01-01T00:00:00Z"}
    world.store({"metadata": {"name": "group"}, "spec": spec})
    standby = await world.join()
    assert 39.9 < await seconds_until(lambda: standby.working) < 40.2


@virtually
async def test_deleting_the_lease_makes_no_second_leader(world):
    leader, standby = await world.join(), await world.join()
    await asyncio.sleep(5)
    world.remove("group")
    await asyncio.sleep(60)
    assert (len(world.spells), leader.working, standby.working) == (1, {None}, set())


@virtually
async def test_a_slow_drain_keeps_its_lease(world):
    leader, standby = await world.join(), await world.join()
    leader.drain_time = 20
    await leader.election.resign()
    assert await seconds_until(lambda: standby.working) < 0.2
    assert world.spells[1][2] > 20


def shards_of(*candidates):
    return [len(each.working - {None}) for each in candidates]


@cases(0.02, 1, 2.1)
async def test_shards_move_in_time_and_only_as_they_must(world, case):
    def moves():
        return sum(spell[1].shard is not None for spell in world.spells) - 12

    group = [await world.join(12)]
    for even, moved in [([6, 6], 6), ([4, 4, 4], 10), ([3, 3, 3, 3], 13)]:
        group.append(await world.join(12))
        assert await seconds_until(lambda: shards_of(*group) == even) < 1  # noqa: B023
        await asyncio.sleep(30 + case)
        assert moves() == moved
    await group.pop(0).election.resign()
    assert await seconds_until(lambda: shards_of(*group) == [4, 4, 4]) < 1
    await group.pop().kill()
    assert await seconds_until(lambda: shards_of(*group) == [6, 6]) < 17
    await asyncio.sleep(30)
    assert moves() == 13 + 3 + 4
    assert sum("member" in name for name in world.leases) == 2


@cases((4, 8), (0, 4), (4, 0))
async def test_a_new_number_of_shards_waits_for_the_old_to_end(world, case):
    before, after = case
    old = [await world.join(before), await world.join(before)]
    new = await world.join(after)
    await asyncio.sleep(60)
    assert not new.working
    assert "shards" in new.election.disagreement
    old[1].watching, old[1].drain_time = False, 10  # so that `new` is the next leader
    await old[0].election.resign()
    await seconds_until(lambda: new.working == {None, *range(after)})
    assert not old[1].working
    await old[1].election.resign()
    await asyncio.sleep(5)
    assert new.election.disagreement is None
    assert not after or not any(name.endswith(f"-of-{before}") for name in world.leases)


@cases(*range(6))
async def test_random_trouble_never_overlaps_and_ends_even(world, case):
    chance, group = random.Random(case), []
    for _ in range(40):
        who = chance.choice(group or [None])
        match chance.randrange(6) if who else 0:
            case 0 | 1 if len(group) < 4:
                group.append(await world.join(chance.choice([7, 7, 7, 3, 0])))
                group[-1].drain_time = chance.choice([0, 3])
            case 2:
                group.remove(who)
                await (who.kill() if chance.random() < 0.5 else who.election.resign())
            case 3:
                who.connected = not who.connected
            case 4:
                who.watching = not who.watching
        await asyncio.sleep(chance.choice([0, 0.015, 1, 12]))
    for each in [each for each in group if each.shards != 7]:
        group.remove(each)
        await each.kill()
    group.append(await world.join(7))
    for each in group:
        each.connected = each.watching = True
    await asyncio.sleep(45)
    counts = shards_of(*group)
    assert (sum(counts), max(counts) - min(counts) <= 1) == (7, True)


@given(st.integers(1, 40), st.lists(st.sets(st.sampled_from("abcdef"), min_size=1), max_size=6))
def test_dividing_is_even_and_moves_the_fewest(shards, memberships):
    holders = {}
    for members in memberships:
        before = holders = {shard: who for shard, who in holders.items() if who in members}
        for _ in ("let go", "take"):
            wanted = divide(shards, members, holders)
            holders = {shard: who for who in wanted for shard in wanted[who]}
        each, left_over = divmod(shards, len(members))
        assert sorted(holders) == list(range(shards))
        assert {len(held) for held in wanted.values()} <= {each, each + 1}
        had = [list(before.values()).count(who) for who in members]
        keepable = sum(min(n, each) for n in had) + min(left_over, sum(n > each for n in had))
        assert len(before.items() & holders.items()) == keepable


def test_the_hash_is_even_and_fixed():
    shards = [shard_of(Key("shop", f"web-{number}"), 8) for number in range(8000)]
    assert all(900 < shards.count(shard) < 1100 for shard in range(8))
    assert shards[:8] == [1, 7, 6, 1, 2, 0, 4, 2]
