import ast
import re

import pytest
from kubernetes_asyncio.config import kube_config

from tests.docs.blocks import python_blocks

PRINTED = [r"'default', .*'kube-system'", r"^Active$", r"^[1-9]\d*$"]


@pytest.mark.parametrize(
    ("block", "printed"),
    list(zip(python_blocks("docs/connecting.md"), PRINTED, strict=True)),
    ids=["connect", "api_client", "from an ApiClient"],
)
async def test_blocks(control_plane, monkeypatch, capsys, block, printed):
    monkeypatch.setenv("KUBECONFIG", str(control_plane.kubeconfig))
    # kubernetes_asyncio read the variable when it was imported.
    monkeypatch.setattr(kube_config, "KUBE_CONFIG_DEFAULT_LOCATION", str(control_plane.kubeconfig))
    await eval(compile(block, "docs/connecting.md", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), {})
    assert re.search(printed, capsys.readouterr().out)
