import signal
import subprocess
import sys
from pathlib import Path

from click.testing import CliRunner

from informers import Key, connect
from informers.api.core_v1 import Pod
from tests.support import main
from tests.testing.test_node import is_ready, pod


async def test_runs_pods_until_it_is_told_to_stop():
    program = [sys.executable, "-m", "informers", "cluster"]
    with subprocess.Popen(program, stdout=subprocess.PIPE, text=True) as process:  # noqa: ASYNC220
        try:
            kubeconfig = Path(process.stdout.readline().strip())
            async with connect(kubeconfig) as cluster, cluster.informer(Pod) as pods:
                await cluster.create(pod("default", "a"))
                await pods.wait_for(Key("default", "a"), is_ready, timeout=60)
        finally:
            process.send_signal(signal.SIGTERM)
    assert process.returncode == 0
    assert not kubeconfig.parent.exists()


def test_a_wrong_version_is_one_line():
    result = CliRunner().invoke(main, ["cluster", "--kubernetes-version", "latest"])
    assert result.exit_code == 1
    assert result.output == "Error: 'latest' is not a Kubernetes version like 1.34.3\n"
