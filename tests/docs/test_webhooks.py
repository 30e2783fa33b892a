import pytest

from informers import InvalidRequest
from tests.docs.blocks import python_blocks
from tests.support import config_map
from tests.webhooks.support import named, stop_converting


async def test_the_backups_operator_works(manager, cluster, namespace):
    (block,) = python_blocks("docs/webhooks.md")
    exec(block, names := {"__name__": "backups"})
    names["setup"](manager)

    def backup(minute):
        spec = names["Times"](minute=minute, hour="3", zone="Europe/Oslo")
        return names["BackupV2"](metadata=named(namespace), spec=spec)

    try:
        async with manager:
            with pytest.raises(InvalidRequest, match="once a minute is too often"):
                await cluster.apply(backup("*"))
            made = await cluster.apply(backup("5"))
            assert made.spec.zone == "Europe/Oslo"
            assert (await cluster.get(names["Backup"], made.key)).spec.cron == "5 3 * * *"
            marked = await cluster.create(config_map(namespace, "c", {"backup": "yes"}))
            assert marked.data == {"backed-up": "yes"}
    finally:
        await stop_converting(cluster, "backups.ops.example.com")
