import subprocess
import sys

WITHOUT_THE_EXTRA = """
import sys, pytest
sys.modules["rattler"] = sys.modules["cryptography"] = None
sys.exit(pytest.main(["-rs"]))
"""
TESTS = """
import sys
def test_nothing_is_imported(): assert "informers" not in sys.modules
def test_with_a_fixture(namespace): pass
"""


def test_without_the_extra_only_its_own_fixtures_skip(tmp_path):
    (tmp_path / "test_it.py").write_text(TESTS)
    command = [sys.executable, "-c", WITHOUT_THE_EXTRA]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert "1 passed, 1 skipped" in output
    assert "pip install 'PATH[testing]'" in output
