import pytest

from tests.webhooks.support import backups, stop_converting


@pytest.fixture
async def kinds(cluster, monkeypatch):
    """A new kind, which is also the one that operators.py declares."""
    kinds = backups()
    monkeypatch.setenv("BACKUP_GROUP", kinds.group)
    yield kinds
    await stop_converting(cluster, kinds.crd)
