import json

import pytest

from tests.docs.blocks import python_blocks
from tests.wait.support import workload


@pytest.mark.usefixtures("node")
async def test_the_example_waits_and_explains(control_plane, cluster, namespace, tmp_path):
    (source,) = python_blocks("docs/wait.md")
    names = {}
    exec(source, names)
    web = workload("Deployment", namespace)
    job = workload("Job", namespace, fail="exit", message="no table", backoffLimit=0)
    for manifest in (web, job):
        await cluster.apply(manifest)
        (tmp_path / f"{manifest['kind']}.json").write_text(json.dumps(manifest))

    await names["wait_for_release"](control_plane.kubeconfig, tmp_path / "Deployment.json")
    with pytest.raises(RuntimeError, match="exited with code 7: no table"):
        await names["wait_for_release"](control_plane.kubeconfig, tmp_path)
