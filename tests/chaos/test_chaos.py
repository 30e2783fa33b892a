import sys

import pytest

from tests.chaos.run import FAULTS, Chaos


@pytest.mark.skipif(sys.platform != "linux", reason="the replicas measure themselves in /proc")
@pytest.mark.timeout(420)
async def test_no_change_is_lost_or_rolled_out_twice(control_plane, namespace, tmp_path):
    async with Chaos(control_plane, namespace, tmp_path, seed=1).running() as chaos:
        await chaos.storm(seconds=10)
    assert (chaos.happened["API server kill"], chaos.happened["controller kill"]) == (1, 1)
    assert sum(chaos.happened[name] > 0 for name in FAULTS) >= 4
