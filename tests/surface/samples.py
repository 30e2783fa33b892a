"""The files in stored/, which record.py had the product write."""

from pathlib import Path

from informers.cli import read_documents

STORED = Path(__file__).parent / "stored"


def stored(name):
    """A file's objects, by `Kind/name`."""
    documents = read_documents(STORED / f"{name}.yaml")
    return {f"{each['kind']}/{each['metadata']['name']}": each for each in documents}
