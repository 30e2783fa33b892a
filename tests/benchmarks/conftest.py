import pytest

from benchmarks.process import SAMPLE_POD
from benchmarks.replay.control import Stage


@pytest.fixture(scope="package")
def stage(tmp_path_factory: pytest.TempPathFactory) -> Stage:
    return Stage(tmp_path_factory.mktemp("bench"), SAMPLE_POD)
