import sys

from tests.wait.support import run


async def test_the_tour_passes_its_own_checks():
    program = "from informers_examples.main import main; main()"
    status, out, err = await run(sys.executable, "-c", program, "demo", "wait")
    assert status == 0, out + err
    assert "All 16 checks passed" in out
