import pytest

from informers import InvalidRequest, to_dict


async def test_an_unknown_field_is_dropped_only_on_request(cluster, namespace):
    metadata = {"namespace": namespace, "name": "old"}
    manifest = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "retired": 1}
    with pytest.raises(InvalidRequest, match="retired"):
        await cluster.create(manifest)
    assert "retired" not in to_dict(await cluster.create(manifest, strict=False))
