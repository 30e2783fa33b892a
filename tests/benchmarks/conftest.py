from pathlib import Path

import pytest

from benchmarks.replay.control import Stage

SAMPLE_POD = Path(__file__).resolve().parents[3] / "shared" / "data" / "pod" / "pod.json"


@pytest.fixture(scope="package")
def stage(tmp_path_factory: pytest.TempPathFactory) -> Stage:
    if not SAMPLE_POD.exists():
        pytest.skip(f"{SAMPLE_POD} is missing")
    return Stage(tmp_path_factory.mktemp("bench"), SAMPLE_POD)
