import pytest


@pytest.fixture(autouse=True)
def outside(tmp_path, monkeypatch):
    """The folder that the `archives` operator fills."""
    (folder := tmp_path / "outside").mkdir()
    monkeypatch.setenv("PLANTED_FOLDER", str(folder))
    return folder
