import subprocess
import sys
from pathlib import Path

import pytest

from informers_examples.tours import Stage, TourFailed


def test_the_default_tour_passes_its_checks():
    program = Path(sys.executable).parent / "informers-examples"
    tour = subprocess.run([program, "demo"], capture_output=True, text=True, timeout=170)
    assert (tour.returncode, tour.stderr) == (0, ""), tour.stdout
    for words in (
        "node is simulated",
        "BuildConfig web is left out",
        "SIGKILL",
        "web-4  Complete  4/4",
        "checks passed",
    ):
        assert words in tour.stdout
    assert "\x1b" not in tour.stdout


async def test_a_check_that_never_holds_fails_the_tour(capsys):
    stage = Stage("A tour")
    stage.step("A step")
    with pytest.raises(TourFailed, match=r"step 1 .* \[bold\]pigs fly"):
        await stage.until(lambda: False, "[bold]pigs fly", timeout=0)
    assert "FAILED [bold]pigs fly" in capsys.readouterr().out
